"""Calls keep to what the rules settle, and to what a subject can answer in time."""

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tapecheck.tapes.generator.calls import CallGenerator
from tapecheck.tapes.generator.choices import Choices
from tapecheck.tapes.generator.options import GeneratorOptions
from tapecheck.tapes.generator.values import ValueGenerator
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.reference_run import running_on_reference


def calls_after(leaves, statements, feature=None):
    """Those that are drawn for the tape `t0`, in programs that go in for one feature."""
    drawn = []

    @seed(0)
    @settings(max_examples=40, deadline=None, database=None)
    @given(st.data())
    def ask(data):
        with running_on_reference() as run:
            for name, value in leaves.items():
                run.add_leaf(s.Leaf(name, "variable" if name[0] == "v" else "constant"), value)
            for statement in (*statements, s.Show("x0")):
                run.add(statement)
            values = ValueGenerator(run, Choices(data.draw), GeneratorOptions())
            values.swarm = {name: name == feature for name in values.swarm}
            CallGenerator(values, keeps_to_tracked=False).ask("t0")
        drawn.extend(call for call in run.calls.values() if call.tape == "t0")

    ask()
    return drawn


def test_the_targets_of_a_jvp_are_fair_together(monkeypatch):
    """A derivative, and a value that the accumulator missed, are fair only apart."""
    square = s.Expression("{0} * {1}", ("x0", "x0"))
    monkeypatch.setattr(CallGenerator, "_targets", lambda *_: ["g0", "a0"])
    statements = (
        *(s.Apply("a0", square), s.NewAccumulator("t0", "x0", "x9"), s.Enter("t0")),
        *(s.NewTape("t9"), s.Enter("t9"), s.Watch("t9", "x0"), s.Apply("a9", square)),
        *(s.Exit("t9"), s.Gradient("g0", "t9", "a9", "x0"), s.Exit("t0")),
    )
    calls = calls_after(dict.fromkeys(("x0", "x9"), np.array(3.0)), statements)
    assert {tuple(s.members(call.targets)) for call in calls} == {("g0",)}


def test_a_boolean_is_a_target_only_once():
    """Two of its seeds would have to be added, and the reference refuses that."""
    leaves = {"x0": np.array(True), "x99": np.array(3.0)}
    calls = calls_after(leaves, (s.NewTape("t0"), s.Enter("t0"), s.Exit("t0")), "many targets")
    targets = [s.members(call.targets) for call in calls]
    assert {name for names in targets for name in names if names.count(name) > 1} == {"x99"}


@pytest.mark.parametrize(("trips", "is_drawn"), [(2, True), (64, False)])
def test_no_jacobian_is_asked_of_a_long_tape_for_many_rows(monkeypatch, trips, is_drawn):
    monkeypatch.setattr(CallGenerator, "_targets", lambda *_: ["a0"])
    loop = s.Loop("a0", s.Expression("{0} * {1}", ("x0", "v0")), trips, graph=False)
    statements = (s.NewTape("t0", persistent=True), s.Enter("t0"), loop, s.Exit("t0"))
    calls = calls_after({"v0": np.array(0.5), "x0": np.ones(40)}, statements, "jacobian")
    assert any(isinstance(call, s.Jacobian) for call in calls) == is_drawn
