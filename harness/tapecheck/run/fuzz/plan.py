"""Which kind of check one subject gets next, so that each kind has its share of the time."""

import math
from dataclasses import dataclass
from typing import assert_never

from tapecheck.run.corpus import Witness
from tapecheck.run.fuzz.agenda import Agenda
from tapecheck.run.fuzz.shard import Explore, Networks, Replay, ShardResult, Spent, Task, Visits

# A fault of the tape shows soon or not at all, while each of the ops has its own worst points.
# So tape programs get half of a subject's first seconds, and half again once its surveys are done.
# In between they get a small share, and earn some seconds by each cause that they find.
_EVEN_SECONDS, _SECONDS_FOR_A_CAUSE = 30.0, 10.0
_TAPES_TO_PROBES_DURING_SURVEYS = 0.04
_TAPES_TO_PROBES_IF_OPS_ARE_SHARED = 5.0

# Networks get half of this share until they have found a cause or the surveys are done.
# A network takes as long as a hundred other programs, so few of those that are counted are one.
_NETWORKS_TO_THE_REST, _NETWORKS_TO_THE_REST_IF_COUNTED = 0.125, 0.01
_NETWORKS_A_SHARD = 10

_PROGRAMS_A_STRETCH = 500
_OPS_A_SHARD = 80
_REPLAYS_A_SHARD = 50


@dataclass(frozen=True)
class Assignment:
    task: Task
    programs: int | None
    estimate: float
    """What it was charged in advance, so that parallel shards are not all of one kind."""


@dataclass(kw_only=True, eq=False)
class Plan:
    agenda: Agenda
    replays: dict[str, Witness]
    """Those that are still waiting, by cause."""
    draws_tapes: bool
    draws_networks: bool = False
    follows_eager: bool = False
    """Whether the run has its eager mode too, many of whose networks are compiled."""
    shares_ops: bool
    """With another subject of the run. If so, it has more to tell of tapes than of ops."""
    examples: int | None
    """If they are counted, effort is in programs, so that a seed repeats its run."""

    def __post_init__(self) -> None:
        self._programs_left = self.examples or 0
        self.effort = 0.0
        self._owed_to_tapes = self._owed_to_networks = 0.0
        self._tape_programs = 0
        self._have_networks_failed = False
        self._pairs: frozenset[str] = frozenset()
        self._busy: set[str] = set()

    @property
    def is_dry(self) -> bool:
        """Whether the subject has nothing left that could be drawn."""
        return not (self.agenda.ops or self.draws_tapes or self.draws_networks or self.replays)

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
        has_others = self.agenda.ops or self.draws_tapes
        is_owed = self._owed_to_networks >= (few or seconds) or not has_others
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
        ops = self.agenda.ops
        if self.draws_tapes and (self._busy.issuperset(ops) or self._owed_to_tapes >= 0):
            return Explore(self._tape_programs // _PROGRAMS_A_STRETCH, self._pairs)
        # Half at most, so that another worker finds some when there are few.
        chosen = self.agenda.best(min(_OPS_A_SHARD, math.ceil(len(ops) / 2)), self._busy)
        self._busy.update(op for op, _ in chosen)
        return Visits(tuple(chosen)) if chosen else None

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
                # Move on from a visit that broke too, or it would break again.
                for op, number in ops[: len(done.finished) + bool(done.error)]:
                    spent = done.finished.get(op, Spent(0, 0))
                    self.agenda.count(op, number, spent, is_timed=self.examples is None)
            case Explore():
                self._tape_programs += done.tally.programs
                if self.examples is None:
                    self._owed_to_tapes += _SECONDS_FOR_A_CAUSE * len(done.findings)
                self._pairs = self._pairs.union(done.tally.pairs)
                self.draws_tapes &= not is_dry
            case Networks():
                self._have_networks_failed |= bool(done.findings)
                self.draws_networks &= not is_dry
            case _:
                assert_never(assignment.task)
        effort = done.seconds if assignment.programs is None else done.tally.programs
        self._charge(assignment.task, effort - assignment.estimate)
        self._programs_left += (assignment.programs or 0) - done.tally.programs

    def _charge(self, task: Task, effort: float) -> None:
        self.effort += effort
        if isinstance(task, Networks):
            self._owed_to_networks -= effort
            return
        self._owed_to_networks += effort * self._networks_to_the_rest
        self._owed_to_tapes += effort * (-1 if isinstance(task, Explore) else self._tapes_to_probes)

    @property
    def _networks_to_the_rest(self) -> float:
        if self.examples is not None:
            return _NETWORKS_TO_THE_REST_IF_COUNTED
        has_yielded = self._have_networks_failed or not self.agenda.is_surveying
        return _NETWORKS_TO_THE_REST / (1 if has_yielded and not self.follows_eager else 2)

    @property
    def _tapes_to_probes(self) -> float:
        if self.examples is not None:
            return 1.0
        if self.shares_ops:
            return _TAPES_TO_PROBES_IF_OPS_ARE_SHARED
        if self.effort > _EVEN_SECONDS and self.agenda.is_surveying:
            return _TAPES_TO_PROBES_DURING_SURVEYS
        return 1.0
