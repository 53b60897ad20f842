import numpy as np

from tapecheck.program.tape import syntax as s
from tapecheck.program.tape.dice import Dice
from tapecheck.program.tape.palette import Palette
from tapecheck.program.tape.questions import Questioner
from tapecheck.program.tape.rehearsal import rehearsing
from tapecheck.program.tape.stock import Stock


def test_the_targets_of_a_jvp_are_fair_together(monkeypatch):
    """A derivative, and a value that the accumulator missed, are fair only apart."""
    square = s.Expression("{0} * {1}", ("x0", "x0"))
    monkeypatch.setattr(Questioner, "_targets", lambda *_: ["g0", "a0"])
    with rehearsing() as run:
        for name in ("x0", "x1"):
            run.add_leaf(s.Leaf(name, "constant"), np.array(3.0))
        for statement in (
            *(s.Apply("a0", square), s.NewAccumulator("t0", "x0", "x1"), s.Enter("t0")),
            *(s.NewTape("t1"), s.Enter("t1"), s.Watch("t1", "x0"), s.Apply("a1", square)),
            *(s.Exit("t1"), s.Gradient("g0", "t1", "a1", "x0"), s.Exit("t0")),
        ):
            run.add(statement)
        stock = Stock(run, Dice(lambda: 0, 0), Palette(), is_positive=False)
        Questioner(stock, keeps_to_tracked=False).ask("t0")
    assert s.members(run.calls["g1"].targets) == ["g0"]
