from tapecheck.program.tape.palette import Palette
from tapecheck.program.tape.rehearsal import rehearse
from tapecheck.program.tape.strategies import _batch


def test_the_targets_of_a_jvp_are_fair_together():
    """This batch offers a jvp a derivative and a plain value, which are fair only apart."""
    runs = _batch(Palette(dialect="tf", mode="eager"), -5212135160671726390)
    assert runs
    assert all(rehearse(run.check).program == run.program for run in runs)
