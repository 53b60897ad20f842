"""A shard: a seed, a budget and what is already known. It runs anywhere, and returns plain data."""

import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple, TypeAlias, assert_never

from tapecheck.core.budget import Scope, SearchBudget, Tally
from tapecheck.core.causes import Cause
from tapecheck.core.errors import UsageError
from tapecheck.core.results import JUDGED, Finding
from tapecheck.core.verdict import MILD_KINDS, Failure
from tapecheck.frameworks import parse_subject
from tapecheck.networks.search import explore_networks
from tapecheck.probes import search as probes
from tapecheck.run.corpus import Witness, try_witness
from tapecheck.run.findings import finding_of, passing_errors
from tapecheck.run.gate import Gate
from tapecheck.run.policy import Policy
from tapecheck.run.suite import shipped_by_id
from tapecheck.subject.naming import Subject
from tapecheck.subject.reproducer import reproduces
from tapecheck.subject.supervisor import About, Host, Limits, OutOfTime
from tapecheck.tapes import search as tapes


@dataclass(frozen=True)
class Explore:
    """Draw tape programs. Those of one `stretch` share much of what JAX compiles."""

    stretch: int = 0
    pairs: frozenset[str] = frozenset()
    """The pairs of features that the subject has been tried on."""


@dataclass(frozen=True)
class Networks:
    """Draw networks."""


@dataclass(frozen=True)
class Visits:
    """Probe these ops in turn. Each comes with the number of its visit."""

    ops: tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Replay:
    """Try an earlier run's findings again. Each witness comes with its cause."""

    witnesses: tuple[tuple[str, Witness], ...]


Task: TypeAlias = Explore | Networks | Visits | Replay


@dataclass(frozen=True)
class Deadlines:
    """Seconds count from when the shard is taken up, since workers share no clock."""

    draw_for: float
    """Once the subject is up."""
    draw_until: float
    shrink_until: float
    stop_at: float
    programs: int | None


@dataclass(frozen=True)
class Shard:
    subject: str
    limits: Limits
    task: Task
    scope: Scope
    seed: int
    deadlines: Deadlines
    seen: frozenset[str]
    policy: Policy


class Spent(NamedTuple):
    seconds: float
    programs: int
    causes: int = 0
    """How many were new."""
    is_lacking: bool = False
    """Whether not even the plainest probe of the op could be judged."""


@dataclass
class ShardResult:
    about: About | None = None
    not_run: str | None = None
    error: str | None = None
    """A fault of ours, which must never pass for a finding."""
    seconds: float = 0.0
    ran_out: bool = False
    """Whether it stopped for its budget, and not for lack of anything to do."""
    tally: Tally = field(default_factory=Tally)
    findings: list[Finding] = field(default_factory=list)
    finished: dict[str, Spent] = field(default_factory=dict)
    """By op visited, or by cause replayed."""
    lost: dict[str, str] = field(default_factory=dict)
    """By op: what to say of one that was judged before, and is no longer."""


class _Hosts:
    """This process's hosts. They stay warm between shards, and close when shards stop coming."""

    _IDLE_SECONDS = 60

    def __init__(self) -> None:
        self._hosts: dict[tuple[Subject, Limits], Host] = {}
        self._closer: threading.Timer | None = None
        # One shard at a time, even in a worker with threads: the referee's precision is global.
        self._turn = threading.Lock()

    def run(self, shard: Shard) -> ShardResult:
        began = time.monotonic()
        with self._turn:
            if self._closer:
                self._closer.cancel()
            key = parse_subject(shard.subject), shard.limits
            try:
                if key not in self._hosts:
                    self._hosts[key] = Host(*key)
                self._make_room()
            except UsageError as error:
                return ShardResult(not_run=str(error))
            result = _work(shard, self._hosts[key], began)
            if result.error:
                self._hosts.pop(key).close()
            self._closer = threading.Timer(self._IDLE_SECONDS, self.close)
            self._closer.daemon = True
            self._closer.start()
            return result

    def _make_room(self) -> None:
        """Together they may grow only as much as one alone."""
        hosts = sorted(self._hosts.values(), key=lambda host: host.fullness)
        while sum(host.fullness for host in hosts) > 1:
            hosts.pop().restart()

    def close(self) -> None:
        with self._turn:
            while self._hosts:
                self._hosts.popitem()[1].close()


