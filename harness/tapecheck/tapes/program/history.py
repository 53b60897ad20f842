"""What each tape saw of a program, and which derivatives have one right answer.

Above first order, a tape's answer can depend on whether a backward rule reads its op's input or
its output. It does not when the source is a leaf, and the tape saw every use of what moves with it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import FORMS, Form

Block = Literal["closed", "open", "paused"]


@dataclass(eq=False)
class TapeRecording:
    """One life of a tape or accumulator, from blank until it is reset or used up."""

    tape: str
    steps: dict[str, "Step"] = field(default_factory=dict)
    """What it recorded, by the name defined."""
    missed: set[str] = field(default_factory=set)
    """What was used under its eyes while it did not track it."""
    calls: int = 0

    def behind(self, targets: Iterable[str]) -> tuple["Step", ...]:
        """The recorded steps that lead to the targets, in order."""
        return tuple(ancestry(self.steps, targets, self))


@dataclass(eq=False)
class Step:
    """A statement as it ran. Its names are those of objects, with aliases resolved."""

    statement: s.Statement
    live: tuple[TapeRecording, ...] = ()
    """The pages that were recording."""
    recording: TapeRecording | None = None
    """The page of the tape that the statement addresses."""
    block: Block = "closed"
    """Where the program was, with respect to that tape's block."""
    reads: tuple[str, ...] = ()
    """What its value depends on. For a call, that is all that the steps `behind` it touch."""
    seen: dict[TapeRecording, frozenset[str]] = field(default_factory=dict)
    """For each page that recorded it, those of the `reads` that the page tracked at the time."""

    # Of calls only.
    targets: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    seeds: tuple[str, ...] = ()
    behind: tuple["Step", ...] = ()
    tracked: frozenset[str] = frozenset()
    """The sources that the page tracked."""
    order: int = 0
    exact: bool = True
    """Whether None and zeros are different answers."""

    def within(self) -> list["Step"]:
        """The steps that a call differentiates, directly or through other calls."""
        return list(dict.fromkeys(x for step in self.behind for x in (*step.within(), step)))


def forms_of(steps: Iterable[Step]) -> list[Form]:
    return [FORMS[one.form] for step in steps for one in s.expressions(step.statement)]


def ancestry(
    makers: dict[str, Step], targets: Iterable[str], recording: TapeRecording
) -> list[Step]:
    """Every step whose value reaches the targets, recorded or not, in order."""
    wanted = set(targets)
    found = []
    for name, step in reversed(makers.items()):
        if name in wanted:
            found.append(step)
            is_opaque = isinstance(step.statement, s.Call) and recording not in step.live
            wanted.update(step.seeds if is_opaque else step.reads)
    return found[::-1]


def saw_every_use(
    recording: TapeRecording, steps: Sequence[Step], tensor: str, *, is_variable: bool
) -> bool:
    """Whether the page recorded each of the steps that reads a tensor that moves with a source.

    A read of a variable that it missed is simply a constant.
    """
    moving = set() if is_variable else {tensor}
    reopened = {inner for step in steps if recording in step.live for inner in step.within()}
    for step in steps:
        seen = step.seen.get(recording, frozenset())
        # A call that the page missed is a constant too, unless it hands back its own seed, or
        # a call that the page saw differentiates it, and so reads its intermediates.
        is_missed = isinstance(step.statement, s.Call) and recording not in step.live
        is_opaque = is_missed and step not in reopened
        if not moving.intersection(step.seeds if is_opaque else step.reads) <= seen:
            return False
        if (out := s.defined(step.statement)) and (tensor in seen or moving & seen):
            moving.add(out)
    return True
