"""Outcomes that mean the same whatever the script was: a crash, a hang, a failing device."""

import re
from textwrap import shorten

from tapecheck.core.exceptions import headline
from tapecheck.core.showing import show_outcome
from tapecheck.core.verdict import Failure, Kind, Reproducer, Verdict
from tapecheck.script import Crashed, Inputs, Misplaced, Outcome, Raised, Script, TimedOut


def process_failure(
    outcome: Outcome,
    reproducer: Reproducer,
    *,
    place: str,
    op: str | None = None,
    rule: str | None = None,
    dtype: str | None = None,
    order: int | None = None,
) -> Verdict | None:
    """The verdict on a run that gave nothing to judge, or None if it gave something."""
    kind: Kind
    match outcome:
        case Misplaced(why):
            return Verdict(status="unsupported", reason=why, op=op, dtype=dtype, order=order)
        case Crashed(how):
            kind, what = "crash", how
        case TimedOut(seconds):
            kind, what = "timeout", f"no answer in {seconds:g} s"
        case _:
            return None
    failure = Failure(
        kind=kind,
        cause=f"{place}/{kind}",
        summary=f"{place}: {what}.",
        expected="an answer or an exception",
        observed=show_outcome(outcome),
        basis="No program may end or stall its process.",
        reproducer=reproducer,
        op=op,
        rule=rule,
        dtype=dtype,
        order=order,
    )
    return Verdict(status="fail", failure=failure, op=op, dtype=dtype, order=order)


def passing_error(raised: Raised, script: Script, inputs: Inputs, runs: int) -> Failure:
    """An internal error in a process's run number `runs`, which a fresh process did not repeat."""
    observed = show_outcome(raised)
    return Failure(
        kind="raises",
        cause=f"process/raises-{re.sub('[^A-Za-z0-9_]', '', raised.types[0])}",
        summary=f"The process {observed} ({shorten(headline(raised.message), 200)}) after it has"
        " done some work. A fresh one runs the same script.",
        expected="the same answer on every run",
        observed=observed,
        basis="A program's outcome may not depend on what its process ran before.",
        reproducer=Reproducer(script.source, inputs, repeats=max(100, 10 * runs)),
    )
