"""Outcomes that mean the same whatever the script was: a crash, a hang, a failing device."""

from textwrap import shorten

from tapecheck.core.causes import Cause, raising
from tapecheck.core.showing import show_outcome
from tapecheck.core.verdict import Failure, Kind, Reproducer
from tapecheck.script import Crashed, Inputs, Raised, Script, TimedOut


def process_failure(outcome: Crashed | TimedOut, reproducer: Reproducer, place: str) -> Failure:
    """Of a run that gave nothing to judge. Its cause is the place, until the caller knows more."""
    kind: Kind
    if isinstance(outcome, Crashed):
        kind, what = "crash", outcome.how
    else:
        kind, what = "timeout", f"no answer in {outcome.seconds:g} s"
    return Failure(
        kind=kind,
        cause=place,
        summary=f"{place}: {what}.",
        expected="an answer or an exception",
        observed=show_outcome(outcome),
        basis="No program may end or stall its process.",
        reproducer=reproducer,
    )


def passing_error(raised: Raised, script: Script, inputs: Inputs, runs: int) -> Failure:
    """An internal error in a process's run number `runs`, which a fresh process did not repeat."""
    observed = show_outcome(raised)
    return Failure(
        kind="raises",
        cause=str(Cause("process", raising(raised.types[0]))),
        summary=f"The process {observed} ({shorten(raised.headline, 200)}) after it has"
        " done some work. A fresh one runs the same script.",
        expected="the same answer on every run",
        observed=observed,
        basis="A program's outcome may not depend on what its process ran before.",
        reproducer=Reproducer(script.source, inputs, repeats=max(100, 10 * runs)),
    )
