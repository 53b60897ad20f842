"""tapecheck inside a user's own Hypothesis test."""

from random import Random

import pytest
from hypothesis import HealthCheck, Phase, find, given, seed, settings
from hypothesis.database import InMemoryExampleDatabase

import tapecheck
from tapecheck.run.suite import shipped_by_id
from tapecheck.strategies import calls, programs
from tapecheck.tapes.program import syntax as s

QUICK = {
    "deadline": None,
    "suppress_health_check": list(HealthCheck),
    "report_multiple_bugs": False,
}
FAULTY = "tapecheck.tests.faulty_tapes:"


@pytest.mark.parametrize(
    ("strategy", "fault", "phases"),
    [
        (calls("tanh"), "tanh_is_off_by_a_thousandth", [Phase.generate, Phase.shrink]),
        (programs(), "tuple_of_sources_gives_a_list", [Phase.generate]),
    ],
)
def test_a_failure_has_a_script_and_comes_again_from_the_database(strategy, fault, phases):
    database, tried = InMemoryExampleDatabase(), []

    def failure(*phases):
        @settings(database=database, phases=phases, max_examples=2000, **QUICK)
        @given(strategy)
        def conforms(example):
            tried.append(example)
            tapecheck.assert_conforms(example, FAULTY + fault)

        with pytest.raises(AssertionError, match="def program") as caught:
            conforms()
        return str(caught.value)

    first = failure(*phases)
    tried.clear()
    assert failure(Phase.reuse) == first
    assert len(tried) <= 2


def test_hypothesis_shrinks_a_program_statement_by_statement():
    def is_long_or_was(check):
        kinds = [type(statement) for statement in check.program.statements]
        if s.Pause in kinds and (lengths or len(kinds) > 15):
            lengths.append(len(kinds))
            return True
        return False

    lengths = []
    options = settings(max_examples=500, database=None, phases=[Phase.generate, Phase.shrink])
    check = find(programs(), is_long_or_was, settings=options, random=Random(0))
    kinds = [type(statement) for statement in check.program.statements]
    assert kinds == [s.NewTape, s.Enter, s.Pause, s.Resume, s.Exit, s.Show]


@seed(0)
@settings(max_examples=15, database=None, **QUICK)
@given(programs("reference"), calls("tanh"))
def test_a_sound_subject_conforms(program, probe):
    tapecheck.assert_conforms(program, "reference")
    tapecheck.assert_conforms(probe, "reference")


def test_what_cannot_be_judged_does_not_pass():
    with pytest.raises(tapecheck.UsageError, match="unsupported on reference"):
        tapecheck.assert_conforms(shipped_by_id()["probes/linalg.svd/plain"].content, "reference")
