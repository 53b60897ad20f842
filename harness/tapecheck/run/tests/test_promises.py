"""Green means checked: nothing leaves the gate quietly, and an entry accepts only itself."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tapecheck.run.fuzz import shard
from tapecheck.run.fuzz.campaign import Campaign
from tapecheck.run.fuzz.journal import Journal
from tapecheck.run.fuzz.workers import Worker
from tapecheck.run.gate import exit_status, obstacles
from tapecheck.run.settings import RunConfig, Settings
from tapecheck.run.totals import RunInfo
from tapecheck.tests.terminal_session import ROOT

WRAPPER = """
import itertools
import {library} as real

calls = itertools.count(1)

def with_slope(op, slope):
    @real.custom_gradient
    def spoilt(x):
        return op(x), lambda dy: dy * slope(x)
    return lambda x: spoilt(real.convert_to_tensor(x))

def decline(x):
    raise NotImplementedError

def fail():
    raise InternalError("CUDA_ERROR_ILLEGAL_ADDRESS")

class InternalError(Exception):
    pass

class Wrapper:
    def __getattr__(self, name):
        return getattr(real, name)

tf = Wrapper()
{change}
"""
PROBES = ("--only", "probes", "--seed", 1, "-n", 1)


@pytest.fixture
def wrap(tmp_path, monkeypatch):
    """Write the subject `w:tf`: a library with one change."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def write(change="", library="reftape"):
        (tmp_path / "w.py").write_text(WRAPPER.format(change=change, library=library))
        return "-s", "w:tf"

    return write


def failing(done):
    return [finding for finding in done.results["findings"] if finding["status"] == "fail"]


def test_a_device_that_stays_broken_is_one_finding_and_the_rest_are_judged(tapecheck, wrap):
    run = ("check", "--family", "kink", "-n", 1)
    sound = tapecheck(*run, *wrap()).results["subjects"][0]["counts"]
    change = "tf.constant = lambda *a, **k: fail() if next(calls) >= 25 else real.constant(*a, **k)"
    done = tapecheck(*run, *wrap(change))
    assert done.status == 1
    assert [finding["cause"] for finding in failing(done)] == ["process/raises-InternalError"]
    assert done.results["subjects"][0]["counts"] == sound
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in done.printed
    assert "InternalError" in done.run_script(failing(done)[0]).stderr


def test_an_error_that_a_fresh_process_does_not_repeat_fails_fuzzing(tapecheck, wrap):
    subject = wrap("tf.sin = lambda x: fail() if next(calls) > 1 else real.sin(x)")
    done = tapecheck("fuzz", *subject, *PROBES, "--ops", "sin", "--examples", 10)
    assert done.status == 1
    assert [finding["cause"] for finding in failing(done)] == ["process/raises-InternalError"]


@pytest.mark.slow
def test_an_accepted_defect_that_gets_worse_is_new(tapecheck, wrap):
    def off_by(factor):
        subject = wrap(f"tf.sin = with_slope(real.sin, lambda x: {factor} * real.cos(x))")
        return *subject, "--ops", "sin", "--expect", "mine.toml"

    def fuzzed(factor):
        run = ("fuzz", *off_by(factor), *PROBES, "--examples", 1, "--out", f"by {factor}")
        found = tapecheck(*run).results_in(f"by {factor}")["findings"]
        return next(finding for finding in found if finding["cause"] == "sin/wrong/gradient")

    check = ("check", "--family", "probes", "-n", 1)
    assert tapecheck(*check, *off_by(1.01), "--update").status == 0
    assert fuzzed(1.01)["status"] == "known"
    for worse, flaw in (-1000, "error 1e+03"), (0, "zero"), (1.2, "error 0.2"):
        now = fuzzed(worse)
        assert now["status"] == "fail"
        assert f"Its flaw is `{flaw}`, but mine.toml" in now["reason"]
        assert tapecheck(*check, *off_by(worse)).status == 1


def test_an_entry_of_format_1_still_accepts_its_whole_cause(tapecheck, wrap, tmp_path):
    (tmp_path / "old.toml").write_text(
        'format = 1\n[[divergence]]\ncause = "sin/wrong/gradient"\nsubject = "w:tf"\n'
        'reason = "Old."'
    )
    subject = wrap("tf.sin = with_slope(real.sin, lambda x: -1000 * real.cos(x))")
    run = ("fuzz", *subject, *PROBES, "--ops", "sin", "--examples", 1, "--expect", "old.toml")
    statuses = {one["cause"]: one["status"] for one in tapecheck(*run).results["findings"]}
    assert statuses["sin/wrong/gradient"] == "known"


def test_fuzzing_fails_when_an_op_is_no_longer_judged(tapecheck, wrap, tmp_path):
    scope = ("--ops", "sin,cos", "--expect", "mine.toml")
    assert tapecheck("check", *wrap(), *scope, "--update", "-n", 1).status == 0
    subject = wrap("tf.sin = with_slope(real.sin, decline)")
    done = tapecheck("fuzz", *subject, *scope, *PROBES, "--examples", 100)
    assert done.status == 1
    assert "probes/sin/plain: it has become unsupported" in done.printed
    assert "never judged on w:tf: sin." in done.printed
    for name in "junit.xml", "summary.md":
        assert "become unsupported" in (tmp_path / "tapecheck-out" / name).read_text()


