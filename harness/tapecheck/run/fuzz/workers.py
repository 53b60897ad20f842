"""Where shards run. A worker is a `concurrent.futures` executor with one shard at a time."""

from concurrent.futures import Executor, Future
from dataclasses import dataclass

from tapecheck.frameworks import parse_subject
from tapecheck.run.fuzz.shard import Shard, ShardResult, run_shard
from tapecheck.run.processes import end_processes, process_pool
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


class LocalPool:
    """A pool of one process for each worker, since a larger pool breaks whole when one dies."""

    def __init__(self, size: int) -> None:
        self._workers = [_local_worker() for _ in range(size)]

    def workers(self) -> list[Worker]:
        return self._workers

    def lose(self, worker: Worker) -> None:
        worker.executor.shutdown(wait=False)
        self._workers[self._workers.index(worker)] = _local_worker()

    def close(self) -> None:
        end_processes([worker.executor for worker in self._workers])


def _local_worker() -> Worker:
    executor = process_pool(1)
    return Worker(executor, gpu_executor=executor)
