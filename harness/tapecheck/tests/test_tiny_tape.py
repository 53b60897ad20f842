"""The manual's ten-op tape gets a green gate, and no false alarm from either search."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tapecheck.cases.trial import try_case
from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.frameworks import parse_subject
from tapecheck.probes.search import visit
from tapecheck.run.suite import shipped_checks
from tapecheck.subject.reproducer import standalone
from tapecheck.subject.supervisor import Host
from tapecheck.tapes.search import explore
from tapecheck_cases import all_cases

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"

pytestmark = pytest.mark.skipif(not EXAMPLES.is_dir(), reason="the manual is not installed")


@pytest.fixture(scope="module")
def host():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(EXAMPLES)
        started = Host(parse_subject("tiny_tape:tf"))
        with started:
            yield started


def statuses(ledger):
    return Counter(cell.status for cell in ledger.tally.checks.elements())


def test_cases_pass_or_are_unsupported(host):
    verdicts = {case.id: try_case(case, host) for case in all_cases()}
    assert [verdict.failure.summary for verdict in verdicts.values() if verdict.failure] == []
    passed = [name for name, verdict in verdicts.items() if verdict.status == "pass"]
    assert {name.partition("/")[0] for name in passed} >= {
        "watch",
        "none",
        "target",
        "persist",
        "nest",
    }
    assert len(passed) >= 60
    assert "Variable" in verdicts["watch/trainable_variable_is_watched"].reason


def test_generated_programs_raise_no_alarm(host):
    ledger = SearchBudget(seconds=300, grace=30, programs=150)
    explore(host, 1, Scope(), ledger)
    assert [failure.summary for _, failure in ledger.found] == []
    assert statuses(ledger)["pass"] >= 150


def test_probes_raise_no_alarm(host):
    ledger = SearchBudget(seconds=300, grace=30)
    for op in ("add", "multiply", "divide", "square", "exp", "sin", "reduce_sum", "tanh"):
        for number in range(3):
            visit(host, op, number, 1, Scope(dtypes=frozenset({"float32"})), ledger)
    assert [failure.summary for _, failure in ledger.found] == []
    assert statuses(ledger)["pass"] > 0
    assert statuses(ledger)["unsupported"] > 0


@pytest.mark.parametrize("op", ["negative", "square", "exp", "sin", "cos"])
def test_the_gate_sees_a_wrong_derivative_of_any_op(op, tmp_path, monkeypatch):
    """Float32 alone, which is all that a tape must have, is enough for both kinds of check."""
    source = (EXAMPLES / "tiny_tape.py").read_text()
    wrong = re.sub(rf"(?m)^({op} = op\(.*: )(.*)\)$", r"\1(\2) * 1.01)", source)
    (tmp_path / "own_tape.py").write_text(wrong)
    monkeypatch.chdir(tmp_path)
    checks = [check for check in shipped_checks() if not check.case and op in check.ops]
    with Host(parse_subject("own_tape:tf")) as faulty:
        failing = {check.family for check in checks if check.attempt(faulty).failure}
    assert failing >= {"programs", "probes"}


@pytest.mark.parametrize("kind", ["case", "program", "probe"])
def test_a_script_fails_until_the_tape_is_mended(kind, tmp_path, monkeypatch):
    """Its tensors have `.numpy()`, and no other way to become an array."""
    sound = (EXAMPLES / "tiny_tape.py").read_text()
    tape = tmp_path / "own_tape.py"
    tape.write_text(sound.replace("lambda g, x, y: g * x)", "lambda g, x, y: -g * x)"))
    monkeypatch.chdir(tmp_path)
    ledger = SearchBudget(seconds=300, grace=30, programs=40)
    with Host(parse_subject("own_tape:tf")) as faulty:
        if kind == "program":
            explore(faulty, 1, Scope(), ledger)
        if kind == "probe":
            visit(faulty, "multiply", 0, 1, Scope(dtypes=frozenset({"float32"})), ledger)
        cases = (try_case(case, faulty).failure for case in all_cases() if kind == "case")
        failure = next(filter(None, cases), None) or ledger.found[0][1]
        Path("finding.py").write_text(standalone(failure, faulty))

    def run():
        return subprocess.run([sys.executable, "-B", "finding.py"], capture_output=True, text=True)

    assert "AssertionError" in run().stderr
    tape.write_text(sound)
    assert (run().returncode, run().stderr) == (0, "")
