"""The catalogue agrees with the shipped data, and findings are ranked as it says."""

import json
import re
from collections import Counter
from xml.etree import ElementTree

import msgspec
import numpy as np
import pytest

from tapecheck.core.causes import Cause
from tapecheck.core.defects import catalogue, checked_releases, defect_of, measurements
from tapecheck.core.reach import gravity
from tapecheck.core.results import Finding
from tapecheck.frameworks import frameworks, parse_subject
from tapecheck.frameworks.registry import modes_of
from tapecheck.ops.table import OPS
from tapecheck.probes.data import Probe
from tapecheck.probes.reach import reach_of_probe
from tapecheck.probes.values import freeze
from tapecheck.run.expectations import shipped_expectations
from tapecheck.run.gate import Gate
from tapecheck.run.policy import Policy
from tapecheck.run.suite import shipped_by_id
from tapecheck.subject.supervisor import About

ENTRIES = [placed.entry for placed in shipped_expectations().divergences]


def test_each_cause_belongs_to_one_whole_record():
    causes = Counter((one.framework, cause) for one in catalogue().values() for cause in one.causes)
    assert max(causes.values()) == 1
    for defect in catalogue().values():
        assert defect.id.startswith(f"{defect.framework}-")
        assert all([defect.title, defect.root_cause, defect.workaround, defect.confirmed]), defect
        assert all(re.fullmatch(r"[\w.-]+/[\w.-]+#\d+", report) for report in defect.reports)


def test_a_cause_names_a_source_that_its_row_has():
    for text in (text for one in catalogue().values() for text in one.causes):
        cause = Cause.parse(text)
        assert not cause.source or cause.source in OPS[cause.op].names, text


def test_a_defect_has_the_severity_of_its_worst_cause():
    for defect in catalogue().values():
        ranks = [measurement.reach.severity for measurement in defect.measurements]
        assert ranks or defect.unstable, f"{defect.id} was never measured"
        assert defect.severity == min(ranks, key=gravity, default=defect.severity or "?"), defect.id
    assert defect_of("tf", "abs/order1/tiny").severity == "low"


def test_each_shipped_entry_names_the_defect_of_its_cause_and_pins_its_flaw():
    for entry in ENTRIES:
        assert entry.flaw
        assert entry.defect == defect_of(entry.subjects[0].library, entry.cause).id


def test_few_entries_are_noisy_and_each_says_why():
    noisy = [entry for entry in ENTRIES if entry.noisy]
    assert len(noisy) < len(ENTRIES) / 10
    assert all(entry.reason for entry in noisy)


def test_each_catalogued_cause_is_known_to_fuzz():
    gates = {
        name: [
            Gate(Policy(), parse_subject(f"{name},mode={mode}"), About(release, "", "", ""))
            for mode in modes_of(name)
            for release in checked_releases(name, mode)
        ]
        for name in frameworks()
    }
    for defect in catalogue().values():
        # As the defect's own entries have it. What is worse than those is rightly new.
        flaws = {f for x in ENTRIES if x.defect == defect.id for f in x.flaw.split(" or ")}
        for cause in defect.causes:
            found = [
                gate.fuzzed(fresh(cause, f)) for gate in gates[defect.framework] for f in flaws
            ]
            assert defect.id in {finding.defect for finding in found if finding.known}, cause


def fresh(cause, flaw):
    """A finding with this cause and flaw."""
    error = float(flaw.removeprefix("error ")) if flaw.startswith("error ") else 0
    texts = {"zero": "0.0", "nonfinite": "nan", "wrong": "[1.0, 2.0]"}
    observed = repr(1 + error) if error else texts.get(flaw, flaw)
    absent = dict.fromkeys(["op", "rule", "dtype", "order"])
    names = {"id": "", "subject": "", "script": "", "cause": cause}
    return Finding(**names, **absent, kind="wrong", known=False, expected="1.0", observed=observed)


def test_a_release_mends_a_defect():
    defect = defect_of("tf", "kink/cumprod_with_one_zero")
    assert (defect.releases()[0], defect.mended_in()) == ("2.12.1", "2.22.0")
    assert defect_of("tf", "math.xdivy/wrong/gradient/d_x/zero").mended_in() is None


