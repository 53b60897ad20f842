"""The CPU time and memory of some processes and all their descendants, for the other benchmarks."""

import ctypes
import os
import subprocess
import time
from contextlib import suppress

import psutil

PR_SET_CHILD_SUBREAPER = 36


def spent(command, **options):
    """A command's exit status, and the CPU and wall seconds of all its processes. On Linux."""
    # A host that is killed leaves its worker an orphan, whose time would be charged to nobody.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    before, began = sum(os.times()[2:4]), time.monotonic()
    status = subprocess.run(command, stdout=subprocess.DEVNULL, **options).returncode
    wall = time.monotonic() - began
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return status, sum(os.times()[2:4]) - before, wall


class Usage:
    """A child that has ended is charged to its parent. Call `sample` often if the roots may end."""

    def __init__(self, *pids: int) -> None:
        self._roots = [psutil.Process(pid) for pid in pids]
        self._seconds = 0.0
        self.megabytes: list[float] = []
        self.sample()
        self._before = self._seconds

    def sample(self) -> None:
        seconds, self.megabytes = 0.0, []
        for root in self._roots:
            with suppress(psutil.Error):
                for process in [root, *root.children(recursive=True)]:
                    with suppress(psutil.Error):
                        seconds += sum(process.cpu_times()[:4])
                        self.megabytes.append(process.memory_full_info().pss / 2**20)
        self._seconds = max(self._seconds, seconds)

    @property
    def cpu_seconds(self) -> float:
        self.sample()
        return self._seconds - self._before
