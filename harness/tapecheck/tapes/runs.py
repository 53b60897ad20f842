"""Running a tape program on a subject and judging the run, without asking why it failed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tapecheck.core.exceptions import headline, is_refusal
from tapecheck.core.script import Crashed, Inputs, Outcome, Raised, Returned, Script, TimedOut
from tapecheck.frameworks.jax import tapes as jax_printer
from tapecheck.subject.supervisor import Host
from tapecheck.tapes.bound import BoundMismatch, BoundResult, judge_runs
from tapecheck.tapes.program import printer
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.edits import rebuilt
from tapecheck.tapes.program.printer import Inexpressible
from tapecheck.tapes.program.reference_run import ReferenceRun, run_on_reference
from tapecheck.tapes.program.validation import InvalidProgram

_GIST_WORDS = 10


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
        return bool(self.mismatch) and isinstance(self.outcome, Raised) and is_refusal(self.outcome)

    @property
    def symptom(self) -> str | None:
        """In what way it failed, if it did."""
        if self.is_declined:
            return None
        match self.outcome, self.mismatch:
            case Crashed(), _:
                return "crash"
            case TimedOut(), _:
                return "timeout"
            case _, None:
                return None
            case Raised(types, message), _:
                name = re.sub("[^A-Za-z0-9_]", "", types[0])
                return f"raises-{name}/{'-'.join(_gist(message))}".rstrip("/")
            case _, mismatch:
                assert mismatch is not None
                return "nonfinite" if mismatch.kind == "nonfinite" else mismatch.what


def _gist(message: str) -> list[str]:
    """The first plain words of an exception."""
    words = headline(message).lower().split()
    plain = (word.rstrip(".,:;") for word in words)
    return [word for word in plain if re.fullmatch("[a-z]{2,20}", word)][:_GIST_WORDS]


class PrintedProgram:
    """A program in the words of one subject. Raises `Inexpressible` if there are none."""

    def __init__(self, run: ReferenceRun, host: Host) -> None:
        self.host = host
        dialect, mode = host.subject.dialect, host.subject.mode
        self.run = run if (dialect, mode) == ("tf", "eager") else _numbers_only(run)
        if dialect == "jax":
            self._script = jax_printer.script(self.run, mode, notes=mode == "eager")
            self._reference = printer.eager(self.run, notes=mode == "eager")
        elif mode == "eager":
            self._script = self._reference = printer.eager(self.run, notes=True)
        else:
            self._script, self._reference = printer.compiled(self.run, mode)
        if lacking := host.lacks(self._script.needs):
            raise Inexpressible(f"the subject lacks {', '.join(lacking)}")

    @cached_property
    def plain(self) -> Script:
        """The script without notes."""
        subject = self.host.subject
        if subject.mode != "eager":
            return self._script
        if subject.dialect == "jax":
            return jax_printer.script(self.run, subject.mode, notes=False)
        return printer.eager(self.run, notes=False)

    def attempts(self, inputs: Sequence[Inputs], timeout: float | None = None) -> list[Attempt]:
        outcomes = self._outcomes(inputs, timeout)
        answered = {k: x for k, x in enumerate(outcomes) if isinstance(x, Returned | Raised)}
        loose = {k for k, step in enumerate(self.run.results) if not step.exact}
        subject = self.host.subject
        rulings = (
            judge_runs(
                self._reference.source,
                [inputs[k] for k in answered],
                list(answered.values()),
                dialect=subject.dialect,
                mode=subject.mode,
                none_is_zero=loose,
            )
            if answered
            else []
        )
        ruled = dict(zip(answered, rulings, strict=True))
        return [Attempt(outcome, ruled.get(k)) for k, outcome in enumerate(outcomes)]

    def attempt(self, timeout: float | None = None) -> Attempt:
        """On the program's own inputs."""
        return self.attempts([self.run.inputs], timeout)[0]

    def _outcomes(self, inputs: Sequence[Inputs], timeout: float | None) -> list[Outcome]:
        """TensorFlow keeps what nested accumulators trace, and the first trace decides the later
        answers. So such a program gets a process to itself."""
        host = self.host
        if not (host.about.tensorflow and self.run.has_several_accumulators):
            return host.run(self._script, inputs, timeout)
        host.restart()
        outcomes = host.run(self._script, inputs, timeout)
        host.restart()
        return outcomes


def printed(check: s.TapeCheck, host: Host) -> PrintedProgram | None:
    """For a check that we derived from another, and that need not be valid or expressible."""
    try:
        return PrintedProgram(run_on_reference(check), host)
    except (InvalidProgram, Inexpressible):
        return None


def _numbers_only(run: ReferenceRun) -> ReferenceRun:
    """The program without the results that only an eager tape has."""
    statements = run.program.statements
    kept = [one for one in statements if not isinstance(one, s.Watched | s.Refused)]
    try:
        return run if len(kept) == len(statements) else run_on_reference(rebuilt(run, kept))
    except InvalidProgram:
        raise Inexpressible("its illegal calls mean something only to an eager tape") from None
