"""Making a failing tape program as short as will still fail in the same way."""

from itertools import islice

from tapecheck.core.arrays import entries
from tapecheck.core.budget import SearchBudget
from tapecheck.tapes.program.edits import EDITS, renumbered
from tapecheck.tapes.program.features import accidents
from tapecheck.tapes.program.syntax import TapeCheck
from tapecheck.tapes.runs import Attempt, PrintedProgram, printed

# While shrinking a hang, a run that takes this long is taken to be one.
_PATIENCE = {"eager": 1.0}
_PATIENCE_WHEN_COMPILING = 5.0
# Left for explaining the witness.
_RESERVE = 0.2


def shrink(
    failed: PrintedProgram, attempt: Attempt, budget: SearchBudget
) -> tuple[PrintedProgram, Attempt]:
    """The smallest program found in the time left, and its attempt.

    A subject that caches its traces may go on failing after the statement that spoilt one is cut.
    Then the search starts again, with a new process for each candidate.
    """
    witness, last = _descend(failed, attempt, budget, is_isolated=False)
    if witness is failed or attempt.symptom == "timeout" or _fails_afresh(witness, last):
        return witness, last
    if not _fails_afresh(failed, attempt):
        return failed, attempt
    return _descend(failed, attempt, budget, is_isolated=True)


def _fails_afresh(program: PrintedProgram, attempt: Attempt) -> bool:
    program.host.restart()
    return program.attempt().cause() == attempt.cause()


def _descend(
    failed: PrintedProgram, attempt: Attempt, budget: SearchBudget, *, is_isolated: bool
) -> tuple[PrintedProgram, Attempt]:
    host = failed.host
    patience = _PATIENCE.get(host.subject.mode, _PATIENCE_WHEN_COMPILING)
    timeout = patience if attempt.symptom == "timeout" else None
    reserve = _RESERVE * budget.seconds_left + (timeout or 0)
    tried: set[TapeCheck] = set()

    def improve(check: TapeCheck) -> bool:
        nonlocal failed, attempt
        if (check := renumbered(check)) in tried:
            return False
        tried.add(check)
        candidate = printed(check, host)
        if not candidate or _size(candidate) >= _size(failed):
            return False
        if failed.run.in_domain and not candidate.run.in_domain:
            return False
        if is_isolated:
            host.restart()
        again = candidate.attempt(timeout)
        if not _is_same_failure(attempt, again):
            return False
        failed, attempt = candidate, again
        return True

    before = None
    while before is not failed:
        before = failed
        for edit in EDITS:
            position = 0
            candidates = edit(failed.run)
            while budget.seconds_left > reserve and (check := next(candidates, None)):
                if improve(check):
                    # What came before this position has just failed to help.
                    candidates = islice(edit(failed.run), position, None)
                else:
                    position += 1
    return failed, attempt


def _is_same_failure(before: Attempt, after: Attempt) -> bool:
    """A gradient that was lost is a wrong value in a sum, and None once it stands alone."""
    return after.cause() == before.cause() or (before.symptom, after.symptom) == ("value", "none")


def lines_of(source: str) -> int:
    return sum(bool(line.strip()) for line in source.splitlines())


def _size(program: PrintedProgram) -> tuple[int, ...]:
    run, source = program.run, program.plain.source
    numerals = sum(
        len(entries(value)) + value.itemsize % 4 + value.itemsize // 8 for value in run.inputs
    )
    return (bool(accidents(run)), lines_of(source), len(run.steps), len(source), numerals)
