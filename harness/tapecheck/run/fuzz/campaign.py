"""`tapecheck fuzz`: hand out shards until time or examples are spent, and keep the finds."""

import dataclasses
import hashlib
import math
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from msgspec.structs import replace

from tapecheck.ops.table import OPS
from tapecheck.program.tape import FEATURES
from tapecheck.results import Finding, Results
from tapecheck.run.accounts import Account, Occasion, results_of
from tapecheck.run.fuzz.journal import Journal
from tapecheck.run.fuzz.plan import Assignment, Plan
from tapecheck.run.fuzz.shard import Harvest, Replay, Shard
from tapecheck.run.fuzz.timetable import Timetable
from tapecheck.run.fuzz.workers import Pool, Worker
from tapecheck.run.output import write_all, write_results
from tapecheck.run.settings import Terms
from tapecheck.search.probes import survey_visits

Only = Literal["tapes", "probes"]

_SECONDS_BETWEEN_REPORTS = 60.0
_SECONDS_WITHOUT_WORKERS = 60.0
_TICK = 0.25
_TWIN_WEIGHT = 1 / 3
"""The time that a compiled mode gets beside its eager subject, whose derivative rules it shares."""
_MOST_SETBACKS = 10
"""Shards in a row that may be lost or broken before the run gives up."""


@dataclass(frozen=True)
class Extent:
    """A run ends at whichever comes first. `examples` are programs for each subject."""

    seconds: float = math.inf
    examples: int | None = None
    only: Only | None = None


class Watcher(Protocol):
    @property
    def is_interrupted(self) -> bool: ...

    def begin(self, line: str) -> None: ...

    def tick(self, accounts: list[Account], seconds: float) -> None: ...

    def found(self, finding: Finding) -> None: ...

    def say(self, line: str) -> None: ...


@dataclass
class _Lane:
    """One subject's stream of shards."""

    account: Account
    plan: Plan
    earlier: dict[str, Finding]
    weight: float
    shards: int = 0


@dataclass(frozen=True)
class _Flight:
    worker: Worker
    lane: _Lane
    assignment: Assignment