_HOSTS = _Hosts()
close_hosts = _HOSTS.close


def run_shard(shard: Shard) -> ShardResult:
    return _HOSTS.run(shard)


def _work(shard: Shard, host: Host, began: float) -> ShardResult:
    limits, ready = shard.deadlines, time.monotonic()
    drawing = max(0.0, min(limits.draw_for, began + limits.draw_until - ready))
    shrinking = max(0.0, began + limits.shrink_until - ready - drawing)
    budget = SearchBudget(
        seconds=drawing, grace=shrinking, programs=limits.programs, seen=shard.seen
    )
    work = _ShardWork(shard, host, budget)
    # Some of the time after shrinking is for the search to wind up, and the rest to confirm.
    with work.until(began + (2 * limits.shrink_until + limits.stop_at) / 3):
        try:
            work.search()
        except OutOfTime:
            budget.report_unshrunk()
    for witness, failure in budget.found:
        with work.until(began + limits.stop_at):
            work.confirm(witness, failure)
    work.result.findings += map(work.gate.fuzzed, passing_errors(host))
    work.result.ran_out = budget.spent
    work.result.seconds = time.monotonic() - ready
    return work.result


class _ShardWork:
    def __init__(self, shard: Shard, host: Host, budget: SearchBudget) -> None:
        self._shard, self._host, self._budget = shard, host, budget
        self.gate = Gate(shard.policy, host.subject, host.about)
        self.result = ShardResult(about=host.about, tally=budget.tally)

    @contextmanager
    def until(self, deadline: float) -> Iterator[None]:
        """A slip of ours costs this block alone."""
        self._host.deadline = deadline
        try:
            with suppress(OutOfTime):
                yield
        except Exception:
            self.result.error = traceback.format_exc()

    def search(self) -> None:
        shard, host, budget = self._shard, self._host, self._budget
        match shard.task:
            case Explore(stretch, pairs):
                tapes.explore(host, shard.seed, shard.scope, budget, stretch, pairs)
            case Visits(ops):
                for op, number in takewhile(lambda _: not budget.spent, ops):
                    with self._step(op):
                        probes.visit(host, op, number, shard.seed, shard.scope, budget)
                    if op not in budget.tally.ops and not self._judges_plainest(op):
                        spent = self.result.finished[op]
                        self.result.finished[op] = spent._replace(is_lacking=True)
            case Networks():
                explore_networks(host, shard.seed, shard.scope, budget)
            case Replay(witnesses):
                for cause, witness in takewhile(lambda _: not budget.spent, witnesses):
                    with self._step(cause):
                        verdict = try_witness(witness, host)
                        budget.record(witness, [verdict])
                    if verdict.failure:
                        budget.report(witness, verdict.failure)
            case _:
                assert_never(shard.task)

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        tally, found = self._budget.tally, self._budget.found
        began, programs, causes = time.monotonic(), tally.programs, len(found)
        yield
        seconds = time.monotonic() - began
        self.result.finished[name] = Spent(seconds, tally.programs - programs, len(found) - causes)

    def _judges_plainest(self, op: str) -> bool:
        """A visit may have drawn only what a subject never had. The op's plainest stored probe
        tells that from an op which it lacks, and the gate says whether it always did.

        Forward mode is all that some ops have.
        """
        ids = (f"probes/{op}/{name}".lower() for name in ("plain", "forward"))
        for check in filter(None, map(shipped_by_id().get, ids)):
            runs = self._host.runs
            verdict = check.attempt(self._host)
            if problem := self.gate.lost(check, verdict, was_run=self._host.runs > runs):
                self.result.lost[op] = f"{check.id}: {problem}"
            if verdict.status in JUDGED:
                return True
        return False

    def confirm(self, witness: object, failure: Failure) -> None:
        host = self._host
        if reproduces(failure, host, fresh=failure.kind not in MILD_KINDS):
            finding = finding_of(failure, host, witness)
            # Shrinking keeps to the scope, so it may name a dtype that the defect does not need.
            dtypes = self._shard.scope.dtypes
            is_narrow = bool(dtypes) and dtypes.isdisjoint({"float32", "float64"})
            alias = str(replace(Cause.parse(finding.cause), dtype="")) if is_narrow else ""
            gated = self.gate.fuzzed(finding, lambda check: check.attempt(host).failure, alias)
            self.result.findings.append(gated)
