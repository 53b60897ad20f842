"""Where shards run. A worker is a `concurrent.futures` executor with one shard at a time."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import psutil

from tapecheck.frameworks import parse_subject
from tapecheck.run.fuzz.shard import Shard, ShardResult, run_shard
from tapecheck.subject.naming import Subject


@dataclass(eq=False)
class Worker:
    executor: Executor
    gpu_executor: Executor | None
    """For the shards of GPU subjects, if it can run them."""
    is_remote: bool = False

    def can_run(self, subject: Subject) -> bool:
        return self._executor_for(subject) is not None

    def _executor_for(self, subject: Subject) -> Executor | None:
        return self.gpu_executor if subject.device_kind == "gpu" else self.executor

    def submit(self, shard: Shard) -> Future[ShardResult]:
        executor = self._executor_for(parse_subject(shard.subject))
        assert executor is not None
        try:
            return executor.submit(run_shard, shard)
        except Exception as error:  # It was lost while idle. Each executor has its own error.
            lost: Future[ShardResult] = Future()
            lost.set_exception(error)
            return lost


class Pool(Protocol):
    def workers(self) -> list[Worker]:
        """Those that are there now."""

    def lose(self, worker: Worker) -> None: ...

    def close(self) -> None: ...


class LocalPool:
    """A pool of one process for each worker, since a larger pool breaks whole when one dies."""

    def __init__(self, size: int) -> None:
        self._others = set(multiprocessing.active_children())
        self._workers = [_local_worker() for _ in range(size)]

    def workers(self) -> list[Worker]:
        return self._workers

    def lose(self, worker: Worker) -> None:
        worker.executor.shutdown(wait=False)
        self._workers[self._workers.index(worker)] = _local_worker()

    def close(self) -> None:
        for child in set(multiprocessing.active_children()) - self._others:
            with suppress(psutil.Error):
                process = psutil.Process(child.pid)
                for member in [process, *process.children(recursive=True)]:
                    with suppress(psutil.Error):
                        member.kill()
        for worker in self._workers:
            worker.executor.shutdown(cancel_futures=True)


def _local_worker() -> Worker:
    context = multiprocessing.get_context("spawn")
    executor = ProcessPoolExecutor(1, context, initializer=_follow_parent)
    return Worker(executor, gpu_executor=executor)


def _follow_parent() -> None:
    """Signals are for the parent to handle. However it ends, we end with it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def follow() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
