"""Outcomes that mean the same whatever the script was: a crash, a hang, the wrong device."""

from tapecheck.core.script import Crashed, Misplaced, Outcome, TimedOut, show_outcome
from tapecheck.core.verdict import Failure, Kind, Reproducer, Verdict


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
