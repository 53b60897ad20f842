"""Workers of a Dask cluster. They need tapecheck and the subjects installed, and no shared disk."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version

from tapecheck.core.errors import UsageError
from tapecheck.run.fuzz.shard import close_hosts
from tapecheck.run.fuzz.workers import Worker
from tapecheck.subject.naming import Subject

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 30


class DaskPool:
    def __init__(self, address: str, subjects: Sequence[Subject]) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise UsageError("--scheduler needs Dask: `pip install distributed` adds it") from None
        # Dask's loggers have levels and handlers of their own, and would write over the display.
        logging.disable(logging.ERROR)
        try:
            self._client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"no Dask scheduler answers at {address}: {error}") from None
        self._workers: dict[str, Worker] = {}
        try:
            self._admit(address, subjects)
        except BaseException:
            self._client.close()
            raise

    def _admit(self, address: str, subjects: Sequence[Subject]) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise UsageError(f"the Dask scheduler at {address} has no worker") from None
        ours = version("tapecheck")
        for name, theirs in self._client.run(version, "tapecheck", on_error="return").items():
            if theirs != ours:
                found = theirs if isinstance(theirs, str) else "none"
                raise UsageError(f"the Dask worker {name} needs tapecheck {ours}, and has {found}")
        for subject in subjects:
            if not any(worker.can_run(subject) for worker in self.workers()):
                raise UsageError(f"{subject.name} needs a Dask worker with `--resources GPU=1`")

    def workers(self) -> list[Worker]:
        """Those that are there now."""
        if self._client.status != "running":  # The scheduler is gone, and its last word is stale.
            return []
        present = self._client.scheduler_info(n_workers=-1).get("workers", {})
        self._workers = {
            address: self._workers.get(address) or self._worker(address, info["resources"])
            for address, info in present.items()
        }
        return list(self._workers.values())

    def _worker(self, address: str, resources: dict[str, float]) -> Worker:
        # Its hosts are warm, so a shard should stay put; but it must not wait for a dead worker.
        nearby = self._client.get_executor(workers=[address], allow_other_workers=True, pure=False)
        # Dask's leave to use other workers covers resources too, so a GPU shard must not have it.
        any_gpu = self._client.get_executor(resources={"GPU": 1}, pure=False)
        return Worker(nearby, any_gpu if resources.get("GPU", 0) >= 1 else None, is_remote=True)

    def lose(self, worker: Worker) -> None:
        """The scheduler knows already."""

    def close(self) -> None:
        with suppress(Exception):  # Idle hosts close by themselves in the end.
            self._client.run(_close_hosts_soon, wait=False, on_error="ignore", callback_timeout=1)
        self._client.close()


async def _close_hosts_soon() -> None:
    """This runs on a worker's event loop, which must not wait for the end of a shard."""
    await asyncio.to_thread(close_hosts)
