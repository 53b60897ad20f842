"""What a search may spend, and the tally of what it has seen."""

import time
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Set
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import msgspec

from tapecheck.core.results import JUDGED, Status
from tapecheck.core.verdict import Failure, Verdict


@dataclass(frozen=True)
class Scope:
    """What the user asked for, by full op name and by dtype. Empty means everything."""

    ops: frozenset[str] = frozenset()
    dtypes: frozenset[str] = frozenset()
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """Ops, each with a shape that a step of the user's gives it."""


class Cell(NamedTuple):
    """Checks that are counted together. `cause` is set for failures only."""

    op: str | None
    dtype: str | None
    order: int | None
    status: Status
    cause: str | None


def pairs_of(features: Set[str]) -> Iterator[str]:
    return map("+".join, combinations(sorted(features), 2))


@dataclass
class Tally:
    programs: int = 0
    ops_run: int = 0
    checks: Counter[Cell] = field(default_factory=Counter)
    features: Counter[str] = field(default_factory=Counter)
    pairs: Counter[str] = field(default_factory=Counter)
    ops: set[str] = field(default_factory=set)
    """Those of the checks that were judged."""

    def count(self, verdict: Verdict) -> None:
        cause = verdict.failure.cause if verdict.failure else None
        self.checks[Cell(verdict.op, verdict.dtype, verdict.order, verdict.status, cause)] += 1
        if verdict.status != "unsupported":
            self.ops_run += verdict.ops_run

    def add(self, other: "Tally") -> None:
        self.programs += other.programs
        self.ops_run += other.ops_run
        self.checks.update(other.checks)
        self.features.update(other.features)
        self.pairs.update(other.pairs)
        self.ops |= other.ops


class SearchBudget:
    """A search records every program here, and stops drawing once it is `spent`."""

    def __init__(
        self, *, seconds: float, grace: float, programs: int | None = None, seen: Iterable[str] = ()
    ) -> None:
        """Drawing may take `seconds`, and shrinking `grace` more. `seen` causes are not news."""
        self.tally = Tally()
        self.found: list[tuple[msgspec.Struct | None, Failure]] = []
        self._drawing_ends = time.monotonic() + seconds
        self._shrinking_ends = self._drawing_ends + grace
        self._most_programs = programs
        self.causes = set(seen)
        self._programs: set[int] = set()
        self._unshrunk: dict[str, Failure] = {}

    @property
    def spent(self) -> bool:
        """Whether to begin nothing new."""
        return self.overdrawn or time.monotonic() >= self._drawing_ends

    @property
    def overdrawn(self) -> bool:
        """Whether to leave even what was begun."""
        enough = self._most_programs is not None and self.tally.programs >= self._most_programs
        return enough or not self.seconds_left

    @property
    def seconds_left(self) -> float:
        """Until the search must have returned, with what it has shrunk so far."""
        return max(0.0, self._shrinking_ends - time.monotonic())

    def record(
        self,
        program: Hashable,
        verdicts: Iterable[Verdict],
        features: Set[str] = frozenset(),
        ops: Iterable[str] = (),
    ) -> None:
        """Count the runs of one drawn program. Runs made while shrinking are not recorded."""
        judged = False
        for verdict in verdicts:
            self.tally.count(verdict)
            if verdict.failure:
                self._unshrunk.setdefault(verdict.failure.cause, verdict.failure)
            if verdict.status in JUDGED:
                self.tally.ops.update([verdict.op] if verdict.op else ops)
            judged |= verdict.status != "unsupported"
        if judged and hash(program) not in self._programs:
            self._programs.add(hash(program))
            self.tally.programs += 1
            self.tally.features.update(features)
            self.tally.pairs.update(pairs_of(features))

    def is_news(self, cause: str) -> bool:
        return cause not in self.causes

    def report(self, witness: msgspec.Struct | None, failure: Failure) -> None:
        """Keep a shrunk failure, with the check that shows it, unless its cause is no news."""
        if self.is_news(failure.cause):
            self.causes.add(failure.cause)
            self.found.append((witness, failure))

    def report_unshrunk(self) -> None:
        """Keep the failures that were recorded, when the time ended before they were reported."""
        for failure in self._unshrunk.values():
            self.report(None, failure)
