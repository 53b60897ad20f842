"""tapecheck inside a user's own Hypothesis test."""

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.database import InMemoryExampleDatabase

import tapecheck
from tapecheck.run.suite import shipped_by_id
from tapecheck.strategies import calls, programs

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
        # Shrinking a program takes a minute or more, so `benchmarks/shrinking.py` does that.
        (programs(), "watch_ignores_nested_lists", [Phase.generate]),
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


@seed(0)
@settings(max_examples=15, database=None, **QUICK)
@given(programs("reference"), calls("tanh"))
def test_a_sound_subject_conforms(program, probe):
    tapecheck.assert_conforms(program, "reference")
    tapecheck.assert_conforms(probe, "reference")


def test_what_cannot_be_judged_does_not_pass():
    with pytest.raises(tapecheck.UsageError, match="unsupported on reference"):
        tapecheck.assert_conforms(shipped_by_id()["probes/linalg.svd/plain"].content, "reference")
