"""Running a tape program on a subject and judging the run, without asking why it failed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

from tapecheck.core.causes import TAPE, Cause, gist_of, raising
from tapecheck.judge.bound import judge_runs
from tapecheck.judge.bound.derivatives import USUAL, Table
from tapecheck.judge.bound.result import BoundMismatch, BoundResult
from tapecheck.script import Crashed, Inputs, Mode, Outcome, Raised, Returned, Script, TimedOut
from tapecheck.subject.supervisor import About, Host
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.edits import rebuilt
from tapecheck.tapes.program.printer import Inexpressible
from tapecheck.tapes.program.reference_run import ReferenceRun, run_on_reference
from tapecheck.tapes.program.validation import InvalidProgram


@dataclass(frozen=True)
class Attempt:
    """There is a ruling if the subject returned or raised."""

    outcome: Outcome
    ruling: BoundResult | None

    @property
    def mismatch(self) -> BoundMismatch | None:
        return self.ruling.mismatch if self.ruling else None

    @property
    def is_declined(self) -> bool:
        """Whether the subject said that it does not do what the reference did."""
        is_refusal = isinstance(self.outcome, Raised) and self.outcome.kind == "refusal"
        return is_refusal and bool(self.mismatch)

    @property
    def symptom(self) -> str | None:
        """In what way it failed, if it did."""
        if self.is_declined:
            return None
        if isinstance(self.outcome, Crashed | TimedOut):
            return "crash" if isinstance(self.outcome, Crashed) else "timeout"
        if (mismatch := self.mismatch) is None:
            return None
        if isinstance(self.outcome, Raised):
            return raising(self.outcome.types[0])
        return "nonfinite" if mismatch.kind == "nonfinite" else mismatch.what

    @property
    def gist(self) -> str:
        """The first plain words of the exception, if there was one."""
        return gist_of(self.outcome.headline) if isinstance(self.outcome, Raised) else ""

    def cause(self, *within: str) -> Cause | None:
        """None if it did not fail."""
        return Cause(TAPE, self.symptom, within=within, what=self.gist) if self.symptom else None


class TapePrinter:
    """A framework's part in the tape programs."""

    has_tape: ClassVar[bool] = False
    """Whether it has TensorFlow's names, and with them None, sparse gradients and exceptions."""
    derivatives: ClassVar[Table] = USUAL

    def scripts(self, run: ReferenceRun, mode: Mode, *, notes: bool) -> tuple[Script, Script]:
        """The subject's script, and one for the reference that must give the same results."""
        raise NotImplementedError

    def kept(self, run: ReferenceRun, mode: Mode) -> ReferenceRun:
        """The program without the results that only an eager tape has, unless this is one."""
        statements = run.statements
        kept = [one for one in statements if not isinstance(one, s.Watched | s.Refused)]
        if (self.has_tape and mode == "eager") or len(kept) == len(statements):
            return run
        try:
            return run_on_reference(rebuilt(run, kept))
        except InvalidProgram:
            raise Inexpressible("its illegal calls mean something only to an eager tape") from None

    def placement(self, run: ReferenceRun) -> str:
        """Whether a compiled mode has the tape `inside` the compiled function or `around` it."""
        return run.placement

    def compiles_once(self, run: ReferenceRun, mode: Mode) -> bool:
        """Whether the script compiles, and then nothing anew for a second set of inputs."""
        return False

    def traces_derivatives(self, about: About) -> bool:
        """Whether Jacobians and accumulators are traced even in eager mode, and the traces kept."""
        return False


class PrintedProgram:
    """A program in the words of one subject. Raises `Inexpressible` if there are none."""

    def __init__(self, run: ReferenceRun, host: Host) -> None:
        self.host = host
        if (printer := host.subject.framework.part(TapePrinter)) is None:
            raise Inexpressible("has no tape")
        self.printer = printer
        mode = host.subject.mode
        self.run = printer.kept(run, mode)
        self._script, self._reference = printer.scripts(self.run, mode, notes=mode == "eager")
        if printer.traces_derivatives(host.about) and run.has_several_accumulators:
            # TensorFlow keeps what they trace, and the first trace decides the later answers.
            self._script = replace(self._script, alone=True)
        if lacking := host.lacks(self._script.needs):
            raise Inexpressible(f"the subject lacks {', '.join(lacking)}")

    @cached_property
    def plain(self) -> Script:
        """The script without notes."""
        return self.printer.scripts(self.run, self.host.subject.mode, notes=False)[0]

    def attempts(self, inputs: Sequence[Inputs], timeout: float | None = None) -> list[Attempt]:
        """One for each set of inputs, up to the first that hangs: the rest are much like it."""
        outcomes = self.host.run(self._script, inputs, timeout, until_hang=True)
        answered = {k: x for k, x in enumerate(outcomes) if isinstance(x, Returned | Raised)}
        loose = {k for k, step in enumerate(self.run.results) if not step.exact}
        rulings = judge_runs(
            self._reference.source,
            [inputs[k] for k in answered],
            list(answered.values()),
            derivatives=self.printer.derivatives,
            has_tape=self.printer.has_tape,
            mode=self.host.subject.mode,
            none_is_zero=loose,
        )
        ruled = dict(zip(answered, rulings, strict=True))
        return [Attempt(outcome, ruled.get(k)) for k, outcome in enumerate(outcomes)]

    def attempt(self, timeout: float | None = None) -> Attempt:
        """On the program's own inputs."""
        return self.attempts([self.run.inputs], timeout)[0]


def printed(check: s.TapeCheck, host: Host) -> PrintedProgram | None:
    """For a check that we derived from another, and that need not be valid or expressible."""
    try:
        return PrintedProgram(run_on_reference(check), host)
    except (InvalidProgram, Inexpressible):
        return None