def reach(host, op, dtype, way, sources, *operands):
    frozen = freeze(OPS[op], dtype, list(map(np.array, operands)))
    return reach_of_probe(Probe(op, OPS[op].calls[0].key, dtype, way, sources, frozen), host)


def test_a_witness_in_one_dtype_is_replayed_in_the_others(host_of):
    found = reach(host_of("tf"), "math.xdivy", "float64", "gradient", ("x",), 0.0, 2.0)
    assert found.severity == "high"
    assert {"float32", "float64"} <= set(found.ordinary["gradient"])
    assert found.ordinary.keys() >= {"forward", "jacobian"}


@pytest.mark.parametrize(
    ("cause", "severity"),
    [
        ("nn.weighted_cross_entropy_with_logits/wrong/gradient/d_logits/zero", "high"),
        ("math.cumprod/wrong/second/zero", "medium"),
        ("math.cumprod/wrong/gradient/complex", "medium"),
        ("abs/order1/tiny", "low"),
        ("jacobian/raises/empty-output", "low"),
    ],
)
def test_the_shipped_rank_is_what_a_replay_gives(host_of, cause, severity):
    found = reach_of_probe(shipped_by_id()[f"found/{cause}"].content, host_of("tf"))
    assert found.severity == measurements()["tf", cause].reach.severity == severity


FAULTY = """
import numpy as np
import reftape

def spoilt(name, factor):
    def op(x):
        @reftape.custom_gradient
        def inner(x):
            with reftape.GradientTape() as tape:
                tape.watch(x)
                y = getattr(reftape, name)(x)
            slope = tape.gradient(y, x) * np.asarray(factor(x.numpy()), x.numpy().dtype)
            return y, lambda dy: dy * slope
        return inner(reftape.convert_to_tensor(x))
    return op

class Tape:
    cos = staticmethod(spoilt("cos", lambda x: np.where(abs(x) > 1e6, 2, 1)))
    sin = staticmethod(spoilt("sin", lambda x: np.where(abs(x) > {limit}, 2, 1)))

    def __getattr__(self, name):
        return getattr(reftape, name)

tf = Tape()
"""


@pytest.fixture
def ranking(tapecheck, tmp_path):
    """Check `cos` and `sin` at 1e10, where both are wrong. `sin` is wrong from `limit` on."""
    lines = [{"format": 1}]
    for op in ("cos", "sin"):
        operands = freeze(OPS[op], "float64", [np.array(1e10)])
        probe = Probe(op, OPS[op].calls[0].key, "float64", "gradient", ("x",), operands)
        lines.append({"id": f"mine/{op}", "check": msgspec.to_builtins(probe)})
    (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, lines)))

    def run(limit, *arguments):
        (tmp_path / f"tape{limit}.py").write_text(FAULTY.format(limit=limit))
        return tapecheck("check", "mine.jsonl", "-s", f"tape{limit}:tf", "-n", 1, *arguments)

    return run


def test_a_new_finding_is_moved_to_ordinary_values_and_shown_worst_first(ranking, tmp_path):
    done = ranking(1000)
    ranks = [(one["op"], one["severity"], one["defect"]) for one in done.results["findings"]]
    assert ranks == [("sin", "high", None), ("cos", "low", None)]
    out = tmp_path / "tapecheck-out"
    junit = [one.get("message") for one in ElementTree.parse(out / "junit.xml").iter("failure")]
    for text in done.printed, (out / "summary.md").read_text().replace("\\", ""), " ".join(junit):
        assert re.findall(r"\[(high|medium|low)\]", text) == ["high", "low"]


def test_a_severity_is_the_least_that_fails(ranking):
    assert ranking(1000, "--fail-on", "High").status == 1
    below = ranking(1000000, "--fail-on", "medium")
    assert below.status == 0
    assert "2 are new defects below the severity" in below.text
    assert ranking(1000000, "--fail-on", "low").status == 1
