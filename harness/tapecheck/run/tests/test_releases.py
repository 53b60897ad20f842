"""A release that the shipped data lacks is held to its neighbours' defects, and no others."""

import re
from dataclasses import replace

import pytest

from tapecheck.core.errors import UsageError
from tapecheck.frameworks import parse_subject
from tapecheck.run.checking import CheckRunner, ResultCollector
from tapecheck.run.gate import exit_status
from tapecheck.run.settings import RunConfig, Settings
from tapecheck.run.suite import shipped_by_id
from tapecheck.run.totals import RunInfo
from tapecheck.subject.supervisor import Limits

XDIVY = [
    check
    for name, check in shipped_by_id().items()
    if re.search("xdivy|xlog", name) and not re.search("^programs/|torch", name)
]
SINE = shipped_by_id()["probes/sin/plain"]


@pytest.fixture(scope="module")
def verdicts():
    """What the installed TensorFlow really gives."""
    runner = CheckRunner(Limits())
    found = {check.id: runner.run(check, parse_subject("tf")) for check in [*XDIVY, SINE]}
    runner.close()
    return found


def gated(verdicts, version):
    collector = ResultCollector([*XDIVY, SINE], RunInfo("check"))
    for name, result in verdicts.items():
        fields = {key: getattr(result, key) for key in result.__struct_fields__}
        about = replace(result.about, version=version, engine_version=version)
        collector.add(type(result)(**fields | {"check": name, "about": about}))
    return collector.results(RunConfig(Settings(subjects=["tf"])))


@pytest.mark.parametrize("version", ["2.99.0", "3.0.0-dev20270101"])
def test_old_defects_are_presumed_in_a_newer_release(verdicts, version):
    results = gated(verdicts, version)
    known = [finding for finding in results.findings if finding.status == "known"]
    assert exit_status(results) == 0
    assert {(finding.presumed, finding.reason.split()[0]) for finding in known} == {
        (True, "Presumed")
    }
    assert "presumed" in results.remarks[0]


def test_nothing_is_presumed_in_a_shipped_release(verdicts):
    results = gated(verdicts, "2.22.0")
    assert (exit_status(results), results.remarks) == (0, [])


def test_a_new_defect_fails_a_newer_release(verdicts):
    broken = verdicts["found/math.xdivy/wrong/gradient/d_x/zero"]
    results = gated(verdicts | {SINE.id: broken}, "2.99.0")
    assert exit_status(results) == 1
    assert [check.case for check in results.checks if check.problem] == [SINE.id]


def test_a_defect_that_has_gone_is_good_news(verdicts):
    results = gated(dict.fromkeys(verdicts, verdicts[SINE.id]), "2.99.0")
    assert exit_status(results) == 0
    assert "Good news" in results.remarks[0]
    assert "tf-xdivy-zero" in results.remarks[0]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("jax==nightly", "has no nightly package"),
        ("tf==2.13.1,device=gpu", "pip cannot install the CUDA libraries"),
        ("keras,backend=mxnet", "no backend `mxnet`; use tensorflow, jax, torch"),
    ],
)
def test_a_subject_that_cannot_be_had_is_refused_at_once(name, words):
    with pytest.raises(UsageError, match=words):
        parse_subject(name)


@pytest.mark.parametrize("kernels", [None, "Nehalem"], ids=["its own", "an old processor's"])
@pytest.mark.slow
def test_the_gate_is_green_whichever_kernels_lapack_takes(tapecheck, monkeypatch, kernels):
    if kernels:
        monkeypatch.setenv("OPENBLAS_CORETYPE", kernels)
    done = tapecheck("check", "-s", "jax,mode=jit", "--ops", "linalg.pinv", "-n", 1)
    assert done.status == 0, done.text
