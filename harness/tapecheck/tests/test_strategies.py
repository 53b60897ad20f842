"""tapecheck inside a user's own Hypothesis test."""

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.database import InMemoryExampleDatabase

import tapecheck
from tapecheck.run.suite import shipped_by_id
from tapecheck.strategies import calls, programs
from tapecheck.tapes.shrinking import lines_of

QUICK = {
    "deadline": None,
    "suppress_health_check": list(HealthCheck),
    "report_multiple_bugs": False,
}
FAULTY = "tapecheck.tests.faulty_tapes:watch_ignores_nested_lists"


def test_a_failing_program_shrinks_and_fails_again_from_the_database():
    database, tried = InMemoryExampleDatabase(), []

    def failure(*phases):
        @settings(database=database, phases=phases, max_examples=500, **QUICK)
        @given(programs())
        def conforms(program):
            tried.append(program)
            tapecheck.assert_conforms(program, FAULTY)

        with pytest.raises(AssertionError) as caught:
            conforms()
        return str(caught.value)

    first = failure(Phase.generate, Phase.shrink)
    program = first.partition("def program")[2].partition("\n\n")[0]
    assert 3 < lines_of(program) <= 12, first
    tried.clear()
    assert failure(Phase.reuse) == first
    assert len(tried) <= 2


@seed(0)
@settings(max_examples=15, database=None, **QUICK)
@given(programs("reference"), calls("tanh"))
def test_a_sound_subject_conforms(program, probe):
    tapecheck.assert_conforms(program, "reference")
    tapecheck.assert_conforms(probe, "reference")


def test_what_cannot_be_judged_does_not_pass():
    with pytest.raises(tapecheck.UsageError, match="unsupported on reference"):
        tapecheck.assert_conforms(shipped_by_id()["probes/linalg.svd/plain"].content, "reference")
