from itertools import count

import numpy as np
import pytest

from tapecheck.tapes.generator.calls import CallGenerator
from tapecheck.tapes.generator.options import GeneratorOptions
from tapecheck.tapes.generator.swarm import SwarmRandom
from tapecheck.tapes.generator.values import ValueGenerator
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.reference_run import running_on_reference


def test_the_targets_of_a_jvp_are_fair_together(monkeypatch):
    """A derivative, and a value that the accumulator missed, are fair only apart."""
    square = s.Expression("{0} * {1}", ("x0", "x0"))
    monkeypatch.setattr(CallGenerator, "_targets", lambda *_: ["g0", "a0"])
    with running_on_reference() as run:
        for name in ("x0", "x1"):
            run.add_leaf(s.Leaf(name, "constant"), np.array(3.0))
        for statement in (
            *(s.Apply("a0", square), s.NewAccumulator("t0", "x0", "x1"), s.Enter("t0")),
            *(s.NewTape("t1"), s.Enter("t1"), s.Watch("t1", "x0"), s.Apply("a1", square)),
            *(s.Exit("t1"), s.Gradient("g0", "t1", "a1", "x0"), s.Exit("t0")),
        ):
            run.add(statement)
        stock = ValueGenerator(
            run, SwarmRandom(lambda: 0, 0), GeneratorOptions(), is_positive=False
        )
        CallGenerator(stock, keeps_to_tracked=False).ask("t0")
    assert s.members(run.calls["g1"].targets) == ["g0"]


def test_a_boolean_is_a_target_only_once(monkeypatch):
    """Two of its seeds would have to be added, and the reference refuses that."""
    monkeypatch.setattr(SwarmRandom, "enabled", lambda _, name, share: name == "many targets")
    repeats = set()
    for salt in range(40):
        with running_on_reference() as run:
            run.add_leaf(s.Leaf("x0", "constant"), np.array(True))
            run.add_leaf(s.Leaf("x1", "constant"), np.array(3.0))
            for statement in (s.NewTape("t0"), s.Enter("t0"), s.Exit("t0")):
                run.add(statement)
            stock = ValueGenerator(
                run, SwarmRandom(lambda: 0, salt), GeneratorOptions(), is_positive=False
            )
            CallGenerator(stock, keeps_to_tracked=False).ask("t0")
        names = s.members(run.calls["g1"].targets)
        repeats |= {name for name in names if names.count(name) > 1}
    assert repeats == {"x1"}


@pytest.mark.parametrize(("trips", "is_drawn"), [(2, True), (64, False)])
def test_no_jacobian_is_asked_of_a_long_tape_for_many_rows(monkeypatch, trips, is_drawn):
    monkeypatch.setattr(SwarmRandom, "enabled", lambda _, name, share: name == "jacobian")
    with running_on_reference() as run:
        run.add_leaf(s.Leaf("v0", "variable"), np.array(0.5))
        run.add_leaf(s.Leaf("x0", "constant"), np.ones(40))
        loop = s.Loop("a0", s.Expression("{0} * {1}", ("x0", "v0")), trips, graph=False)
        for statement in (s.NewTape("t0", persistent=True), s.Enter("t0"), loop, s.Exit("t0")):
            run.add(statement)
        stock = ValueGenerator(
            run, SwarmRandom(count().__next__, 0), GeneratorOptions(), is_positive=False
        )
        monkeypatch.setattr(CallGenerator, "_targets", lambda *_: ["a0"])
        for _ in range(6):
            CallGenerator(stock, keeps_to_tracked=False).ask("t0")
    assert any(isinstance(call, s.Jacobian) for call in run.calls.values()) == is_drawn