class Campaign:
    def __init__(
        self,
        terms: Terms,
        extent: Extent,
        occasion: Occasion,
        journal: Journal,
        watcher: Watcher,
        out: Path,
    ) -> None:
        self._terms, self._extent, self._occasion = terms, extent, occasion
        self._journal, self._watcher, self._out = journal, watcher, out
        self._timetable = Timetable(occasion, extent.seconds)
        self._lanes = [self._lane(Account(subject)) for subject in terms.subjects]
        self._flights: dict[Future[Harvest], _Flight] = {}
        self._problems: list[str] = []
        self._setbacks = 0
        self._last_report = self._last_worker = time.monotonic()

    def _lane(self, account: Account) -> _Lane:
        subject, scope, only = account.subject, self._terms.scope, self._extent.only
        name = subject.name
        ops = () if only == "tapes" else scope.ops or OPS
        if only != "probes":
            account.tally.features.update(dict.fromkeys(FEATURES, 0))
        eager = dataclasses.replace(subject, mode="eager")
        is_twin = eager != subject and eager in self._terms.subjects
        plan = Plan(
            surveys={op: survey_visits(op, subject, scope) for op in ops},
            visits=self._journal.visits(name),
            replays=self._journal.witnesses(name),
            draws_tapes=only != "probes",
            compiles=subject.dialect == "jax" or subject.mode != "eager",
            shares_ops=is_twin and subject.mode != "xla",  # XLA has kernels of its own.
            examples=self._extent.examples,
            seed=self._seed(name, "ops"),
        )
        return _Lane(account, plan, self._journal.findings(name), _TWIN_WEIGHT if is_twin else 1)

    def run(self, pool: Pool) -> Results:
        self._journal.save()  # From here on, this run's seeds are taken.
        try:
            while not self._must_stop() and self._dispatch(pool):
                for future in wait(self._flights, _TICK, FIRST_COMPLETED).done:
                    self._land(future, pool)
                self._watcher.tick([lane.account for lane in self._lanes], self._occasion.seconds)
                if time.monotonic() - self._last_report > _SECONDS_BETWEEN_REPORTS:
                    self._report()
        finally:
            pool.close()
        return self._report()

    def _must_stop(self) -> bool:
        return (
            self._watcher.is_interrupted
            or self._timetable.is_over
            or self._setbacks >= _MOST_SETBACKS
            or any(lane.account.not_run for lane in self._lanes)
        )

    def _dispatch(self, pool: Pool) -> bool:
        """Give each idle worker a shard, and say whether the run goes on."""
        if not self._timetable.is_drawing:
            return bool(self._flights)
        if not (workers := pool.workers()):
            return self._await_workers()
        self._last_worker = time.monotonic()
        busy = {flight.worker for flight in self._flights.values()}
        for worker in workers:
            if worker not in busy:
                self._launch(worker)
        return bool(self._flights)

    def _await_workers(self) -> bool:
        if time.monotonic() - self._last_worker > _SECONDS_WITHOUT_WORKERS:
            self._problems.append("the run ended early: no worker is left")
            return False
        time.sleep(_TICK)
        return True

    def _launch(self, worker: Worker) -> None:
        seconds = self._timetable.shard_seconds(len(self._lanes))
        for lane in sorted(self._lanes, key=lambda lane: lane.plan.effort / lane.weight):
            subject = lane.account.subject
            if worker.can_run(subject) and (assignment := lane.plan.next(seconds)):
                lane.shards += 1
                shard = Shard(
                    subject=subject,
                    limits=self._terms.limits,
                    task=assignment.task,
                    scope=self._terms.scope,
                    seed=self._seed(subject.name, lane.shards),
                    budget=self._timetable.budget(seconds, assignment.programs),
                    seen=self._seen(lane, assignment),
                )
                self._flights[worker.submit(shard)] = _Flight(worker, lane, assignment)
                return

    def _seed(self, *stream: object) -> int:
        key = repr((self._occasion.seed, self._journal.run, *stream))
        return int.from_bytes(hashlib.sha256(key.encode()).digest()[:8])

    def _seen(self, lane: _Lane, assignment: Assignment) -> frozenset[str]:
        """An earlier run's causes are not shrunk again while they wait to be replayed."""
        waiting = () if isinstance(assignment.task, Replay) else lane.plan.replays_waiting
        return frozenset({*lane.account.findings, *waiting})

    def _land(self, future: Future[Harvest], pool: Pool) -> None:
        flight = self._flights.pop(future)
        account = flight.lane.account
        if future.cancelled() or future.exception():
            flight.lane.plan.settle(flight.assignment, None)
            pool.lose(flight.worker)
            why = "cancelled" if future.cancelled() else repr(future.exception())
            self._setback(f"a shard of {account.subject.name} was lost with its worker: {why}")
            return
        harvest = future.result()
        flight.lane.plan.settle(flight.assignment, harvest)
        account.about, account.not_run = harvest.about or account.about, harvest.not_run
        if harvest.not_run and flight.worker.is_remote:
            account.not_run = f"on a Dask worker, {harvest.not_run}"
        account.tally.add(harvest.tally)
        self._keep(flight.lane, harvest)
        if harvest.error:
            last_line = harvest.error.strip().rpartition("\n")[2]
            self._problems.append(f"tapecheck itself failed on {account.subject.name}: {last_line}")
            self._setback(harvest.error)
        else:
            self._setbacks = 0
        if isinstance(flight.assignment.task, Replay):
            for cause in harvest.finished.keys() - account.findings.keys():
                self._watcher.say(f"no longer fails: {flight.lane.earlier[cause].script}")

    def _setback(self, line: str) -> None:
        self._watcher.say(line)
        self._setbacks += 1
        if self._setbacks == _MOST_SETBACKS:
            self._problems.append(f"the run ended early: {_MOST_SETBACKS} shards in a row failed")

    def _keep(self, lane: _Lane, harvest: Harvest) -> None:
        """A finding is on disk before it is shown."""
        account = lane.account
        news = [finding for finding in harvest.findings if finding.cause not in account.findings]
        if not news or harvest.about is None:
            return
        gate = self._terms.gate(account.subject, harvest.about)
        for finding in news:
            timed = replace(finding, found_after=round(self._occasion.seconds, 1))
            account.findings[finding.cause] = gate.fuzzed(timed)
            self._journal.add(account.findings[finding.cause])
        self._journal.save()
        write_results(self._results(), self._out)
        for finding in news:
            self._watcher.found(account.findings[finding.cause])

    def _results(self) -> Results:
        results = results_of([lane.account for lane in self._lanes], self._occasion, self._problems)
        results.run.stopped = self._watcher.is_interrupted
        for lane in self._lanes:  # What has not been replayed yet still stands.
            unreplayed = lane.plan.replays_waiting - lane.account.findings.keys()
            results.findings += [lane.earlier[cause] for cause in sorted(unreplayed)]
        return results

    def _report(self) -> Results:
        results = self._results()
        self._journal.save()
        write_all(results, self._out)
        self._last_report = time.monotonic()
        return results
