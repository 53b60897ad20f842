"""The scripts that write the shipped data."""

import re
import tomllib

import freeze
import known
import pytest
import reach
from msgspec.structs import replace

from tapecheck.core.defects import CATALOGUE, defect_of, measurements
from tapecheck.core.results import CheckRecord, Finding, Results, SubjectRecord, Work
from tapecheck.run.expectations import read_expectations
from tapecheck.run.suite import shipped_by_id

CAUSE = "math.xdivy/wrong/gradient/d_x/zero"
CASE = f"found/{CAUSE}"


def run(version, observed, cause=CAUSE, mode="eager"):
    """One check, which should give 0.5. `observed` may also be a status other than `fail`."""
    name = f"tf,mode={mode}"
    subject = SubjectRecord(
        name=name, library="tf", version=version, mode=mode, device="cpu", counts={}
    )
    results = Results(format=1, subjects=[subject], work=Work(), findings=[])
    if observed in ("pass", "inconclusive", "unsupported"):
        results.checks = [CheckRecord(case=CASE, subject=name, status=observed)]
        return results
    kind = "raises" if observed.startswith("raises") else "wrong"
    facts = {"subject": name, "kind": kind, "observed": observed, "case": CASE}
    absent = dict.fromkeys(["op", "rule", "dtype", "order"])
    finding = Finding(
        id="it", known=False, script="", cause=cause, expected="0.5", **facts, **absent
    )
    results.findings = [finding]
    results.checks = [CheckRecord(status="fail", finding="it", flaw=finding.flaw, **facts)]
    return results


@pytest.fixture
def written(tmp_path):
    (tmp_path / "known.toml").touch()

    def write(*runs):
        text, unread = known.known_text(runs, read_expectations(tmp_path / "known.toml"))
        (tmp_path / "known.toml").write_text(text)
        read = read_expectations(tmp_path / "known.toml")
        entries = [placed.entry for placed in read.divergences if placed.entry.case]
        return entries, [placed.entry for placed in read.unsupported], unread

    return write


def test_releases_that_fail_alike_share_an_entry_which_names_its_defect(written):
    history = {"2.12.1": "0.0", "2.15.1": "0.0", "2.18.1": "pass", "2.22.0": "0.0"}
    entries, _, _ = written(*(run(*release) for release in history.items()))
    assert [entry.versions for entry in entries] == [">=2.12,<2.16", ">=2.22,<2.23"]
    assert {(entry.defect, entry.flaw) for entry in entries} == {
        (defect_of("tf", CAUSE).id, "zero")
    }


@pytest.mark.parametrize(
    ("runs", "flaw", "is_noisy"),
    [
        (["0.0", "0.0"], "zero", False),
        (["0.6", "0.65"], "error 0.3", False),
        (["0.0", "nan"], "nonfinite or zero", True),
        (["0.0", "pass"], "zero", True),
    ],
)
def test_an_entry_is_as_strict_as_its_runs_allow(written, runs, flaw, is_noisy):
    [entry], _, _ = written(*(run("2.22.0", one) for one in runs))
    assert (entry.observed, entry.flaw, entry.noisy) == (None, flaw, is_noisy)
    assert bool(entry.reason) == is_noisy


@pytest.mark.parametrize("cause", ["abs/order1/tiny", "linalg.svd/wrong/gradient/ill-conditioned"])
def test_the_digits_that_cancellation_leaves_are_not_pinned(written, cause):
    [entry], _, _ = written(run("2.22.0", "0.6", cause=cause))
    assert (entry.observed, entry.flaw, entry.noisy) == (None, "wrong", False)
    assert entry.admits("wrong", "error 40")
    assert not entry.admits("nonfinite", "nonfinite")


def test_a_nan_at_a_singular_matrix_may_be_missing_on_another_processor():
    assert known.Pin("linalg.lu/nonfinite/gradient/degenerate", "nonfinite").fields["noisy"]
    assert "noisy" not in known.Pin("math.xlogy/nonfinite/gradient/d_y/zero", "nonfinite").fields


def test_a_check_that_ends_in_two_ways_is_held_to_those(written):
    [entry], _, _ = written(run("2.22.0", "raises ValueError"), run("2.22.0", "raises KeyError"))
    admitted = [entry.admits("raises", f"raises {x}Error") for x in ("Value", "Key", "Type")]
    assert admitted == [True, True, False]


def test_unwritten_memory_is_not_pinned_to_what_it_happened_to_hold(written):
    [entry], _, _ = written(run("2.22.0", "0.6", cause="image.resize/wrong/gradient", mode="xla"))
    assert (entry.observed, entry.noisy, entry.subject) == (None, True, "tf,mode=xla")


def test_what_raises_on_one_processor_and_crashes_on_another_is_held_to_both(written):
    cause = "network/raises-InvalidArgumentError/is-duplicated-in-the-input"
    [entry], _, _ = written(run("2.22.0", "raises InvalidArgumentError", cause=cause))
    assert entry.admits("crash", "crashes")
    assert not entry.admits("raises", "raises TypeError")


def test_a_failure_that_the_catalogue_lacks_is_left_out(written):
    entries, _, unread = written(run("2.22.0", "0.0", cause="math.xdivy/unread"))
    assert (entries, unread) == ([], {"tf math.xdivy/unread"})


def test_what_any_run_did_not_judge_is_listed(written):
    runs = run("2.20.0", "unsupported"), run("2.22.0", "pass"), run("2.22.0", "inconclusive")
    _, lists, _ = written(*runs)
    assert [(one.cases, one.inconclusive) for one in lists] == [([CASE], []), ([], [CASE])]


def test_a_new_release_joins_those_that_were_written(written):
    written(run("2.18.1", "unsupported"), run("2.20.0", "0.0"))
    entries, lists, _ = written(run("2.22.0", "0.0"))
    assert [(entry.versions, entry.flaw) for entry in entries] == [(">=2.20,<2.23", "zero")]
    assert [one.cases for one in lists] == [[CASE], [], []]


def test_a_measured_cause_keeps_its_reach_and_gains_its_shipped_releases():
    runs = [run("2.22.0", "0.0"), run("2.9.0", "0.0"), run("2.22.0", "0.0", mode="xla")]
    before = replace(measurements()["tf", CAUSE], releases={"eager": ["2.22.1"]})
    [now] = reach.with_releases({("tf", CAUSE): before}, reach.sightings(runs))
    assert now == replace(before, releases={"eager": ["2.22.0", "2.22.1"], "xla": ["2.22.0"]})


def test_the_catalogue_gets_its_severities_and_keeps_all_else():
    text = CATALOGUE.read_text(encoding="utf-8")
    # An unstable defect may never have been measured, and then keeps what it was given.
    unranked = re.sub('(?<!unstable = true\n)severity = "high"', 'severity = "low"', text)
    assert tomllib.loads(unranked) != tomllib.loads(text)
    assert reach.with_severities(unranked, measurements().values()) == text


def test_freezing_again_would_change_no_basic_check():
    for stored in (*freeze.basic_programs(), *freeze.basic_probes(), *freeze.option_probes()):
        assert shipped_by_id()[stored.id.lower()].content == stored.check
