"""`tapecheck fuzz`: hand out shards until time or examples are spent, and keep the finds."""

import dataclasses
import hashlib
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from tapecheck.core.privacy import scrub
from tapecheck.core.results import Finding, Results
from tapecheck.networks.search import has_networks
from tapecheck.ops.table import sampled
from tapecheck.probes.printer import applies
from tapecheck.probes.search import survey_visits
from tapecheck.run.fuzz.agenda import Agenda
from tapecheck.run.fuzz.cluster import DaskPool
from tapecheck.run.fuzz.journal import Journal, journal_of
from tapecheck.run.fuzz.plan import Assignment, Plan
from tapecheck.run.fuzz.shard import Replay, Shard, ShardResult
from tapecheck.run.fuzz.shares import follows_eager, is_twin, weight
from tapecheck.run.fuzz.timetable import Timetable
from tapecheck.run.fuzz.workers import LocalPool, Worker
from tapecheck.run.output import write_all, write_results
from tapecheck.run.settings import RunConfig, Settings
from tapecheck.run.suite import shipped_checks
from tapecheck.run.totals import RunInfo, SubjectTotals, results_of
from tapecheck.subject.environments import make_ready
from tapecheck.tapes.program.features import FEATURES
from tapecheck.tapes.runs import TapePrinter

Pool = LocalPool | DaskPool

_SECONDS_BETWEEN_REPORTS = 60.0
_SECONDS_WITHOUT_WORKERS = 60.0
_TICK = 0.25
_MOST_SETBACKS = 25
"""Shards in a row that may be lost, or break before they do anything, until the run gives up."""


class Watcher(Protocol):
    @property
    def is_interrupted(self) -> bool: ...

    def begin(self, line: str) -> None: ...

    def tick(self, all_totals: list[SubjectTotals], seconds: float) -> None: ...

    def found(self, finding: Finding) -> None: ...

    def say(self, line: str) -> None: ...


@dataclass
class _Lane:
    """One subject's stream of shards."""

    totals: SubjectTotals
    plan: Plan
    earlier: dict[str, Finding]
    shards: int = 0


@dataclass(frozen=True)
class _Flight:
    worker: Worker
    lane: _Lane
    assignment: Assignment


