"""What is drawn is valid, varied and worth running, and what is stored is never trusted."""

from itertools import islice
from statistics import mode

import msgspec
import numpy as np
import pytest

from tapecheck.core.arrays import Frozen
from tapecheck.core.budget import pairs_of
from tapecheck.core.errors import UsageError
from tapecheck.tapes.generator import strategies
from tapecheck.tapes.generator.options import GeneratorOptions
from tapecheck.tapes.generator.strategies import sample, stream
from tapecheck.tapes.program import printer
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.features import FEATURES, accidents, features_of, ops_of
from tapecheck.tapes.program.reference_run import run_on_reference
from tapecheck.tapes.program.syntax import TapeCheck

SQUARE = s.Apply("a0", s.Expression("{0} * {1}", ("x0", "x0")))


def draw(count, **options):
    return list(islice(stream(GeneratorOptions(**options), 1), count))


def check_of(*statements):
    program = s.Program((s.Leaf("x0", "constant"),), statements)
    return TapeCheck(program, (Frozen.of(np.float32(3)),))


@pytest.fixture(scope="module")
def runs():
    return draw(200)


@pytest.mark.slow
def test_the_features_are_reached():
    reached = set().union(*map(features_of, draw(20, mode="function")))
    for run in islice(stream(GeneratorOptions(), 1), 10_000):
        reached |= features_of(run)
        if reached >= set(FEATURES):
            break
    assert reached == set(FEATURES)


def test_a_subject_that_compiles_is_steered_to_pairs_that_it_has_not_met(monkeypatch):
    def new_pairs(count, known):
        runs = islice(stream(GeneratorOptions(mode="function"), len(known), known), count)
        return {pair for run in runs for pair in pairs_of(features_of(run))} - known

    known = new_pairs(30, set())
    steered = new_pairs(30, known)
    monkeypatch.setattr(strategies, "_steered", lambda *given: strategies._fresh(*given[:2]))
    assert len(steered) > 1.1 * len(new_pairs(30, known))


def test_most_derivatives_are_connected_and_not_zero(runs):
    answers = [x for run in runs for answer in run.answers.values() for x in answer]
    assert np.mean([x is not None and x.any() for x in answers]) > 0.5


def test_a_sample_is_repeatable_and_survives_storage():
    checks = sample(20, 3)
    assert checks == sample(20, 3) != sample(20, 4)
    assert msgspec.json.decode(msgspec.json.encode(checks), type=list[TapeCheck]) == checks
    assert all(run_on_reference(check).check == check for check in checks)


def test_only_what_the_subject_has_is_drawn():
    has = {"constant", "GradientTape", "GradientTape.watch", "GradientTape.gradient"}
    has |= {"dtype:float32", "sin", "multiply"}
    runs = draw(60, lacks=lambda needs: sorted(set(needs) - has))
    assert set().union(*(printer.eager(run, notes=False).needs for run in runs)) == has


def test_only_what_was_asked_for_is_drawn():
    runs = draw(30, only_ops={"tanh", "add"}, only_dtypes={"float64"})
    assert set().union(*(ops_of(run.check) for run in runs)) == {"tanh", "add"}
    assert {x.dtype.name for run in runs for x in run.inputs if x.dtype.kind == "f"} == {"float64"}


@pytest.mark.parametrize(
    "statement",
    [
        s.Apply("a0 = print()#", SQUARE.expression),
        s.Apply("a0\n", SQUARE.expression),
        s.Apply("a0", s.Expression("print({0})", ("x0",))),
        s.Apply("a0", s.Expression("{0} * {1}", ("x0", "print()"))),
        s.Refused("a0", "print()", "t0", "x0"),
    ],
)
def test_stored_text_is_never_run(statement):
    with pytest.raises(UsageError, match="invalid tape program"):
        run_on_reference(check_of(s.NewTape("t0"), statement, s.Show("x0")))


def test_an_answer_that_depends_on_the_backward_formulas_is_refused():
    inner = [s.NewTape("t0"), s.Enter("t0"), s.Watch("t0", "x0"), SQUARE, s.Exit("t0")]
    outer = [s.NewTape("t1"), s.Enter("t1"), s.Watch("t1", "x0")]
    calls = [s.Gradient("g0", "t0", "a0", "x0"), s.Exit("t1"), s.Gradient("g1", "t1", "g0", "x0")]
    assert run_on_reference(check_of(*outer, *inner, *calls)).answers["g1"] == [2]
    with pytest.raises(UsageError, match="g1 depends on the backward formulas"):
        run_on_reference(check_of(*inner, *outer, *calls))


def test_a_call_inside_a_default_block_is_an_accident():
    start = [s.NewTape("t0"), s.Enter("t0"), s.Watch("t0", "x0"), SQUARE]
    call = s.Gradient("g0", "t0", "a0", "x0")
    assert accidents(run_on_reference(check_of(*start, call, s.Exit("t0")))) == ["PERSIST-03"]
    assert accidents(run_on_reference(check_of(*start, s.Exit("t0"), call))) == []


def test_accumulators_nest_no_deeper_than_tensorflow_traces_in_time(monkeypatch):
    monkeypatch.setattr(GeneratorOptions, "share_of_traces", 100)
    runs = list(islice(stream(GeneratorOptions(), 9), 150))
    depths = {run: max(len(step.live) for step in run.steps) for run in runs}
    assert max(depths.values()) == 3
    deepest = [run for run, depth in depths.items() if depth == 3]
    assert max(sum(isinstance(x.statement, s.Apply) for x in run.steps) for run in deepest) <= 10


def test_jax_meets_each_dtype_with_each_family_in_some_stretch():
    met = set()
    for stretch in range(6):
        runs = islice(
            stream(GeneratorOptions(has_tape=False, compiles_each_op=True, stretch=stretch), 0), 8
        )
        met.add(mode((run.inputs[0].dtype.name, run.inputs[0].shape) for run in runs))
    assert len(met) == 6
