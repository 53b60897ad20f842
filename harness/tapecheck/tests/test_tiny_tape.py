"""The manual's ten-op tape gets a green gate, and no false alarm from either search."""

from collections import Counter
from pathlib import Path

import pytest

from tapecheck.search.ledger import Ledger, Scope
from tapecheck.search.probes import visit
from tapecheck.search.tapes import explore
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Host
from tapecheck.trial.cases import try_case
from tapecheck_cases import all_cases

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"

pytestmark = pytest.mark.skipif(not EXAMPLES.is_dir(), reason="the manual is not installed")


@pytest.fixture(scope="module")
def host():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(EXAMPLES)
        started = Host(Subject.parse("tiny_tape:tf"))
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
    ledger = Ledger(seconds=300, grace=30, programs=150)
    explore(host, 1, Scope(), ledger)
    assert [failure.summary for _, failure in ledger.found] == []
    assert statuses(ledger)["pass"] >= 150


def test_probes_raise_no_alarm(host):
    ledger = Ledger(seconds=300, grace=30)
    for op in ("add", "multiply", "divide", "square", "exp", "sin", "reduce_sum", "tanh"):
        for number in range(3):
            visit(host, op, number, 1, Scope(dtypes=frozenset({"float32"})), ledger)
    assert [failure.summary for _, failure in ledger.found] == []
    assert statuses(ledger)["pass"] > 0
    assert statuses(ledger)["unsupported"] > 0