class Campaign:
    def __init__(
        self, config: RunConfig, info: RunInfo, journal: Journal, watcher: Watcher, out: Path
    ) -> None:
        self._config, self._info = config, info
        self._journal, self._watcher, self._out = journal, watcher, out
        self._timetable = Timetable(info, config.settings.seconds)
        self._lanes = [self._lane(SubjectTotals(subject)) for subject in config.subjects]
        self._flights: dict[Future[ShardResult], _Flight] = {}
        self._problems: list[str] = []
        self._setbacks = 0
        self._last_report = self._last_worker = time.monotonic()

    def _lane(self, totals: SubjectTotals) -> _Lane:
        subject, scope, only = totals.subject, self._config.drawn, self._config.settings.only
        name = subject.name
        seconds = 0 if self._config.settings.examples else self._config.settings.seconds
        usual = sampled(lambda op: applies(op, subject), seconds, self._seed(name, "minor ops"))
        ops = () if only in ("tapes", "networks") else scope.ops or usual
        draws_tapes = only in (None, "tapes") and subject.framework.part(TapePrinter) is not None
        if draws_tapes:
            totals.tally.features.update(dict.fromkeys(FEATURES, 0))
        surveys = {op: visits for op in ops if (visits := survey_visits(op, subject, scope))}
        plan = Plan(
            agenda=Agenda(surveys, self._journal.visits(name), self._seed(name, "ops")),
            replays=self._journal.witnesses(name),
            draws_tapes=draws_tapes,
            draws_networks=only in (None, "networks") and has_networks(subject, scope),
            follows_eager=follows_eager(subject, self._config.subjects),
            shares_ops=is_twin(subject, self._config.subjects),
            examples=self._config.settings.examples,
        )
        return _Lane(totals, plan, self._journal.findings(name))

    def _progress(self, lane: _Lane) -> float:
        """The effort that it has had, beside its share."""
        return lane.plan.effort / weight(lane.totals, [other.totals for other in self._lanes])

    def run(self, pool: Pool) -> Results:
        self._journal.save()  # From here on, this run's seeds are taken.
        try:
            while not self._must_stop() and self._dispatch(pool):
                for future in wait(self._flights, _TICK, FIRST_COMPLETED).done:
                    self._land(future, pool)
                self._watcher.tick([lane.totals for lane in self._lanes], self._info.seconds)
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
            or any(lane.totals.not_run for lane in self._lanes)
        )

    def _dispatch(self, pool: Pool) -> bool:
        """Give each idle worker a shard, and say whether the run goes on."""
        if not self._timetable.is_drawing:
            return bool(self._flights)
        workers = pool.workers()
        for subject in (lane.totals.subject for lane in self._lanes):
            if not any(worker.can_run(subject) for worker in workers):
                return self._await_workers(f" that can run {subject.name}" if workers else "")
        self._last_worker = time.monotonic()
        busy = {flight.worker for flight in self._flights.values()}
        for worker in workers:
            if worker not in busy:
                self._launch(worker)
        return bool(self._flights)

    def _await_workers(self, which: str) -> bool:
        if time.monotonic() - self._last_worker > _SECONDS_WITHOUT_WORKERS:
            self._problems.append(f"the run ended early: no worker is left{which}")
            return False
        time.sleep(_TICK)
        return True

    def _launch(self, worker: Worker) -> None:
        seconds = self._timetable.shard_seconds(len(self._lanes))
        for lane in sorted(self._lanes, key=self._progress):
            subject = lane.totals.subject
            if worker.can_run(subject) and (assignment := lane.plan.next(seconds)):
                lane.shards += 1
                shard = Shard(
                    subject=subject.text,
                    limits=self._config.settings.limits,
                    task=assignment.task,
                    scope=self._config.drawn,
                    seed=self._seed(subject.name, lane.shards),
                    deadlines=self._timetable.deadlines(seconds, assignment.programs),
                    seen=self._seen(lane, assignment),
                    policy=self._config.policy,
                )
                self._flights[worker.submit(shard)] = _Flight(worker, lane, assignment)
                return

    def _seed(self, *stream: object) -> int:
        key = repr((self._info.seed, self._journal.run, *stream))
        return int.from_bytes(hashlib.sha256(key.encode()).digest()[:8])

    def _seen(self, lane: _Lane, assignment: Assignment) -> frozenset[str]:
        """An earlier run's causes are not shrunk again while they wait to be replayed."""
        waiting = () if isinstance(assignment.task, Replay) else lane.plan.replays
        return frozenset({*lane.totals.findings, *waiting})

    def _land(self, future: Future[ShardResult], pool: Pool) -> None:
        flight = self._flights.pop(future)
        totals = flight.lane.totals
        if future.cancelled() or future.exception():
            flight.lane.plan.settle(flight.assignment, None)
            pool.lose(flight.worker)
            why = "cancelled" if future.cancelled() else repr(future.exception())
            self._watcher.say(f"a shard of {totals.subject.name} was lost with its worker: {why}")
            self._setback()
            return
        result = future.result()
        flight.lane.plan.settle(flight.assignment, result)
        totals.about, totals.not_run = result.about or totals.about, result.not_run
        if result.not_run and flight.worker.is_remote:
            totals.not_run = f"on a Dask worker, {result.not_run}"
        totals.tally.add(result.tally)
        totals.lost |= result.lost
        self._keep(flight.lane, result)
        if result.error:
            last_line = result.error.strip().rpartition("\n")[2]
            if not totals.slips[slip := scrub(last_line)]:
                self._watcher.say(result.error)
            totals.slips[slip] += 1
        if result.tally.programs or result.finished or not result.error:
            self._setbacks = 0
        else:
            self._setback()
        if isinstance(flight.assignment.task, Replay):
            for cause in result.finished.keys() - totals.findings.keys():
                self._watcher.say(f"no longer fails: {flight.lane.earlier[cause].script}")

    def _setback(self) -> None:
        self._setbacks += 1
        if self._setbacks == _MOST_SETBACKS:
            self._problems.append(f"the run ended early: {_MOST_SETBACKS} shards in a row failed")

    def _keep(self, lane: _Lane, result: ShardResult) -> None:
        """A finding is on disk before it is shown."""
        found, now = lane.totals.findings, round(self._info.seconds, 1)
        news = [replace(one, found_after=now) for one in result.findings if one.cause not in found]
        if not news:
            return
        for finding in news:
            found[finding.cause] = finding
            self._journal.add(finding)
        self._journal.save()
        write_results(self._results(), self._out)
        for finding in news:
            self._watcher.found(found[finding.cause])

    def _results(self) -> Results:
        results = results_of(
            [lane.totals for lane in self._lanes], self._config, self._info, self._problems
        )
        results.run.stopped = self._watcher.is_interrupted
        for lane in self._lanes:  # What has not been replayed yet still stands.
            unreplayed = lane.plan.replays.keys() - lane.totals.findings.keys()
            results.findings += [lane.earlier[cause] for cause in sorted(unreplayed)]
            if lane.plan.is_dry:
                results.remarks.append(
                    f"The run ended early on {lane.totals.subject.name}: it supports none of the"
                    " ops, dtypes and programs that were left to draw."
                )
        return results

    def _report(self) -> Results:
        results = self._results()
        self._journal.save()
        write_all(results, self._out)
        self._last_report = time.monotonic()
        return results


def run_campaign(
    settings: Settings, info: RunInfo, watcher: Watcher, out: Path, *, workers: int | str
) -> Results:
    """`workers` is a number of local processes, or the address of a Dask scheduler.

    Everything that can be refused is refused before one starts.
    """
    config = RunConfig(settings)
    if settings.expect:  # It may also name the user's own cases, of which we know nothing here.
        checks = shipped_checks()
        families = tuple({f"{check.family}/" for check in checks})
        config.policy.own.require_cases([c.id for c in checks], lambda id: id.startswith(families))
    if isinstance(workers, int):
        before = time.monotonic()
        make_ready(config.subjects)
        # Installing a release is not fuzzing time.
        info = dataclasses.replace(info, began=info.began + time.monotonic() - before)
    with journal_of(out) as journal:
        campaign = Campaign(config, info, journal, watcher, out)
        pool = (
            LocalPool(workers) if isinstance(workers, int) else DaskPool(workers, config.subjects)
        )
        resumed = f", run {journal.run} in {out}" if journal.run > 1 else ""
        watcher.begin(f"Fuzzing with seed {info.seed}{resumed}.")
        return campaign.run(pool)
