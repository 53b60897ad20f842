"""One tape program on one subject."""

from dataclasses import replace
from textwrap import shorten

from tapecheck.core.causes import TAPE, Cause
from tapecheck.core.process_failure import process_failure
from tapecheck.core.showing import show_outcome
from tapecheck.core.verdict import Failure, Reproducer, Verdict
from tapecheck.script import Crashed, Misplaced, Raised, TimedOut
from tapecheck.subject.supervisor import Host
from tapecheck.tapes.causes import Blame, blame, earliest
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.edits import rebuilt, through
from tapecheck.tapes.program.printer import Inexpressible, ending_in_misuse
from tapecheck.tapes.program.reference_run import run_on_reference
from tapecheck.tapes.runs import Attempt, PrintedProgram

_COMPLAINTS = {
    "structure": "has the wrong structure",
    "none": "confuses None with a number",
    "sparsity": "confuses sparse with dense",
    "dtype": "has the wrong dtype",
    "shape": "has the wrong shape",
    "value": "is wrong",
    "nonfinite": "is not finite",
}
_BASIS = "The reference tape ran the same program, with a bound on the rounding of every op."


def try_tape(check: s.TapeCheck, host: Host) -> Verdict:
    """Raises `UsageError` if the check is not a valid program."""
    try:
        program = PrintedProgram(run_on_reference(check), host)
    except Inexpressible as reason:
        return Verdict(status="unsupported", reason=str(reason))
    return verdict_on(*earliest(program, program.attempt()))


def verdict_on(program: PrintedProgram, attempt: Attempt, blamed: Blame | None = None) -> Verdict:
    """A failure must have been on the program's own inputs. It takes experiments to explain."""
    if attempt.is_declined:
        reason = f"declines to run it: {show_outcome(attempt.outcome)}"
        return Verdict(status="unsupported", reason=reason)
    ruling = attempt.ruling
    if ruling and not attempt.symptom:
        return Verdict(status=ruling.status, reason=ruling.reason or "", ops_run=ruling.ops_run)
    if isinstance(attempt.outcome, Misplaced):
        return Verdict(status="unsupported", reason=attempt.outcome.why)
    is_of_value = attempt.mismatch is not None and attempt.mismatch.note is not None
    if attempt.symptom == "nonfinite" and not is_of_value and not program.run.in_domain:
        # Where a pole's infinity turns into NaN depends on which zeros are multiplied in.
        return Verdict(status="inconclusive", reason="undefined")
    blamed = blamed or blame(program, attempt)
    if isinstance(attempt.outcome, Crashed | TimedOut):
        reproducer = Reproducer(program.plain.source, program.run.inputs)
        place = str(Cause(TAPE, within=blamed.within))
        failure = process_failure(attempt.outcome, reproducer, place)
        failure = replace(failure, cause=str(attempt.cause(*blamed.within)))
    else:
        failure = _failure(program, attempt, blamed)
    dtypes = [program.run.dtype(x.name) for x in program.run.leaves if program.run.is_float(x.name)]
    dtype = next(iter(dtypes), None)
    failure = replace(failure, op=blamed.op, rule=blamed.rule, dtype=dtype, order=blamed.order)
    return Verdict(status="fail", failure=failure, ops_run=ruling.ops_run if ruling else 0)


def _failure(program: PrintedProgram, attempt: Attempt, blamed: Blame) -> Failure:
    mismatch, run = attempt.mismatch, program.run
    assert mismatch is not None
    shown, assertion = program, mismatch.assertion()
    if mismatch.note:
        showing = rebuilt(run, [*run.statements, s.Show(mismatch.note[0])])
        shown = PrintedProgram(run_on_reference(showing), program.host)
        assertion = mismatch.assertion("result[-1]")
    reproducer = Reproducer(shown.plain.source, shown.run.inputs, assertion)
    if blamed.refused is not None and not isinstance(attempt.outcome, Raised):
        start = run_on_reference(through(run, blamed.refused))
        source, error = ending_in_misuse(start)
        reproducer = Reproducer(source, start.inputs, raises=error)
        complaint, observed = f"does not raise {error}", mismatch.observed
    elif isinstance(attempt.outcome, Raised):
        observed = show_outcome(attempt.outcome)
        complaint = f"{observed} ({shorten(attempt.outcome.message, 240)})"
    else:
        complaint = blamed.complaint or _COMPLAINTS.get(attempt.symptom or "", "is wrong")
        observed = mismatch.observed
    has_broken_down = isinstance(attempt.outcome, Raised) and attempt.outcome.kind == "device"
    return Failure(
        kind="convention" if blamed.is_accident and not has_broken_down else mismatch.kind,
        cause=str(attempt.cause(*blamed.within)),
        summary=f"{blamed.subject} {complaint}.",
        expected=mismatch.expected,
        observed=observed,
        basis=_BASIS,
        reproducer=reproducer,
    )
