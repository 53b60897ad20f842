"""What one subject should be asked next: it is whatever has been seen least."""

import math
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import assert_never

from tapecheck.ops.table import OPS
from tapecheck.run.corpus import Witness
from tapecheck.run.fuzz.shard import Explore, Networks, Replay, ShardResult, Spent, Task, Visits

# A fault of the tape shows soon or not at all, while each of the ops has its own worst points.
# So tape programs get half of a subject's first minute, then a small share for as long as some op
# has special points left, and then half again.
_EVEN_SECONDS = 60.0
_TAPES_TO_PROBES_DURING_SURVEYS = 0.1

# A network takes as long as a hundred other programs, so few of those that are counted are one.
_NETWORKS_TO_THE_REST, _NETWORKS_TO_THE_REST_IF_COUNTED = 0.2, 0.01
_NETWORKS_A_SHARD = 10

_HEAD_START = 1.0
"""Seconds for which elementwise ops, the cheapest to compile, go before the others."""
_PROGRAMS_A_STRETCH = 500
_OPS_A_SHARD = 40
_REPLAYS_A_SHARD = 50
# An op is given up after this many visits in a row that ran nothing: soon if the subject lacks it,
# and otherwise only once it is plain that the subject has none of what was asked for.
_BARREN_VISITS, _BARREN_VISITS_IF_LACKING = 200, 3


@dataclass(frozen=True)
class Assignment:
    task: Task
    programs: int | None
    estimate: float
    """What it was charged in advance, so that parallel shards are not all of one kind."""


@dataclass(kw_only=True, eq=False)
class Plan:
    surveys: Mapping[str, int]
    """The ops to probe, each with the visits that its special points take."""
    visits: Counter[str]
    replays: dict[str, Witness]
    """Those that are still waiting, by cause."""
    draws_tapes: bool
    draws_networks: bool = False
    compiles: bool
    shares_ops: bool
    """With another subject of the run. If so, its surveys are in no hurry."""
    examples: int | None
    """If they are counted, effort is in programs, so that a seed repeats its run."""
    seed: int

    def __post_init__(self) -> None:
        self._ops = sorted(self.surveys)
        random.Random(self.seed).shuffle(self._ops)  # Or short runs would all see the same few.
        self._programs_left = self.examples or 0
        self.effort = 0.0
        self._owed_to_tapes = self._owed_to_networks = 0.0
        self._tape_programs = 0
        self._pairs: frozenset[str] = frozenset()
        self._op_effort = {
            op: _HEAD_START if self.compiles and not OPS[op].elementwise else 0 for op in self._ops
        }
        self._barren: Counter[str] = Counter()
        self._busy: set[str] = set()

    @property
    def is_dry(self) -> bool:
        """Whether the subject has nothing left that could be drawn."""
        return not (self._ops or self.draws_tapes or self.draws_networks or self.replays)

    def next(self, seconds: float) -> Assignment | None:
        """None if there is nothing to hand out until some shard comes back."""
        if waiting := [item for item in self.replays.items() if item[0] not in self._busy]:
            replay = Replay(tuple(waiting[:_REPLAYS_A_SHARD]))
            self._busy.update(cause for cause, _ in replay.witnesses)
            return Assignment(replay, None, 0.0)
        programs = None
        if self.examples is not None:
            programs = min(self._programs_left, max(10, min(500, math.ceil(self.examples / 8))))
            if programs <= 0:
                return None
        few = programs and min(programs, _NETWORKS_A_SHARD)
        is_owed = self._owed_to_networks >= (few or seconds) or not (self._ops or self.draws_tapes)
        task: Task | None
        if self.draws_networks and is_owed:
            task, programs = Networks(), few
        elif (task := self._choose()) is None:
            return None
        assignment = Assignment(task, programs, programs or seconds)
        self._programs_left -= programs or 0
        self._charge(task, assignment.estimate)
        return assignment

    def _choose(self) -> Explore | Visits | None:
        free = [op for op in self._ops if op not in self._busy]
        if self.draws_tapes and (not free or self._owed_to_tapes >= 0):
            return Explore(self._tape_programs // _PROGRAMS_A_STRETCH, self._pairs)
        # Half at most, so that another worker finds some when there are few.
        least_seen = sorted(free, key=self._familiarity)
        chosen = least_seen[: min(_OPS_A_SHARD, math.ceil(len(self._ops) / 2))]
        self._busy.update(chosen)
        return Visits(tuple((op, self.visits[op]) for op in chosen)) if chosen else None

    def _familiarity(self, op: str) -> tuple[bool, bool, float, int]:
        """No op gets a second visit before all have had one, nor a random visit while another has
        special points left.

        Ops share the effort, not the visits, or a few costly ones would take it all.
        """
        visits = self.visits[op]
        return visits > 0, visits >= self.surveys[op], self._op_effort[op], visits

    def settle(self, assignment: Assignment, result: ShardResult | None) -> None:
        """Take a shard back. Its result is None if it was lost."""
        done = result or ShardResult()
        is_dry = bool(result) and not (done.ran_out or done.error or done.tally.programs)
        match assignment.task:
            case Replay(witnesses):
                self._busy.difference_update(cause for cause, _ in witnesses)
                for cause, _ in witnesses:
                    if cause in done.finished or done.error:
                        del self.replays[cause]
                return
            case Visits(ops):
                self._busy.difference_update(op for op, _ in ops)
                self._count_visits(done.finished)
                if done.error:  # Move on from the visit that broke, or it would break again.
                    self.visits.update([op for op, _ in ops if op not in done.finished][:1])
            case Explore():
                self._tape_programs += done.tally.programs
                self._pairs = self._pairs.union(done.tally.pairs)
                self.draws_tapes &= not is_dry
            case Networks():
                self.draws_networks &= not is_dry
            case _:
                assert_never(assignment.task)
        spent = done.seconds if assignment.programs is None else done.tally.programs
        self._charge(assignment.task, spent - assignment.estimate)
        self._programs_left += (assignment.programs or 0) - done.tally.programs

    def _count_visits(self, finished: dict[str, Spent]) -> None:
        for op, spent in finished.items():
            self.visits[op] += 1
            self._op_effort[op] += spent.seconds if self.examples is None else spent.programs
            self._barren[op] = 0 if spent.programs else self._barren[op] + 1
            most = _BARREN_VISITS_IF_LACKING if spent.is_lacking else _BARREN_VISITS
            if self._barren[op] >= most:
                self._ops.remove(op)

    def _charge(self, task: Task, effort: float) -> None:
        self.effort += effort
        if isinstance(task, Networks):
            self._owed_to_networks -= effort
            return
        share = _NETWORKS_TO_THE_REST if self.examples is None else _NETWORKS_TO_THE_REST_IF_COUNTED
        self._owed_to_networks += effort * share
        self._owed_to_tapes += effort * (-1 if isinstance(task, Explore) else self._tapes_to_probes)

    @property
    def _tapes_to_probes(self) -> float:
        is_surveying = any(self.visits[op] < self.surveys[op] for op in self._ops)
        is_hurried = self.examples is None and not self.shares_ops
        if is_hurried and is_surveying and self.effort > _EVEN_SECONDS:
            return _TAPES_TO_PROBES_DURING_SURVEYS
        return 1.0
