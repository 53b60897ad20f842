"""Worker processes on this machine, none of which outlives the command."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterable
from concurrent.futures import Executor, ProcessPoolExecutor

from tapecheck.core.memory import collect_seldom


def process_pool(size: int) -> Executor:
    # Or a worker would start with the working folder on its path, ahead of the standard library.
    os.environ["PYTHONSAFEPATH"] = "1"
    return ProcessPoolExecutor(size, multiprocessing.get_context("spawn"), _start_worker)


def end_processes(pools: Iterable[Executor]) -> None:
    """At once, whatever they are doing. Each host sees its worker go, and follows."""
    for child in multiprocessing.active_children():
        child.kill()
    for pool in pools:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    """Signals are for the parent to handle. However it ends, we end with it."""
    collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def follow() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