def test_what_passes_in_the_shipped_data_must_stay_judged(tapecheck, wrap):
    run = ("check", "--ops", "sin,cos", "--family", "probes", "-n", 1)
    done = tapecheck(*run, *wrap("tf.sin = decline", "tensorflow"))
    assert done.status == 1
    assert "has it judged on this release" in done.printed


@pytest.mark.slow
def test_a_pass_that_becomes_inconclusive_fails(tapecheck, wrap, tmp_path):
    """The list is edited, and the subject left alone: no sound one can be made undecidable."""
    run = ("check", *wrap(), "--family", "programs", "-n", 1, "--expect", "mine.toml")
    checks = tapecheck(*run, "--update").results["checks"]
    case = next(check["case"] for check in checks if check["status"] == "inconclusive")
    file = tmp_path / "mine.toml"
    file.write_text(file.read_text().replace(f'"{case}",', ""))
    done = tapecheck(*run)
    assert done.status == 1
    assert f"{case} on w:tf: it has become inconclusive" in done.printed


@pytest.mark.skipif(not (ROOT / "docs").is_dir(), reason="needs a checkout")
@pytest.mark.slow
def test_a_tape_with_one_dtype_is_fuzzed_for_as_long_as_was_asked(tapecheck, tmp_path):
    (tmp_path / "tiny_tape.py").write_text((ROOT / "docs/examples/tiny_tape.py").read_text())
    run = ("fuzz", "-s", "tiny_tape:tf", *PROBES, "--examples", 1500)
    done = tapecheck(*run, "--ops", "sin,cos")
    assert done.results["work"]["programs"] >= 1500
    assert "ended early" not in done.printed


def test_a_run_with_nothing_left_to_draw_says_so(tapecheck):
    done = tapecheck("fuzz", "-s", "reference", *PROBES, "--ops", "zeta", "--time", "10m")
    assert "The run ended early on reference: it supports none of the ops" in done.printed


def test_a_file_about_other_subjects_is_pointed_out(tapecheck, wrap, tmp_path):
    run = ("check", "--rule", "WATCH-01", "-n", 1, "--expect", "mine.toml")
    (tmp_path / "mine.toml").write_text(
        'format = 1\n[[unsupported]]\nsubject = "ww:tf"\ncases = []'
    )
    misspelt = tapecheck(*run, *wrap())
    assert misspelt.status == 2
    assert "names no subject of this run, but `ww:tf`; did you mean `w:tf`?" in misspelt.text
    other = tapecheck(*run, "-s", "reference")
    assert other.status == 0
    assert "mine.toml names no subject of this run: `ww:tf` is nearest" in other.text


def test_diff_counts_lost_passes_and_fails_on_them_if_asked(tapecheck, wrap):
    run = ("check", "--ops", "sin,cos", "--family", "probes", "-n", 1)
    tapecheck(*run, *wrap(), "--out", "old")
    tapecheck(*run, *wrap("tf.sin = decline"), "--out", "new")
    done = tapecheck("diff", "old", "new")
    assert (done.status, "0 regressions, 6 lost passes" in done.printed) == (0, True)
    assert tapecheck("diff", "old", "new", "--fail-on-lost").status == 1
    assert tapecheck("diff", "new", "old", "--fail-on-lost").status == 0


class Here:
    """A pool of one worker, which is this process."""

    def __init__(self):
        self._workers = [Worker(ThreadPoolExecutor(1), None)]

    def workers(self):
        return self._workers

    def close(self):
        shard.close_hosts()


class Silent:
    is_interrupted = False

    def __getattr__(self, name):
        return lambda *_: None


def test_a_run_that_is_stopped_before_its_first_check_says_that(tmp_path):
    watcher = Silent()
    watcher.is_interrupted = True
    config = RunConfig(Settings(subjects=["reference"], ops=["sin"]))
    results = Campaign(config, RunInfo("", 1), Journal(tmp_path), watcher, tmp_path).run(Here())
    assert obstacles(results) == ["nothing was checked on reference: the run was stopped too soon."]


def test_a_slip_of_ours_is_counted_and_the_run_goes_on(tmp_path, monkeypatch):
    visit = shard.probes.visit

    def slipping(host, op, number, *rest):
        if number in (0, 2):
            raise ValueError("an invalid draw")
        visit(host, op, number, *rest)

    monkeypatch.setattr(shard.probes, "visit", slipping)
    config = RunConfig(Settings(subjects=["reference"], ops=["sin"], examples=150, only="probes"))
    campaign = Campaign(config, RunInfo("", 1), Journal(tmp_path), Silent(), tmp_path)
    results = campaign.run(Here())
    assert results.work.programs >= 150
    assert exit_status(results) == 0
    assert results.subjects[0].slips == {"ValueError: an invalid draw": 2}
    assert "slipped 2 times" in (tmp_path / "summary.md").read_text()
    assert json.loads(Path(tmp_path, "results.json").read_text())["remarks"]


def test_the_reference_passes_the_whole_suite(tapecheck):
    done = tapecheck("check", "-s", "reference", "-n", 1)
    assert done.status == 0, done.text
