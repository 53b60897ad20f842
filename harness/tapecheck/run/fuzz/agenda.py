"""Which probes one subject gets next: those that promise most news a second, by the run so far.

A visit tries one op in one aspect: a way, a dtype, and a kind of input and of call. Its odds are
those that the aspect has had in this run, above all among the ops of its family. So a finding draws
the search to its neighbours, and an aspect that has not been tried is as good as any of its way.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from typing import NamedTuple

from tapecheck.ops.table import OPS
from tapecheck.ops.usual import is_usual
from tapecheck.probes.search import AT_RANDOM, Visit
from tapecheck.run.fuzz.shard import Spent

# The news that is expected of a first visit before any is made.
_FIRST_ODDS = 0.1
# How much likelier an op is to have a defect once it has shown another.
_SUSPICION = 3
# Some clocks show a quick visit as no time at all.
_TICK = 0.01
# An op is given up after this many visits in a row that ran nothing: soon if the subject lacks it,
# and otherwise only once it is plain that the subject has none of what was asked for.
_BARREN_VISITS, _BARREN_VISITS_IF_LACKING = 200, 3


@dataclass
class _Record:
    """Of some visits that have been made."""

    promise: float = 0.0
    news: float = 0.0
    timed: int = 0
    log_slowness: float = 0.0

    def odds(self, guess: float) -> float:
        """The news of a first visit. The guess weighs as much as one piece of news."""
        return (self.news + 1) / (self.promise + 1 / guess)

    @property
    def slowness(self) -> float:
        """Beside the estimates. A geometric mean, lest one slow op put off a whole aspect."""
        return math.exp(self.log_slowness / (self.timed + 1))


class _Offer(NamedTuple):
    """The least comes first."""

    is_op_known: bool
    seconds_for_news: float
    place: int
    number: int


class Agenda:
    def __init__(
        self, surveys: Mapping[str, Sequence[Visit]], visits: Counter[str], seed: int
    ) -> None:
        """`visits` counts those of this run and of earlier ones, by op and aspect."""
        self._surveys, self._visits = surveys, visits
        self.ops = sorted(surveys)
        """Those that have not been given up."""
        random.Random(seed).shuffle(self.ops)  # Or short runs would all see the same few.
        self._records: defaultdict[object, _Record] = defaultdict(_Record)
        """Of all, by op, by way, by aspect, and by aspect within a family."""
        self._findings: Counter[str] = Counter()
        self._barren: Counter[str] = Counter()

    @property
    def is_surveying(self) -> bool:
        return any(next(self._due(op)) < len(self._surveys[op]) for op in self.ops)

    def best(self, count: int, busy: set[str]) -> list[tuple[str, int]]:
        """Ops, each with the number of its best visit. All get a first before any gets a second."""
        offers = (self._offer(place) for place, op in enumerate(self.ops) if op not in busy)
        return [(self.ops[offer.place], offer.number) for offer in nsmallest(count, offers)]

    def _offer(self, place: int) -> _Offer:
        op = self.ops[place]
        due = list(self._due(op))
        is_known = due[0] > 0
        costs = {n: self._seconds_for_news(op, n) for n in (due if is_known else due[:1])}
        number = min(costs, key=costs.__getitem__)
        return _Offer(is_known, costs[number], place, number)

    def _due(self, op: str) -> Iterator[int]:
        """The op's next visit in each aspect. When its survey is done, it is drawn at random."""
        passed: Counter[str] = Counter()
        is_done = True
        for number, visit in enumerate(self._surveys[op]):
            if passed[visit.aspect] == self._visits[f"{op} {visit.aspect}"]:
                is_done = False
                yield number
            passed[visit.aspect] += 1
        if is_done:
            yield len(self._surveys[op]) + self._visits[f"{op} {AT_RANDOM.aspect}"]

    def _visit(self, op: str, number: int) -> Visit:
        return self._surveys[op][number] if number < len(self._surveys[op]) else AT_RANDOM

    def _records_of(self, op: str, aspect: str) -> list[_Record]:
        """The op's own, and then those of ever nearer neighbours.

        The usual ops are visited first and are the best tested, so they speak only for each other.
        """
        way, kind = aspect.partition("/")[0], (aspect, is_usual(op))
        return [self._records[key] for key in (op, (), (way,), kind, (*kind, OPS[op].family))]

    def _promise(self, op: str, number: int) -> float:
        """A survey begins with what is most telling. Batches and repeats partly find the same."""
        visit = self._visit(op, number)
        return math.sqrt(visit.batches) / (1 + number) / (1 + self._visits[f"{op} {visit.aspect}"])

    def _seconds_for_news(self, op: str, number: int) -> float:
        visit = self._visit(op, number)
        of_op, of_all, of_way, of_aspect, of_family = self._records_of(op, visit.aspect)
        odds = of_family.odds(of_aspect.odds(of_way.odds(of_all.odds(_FIRST_ODDS))))
        odds *= self._promise(op, number) * (_SUSPICION if self._findings[op] else 1)
        return visit.seconds * of_op.slowness * of_aspect.slowness / (odds * visit.worth)

    def count(self, op: str, number: int, spent: Spent, *, is_timed: bool) -> None:
        """Learn from a visit. Unless the run `is_timed`, a seed must repeat it on any clock."""
        visit, promise = self._visit(op, number), self._promise(op, number)
        self._visits[f"{op} {visit.aspect}"] += 1
        # An op's later causes are most often other signs of its first defect.
        news = bool(spent.causes) / (1 + self._findings[op])
        self._findings[op] += bool(spent.causes)
        for record in self._records_of(op, visit.aspect):
            record.promise += promise
            record.news += news
            if is_timed and spent.programs and not spent.causes:  # Shrinking is no cost of looking.
                record.timed += 1
                record.log_slowness += math.log((spent.seconds + _TICK) / visit.seconds)
        self._barren[op] = 0 if spent.programs else self._barren[op] + 1
        if self._barren[op] >= (_BARREN_VISITS_IF_LACKING if spent.is_lacking else _BARREN_VISITS):
            self.ops.remove(op)
