"""A shard: a seed, a budget and what is already known. It runs anywhere, and returns plain data."""

import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias, assert_never

from tapecheck.core.budget import Scope, SearchBudget, Tally
from tapecheck.core.errors import UsageError
from tapecheck.core.results import Finding
from tapecheck.core.verdict import MILD_KINDS
from tapecheck.frameworks import parse_subject
from tapecheck.probes import search as probes
from tapecheck.run.corpus import Witness, try_witness
from tapecheck.run.findings import finding_of
from tapecheck.subject.naming import Subject
from tapecheck.subject.reproducer import reproduces
from tapecheck.subject.supervisor import About, Host, Limits, OutOfTime
from tapecheck.tapes import search as tapes


@dataclass(frozen=True)
class Explore:
    """Draw tape programs. Those of one `stretch` share much of what JAX compiles."""

    stretch: int = 0


@dataclass(frozen=True)
class Visits:
    """Probe these ops in turn. Each comes with the number of visits that it has had."""

    ops: tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Replay:
    """Try an earlier run's findings again. Each witness comes with its cause."""

    witnesses: tuple[tuple[str, Witness], ...]


Task: TypeAlias = Explore | Visits | Replay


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
    budget: Deadlines
    seen: frozenset[str]


class Spent(NamedTuple):
    seconds: float
    programs: int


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
            except UsageError as error:
                return ShardResult(not_run=str(error))
            result = _work(shard, self._hosts[key], began)
            if result.error:
                self._hosts.pop(key).close()
            self._closer = threading.Timer(self._IDLE_SECONDS, self.close)
            self._closer.daemon = True
            self._closer.start()
            return result

    def close(self) -> None:
        with self._turn:
            while self._hosts:
                self._hosts.popitem()[1].close()


_HOSTS = _Hosts()


def run_shard(shard: Shard) -> ShardResult:
    return _HOSTS.run(shard)


def close_hosts() -> None:
    _HOSTS.close()


def _work(shard: Shard, host: Host, began: float) -> ShardResult:
    budget, ready = shard.budget, time.monotonic()
    drawing = max(0.0, min(budget.draw_for, began + budget.draw_until - ready))
    shrinking = max(0.0, began + budget.shrink_until - ready - drawing)
    ledger = SearchBudget(
        seconds=drawing, grace=shrinking, programs=budget.programs, seen=shard.seen
    )
    result = ShardResult(about=host.about, tally=ledger.tally)
    try:
        # Some of the time after shrinking is for the search to wind up, and the rest to confirm.
        host.deadline = began + (2 * budget.shrink_until + budget.stop_at) / 3
        try:
            _search(shard, host, ledger, result.finished)
        except OutOfTime:
            ledger.report_unshrunk()
        host.deadline = began + budget.stop_at
        with suppress(OutOfTime):
            for witness, failure in ledger.found:
                if reproduces(failure, host, fresh=failure.kind not in MILD_KINDS):
                    result.findings.append(finding_of(failure, host, witness))
    except Exception:
        result.error = traceback.format_exc()
    result.ran_out = ledger.spent
    result.seconds = time.monotonic() - ready
    return result


def _search(shard: Shard, host: Host, ledger: SearchBudget, finished: dict[str, Spent]) -> None:
    @contextmanager
    def step(name: str) -> Iterator[None]:
        began, before = time.monotonic(), ledger.tally.programs
        yield
        finished[name] = Spent(time.monotonic() - began, ledger.tally.programs - before)

    match shard.task:
        case Explore(stretch):
            tapes.explore(host, shard.seed, shard.scope, ledger, stretch)
        case Visits(ops):
            for op, number in ops:
                if ledger.spent:
                    break
                with step(op):
                    probes.visit(host, op, number, shard.seed, shard.scope, ledger)
        case Replay(witnesses):
            for cause, witness in witnesses:
                if ledger.spent:
                    break
                with step(cause):
                    verdict = try_witness(witness, host)
                    ledger.record(witness, [verdict])
                if verdict.failure:
                    ledger.report(witness, verdict.failure)
        case _:
            assert_never(shard.task)
