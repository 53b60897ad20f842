"""A gate stays green on another sound machine, and under a newer tapecheck."""

import json
import platform

import pytest

from tapecheck.core.verdict import Verdict
from tapecheck.frameworks import parse_subject
from tapecheck.probes.referee.result import VALUE_IS_OFF
from tapecheck.run.expectations import shipped_expectations
from tapecheck.run.gate import Gate
from tapecheck.run.output import read_results
from tapecheck.run.policy import Policy
from tapecheck.run.suite import shipped_by_id, shipped_checks
from tapecheck.run.tests.test_for_and_shards import DOUBLES, tapecheck
from tapecheck.script import Script
from tapecheck.subject.environments import requirements_of
from tapecheck.subject.supervisor import About, Host


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs a processor that can lack FMA")
def test_no_shipped_entry_needs_the_rounding_of_one_processor(tmp_path, monkeypatch):
    assert [x.entry.case for x in shipped_expectations().divergences if x.entry.observed] == []
    monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_max_isa=SSE4_2")
    ops = "hypot,math.special.expint"  # The second has a defect in float16, which cannot run there.
    done = tapecheck(
        "check", "-s", "jax", "--family", "found", "--ops", ops, "-n", "1", cwd=tmp_path
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert read_results(tmp_path / "tapecheck-out").subjects[0].counts["known"]


@pytest.mark.parametrize(
    ("name", "is_lost"),
    [("found/linalg.svd/order2/huge/alt-2", False), ("probes/linalg.svd/plain", True)],
)
def test_only_a_witness_may_lose_its_verdict_to_the_digits_of_its_value(name, is_lost):
    gate = Gate(Policy(), parse_subject("tf"), About("2.22.0", "", "", ""))
    verdict = Verdict(status="inconclusive", reason=VALUE_IS_OFF.reason)
    assert bool(gate.lost(shipped_by_id()[name], verdict, was_run=True)) == is_lost


def test_workers_share_no_cache_of_tunings():
    source = (
        "def program(jax): return [jax.config.jax_persistent_cache_enable_xla_caches == 'none']"
    )
    with Host(parse_subject("jax")) as host:
        assert host.run(Script(source))[0].value == [True]


def test_a_subject_in_a_results_file_may_be_in_capitals(tmp_path):
    tapecheck("check", "-s", "reference", "--rule", "WATCH-01", "--out", ".", cwd=tmp_path)
    before = read_results(tmp_path)
    data = json.loads((tmp_path / "results.json").read_text())
    data["checks"][0]["subject"] = "REFERENCE"
    (tmp_path / "results.json").write_text(json.dumps(data))
    assert read_results(tmp_path) == before


def test_a_check_added_later_accepts_a_cause_that_is_accepted(tmp_path):
    words = ("check", "-s", DOUBLES, "--ops", "cos", "--only", "probes", "--expect", "own.toml")
    assert tapecheck(*words, "--update", cwd=tmp_path).returncode == 0
    later = {check.id for check in shipped_checks() if check.since > 1}
    head, *entries = (tmp_path / "own.toml").read_text().split("\n[[")
    older = [x for x in entries if x.startswith("div") and x.split('"')[1] not in later]
    assert 0 < len(older) < len(entries) - 1
    (tmp_path / "own.toml").write_text("\n[[".join([head, *older]))
    done = tapecheck(*words, cwd=tmp_path)
    causes = {x.cause for x in read_results(tmp_path / "tapecheck-out").findings if not x.known}
    assert [cause for cause in causes if f'"{cause}"' in "".join(older)] == [], done.stdout


@pytest.mark.parametrize(
    ("subject", "wanted"),
    [("backend=jax,device=gpu", "jax[cuda12]"), ("backend=torch", "torch"), ("backend=jax", "jax")],
)
def test_a_release_of_keras_brings_its_back_end(subject, wanted):
    assert wanted in requirements_of(parse_subject(f"keras==3.16.0,{subject}"))
