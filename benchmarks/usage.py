"""The CPU time and memory of some processes and all their descendants, for the other benchmarks."""

from contextlib import suppress

import psutil


class Usage:
    """Call `sample` often: a process is charged what it had used when it was last seen."""

    def __init__(self, *pids: int) -> None:
        self._roots = [psutil.Process(pid) for pid in pids]
        self._seconds: dict[psutil.Process, float] = {}
        self.megabytes: list[float] = []
        self.sample()
        self._before = sum(self._seconds.values())

    def sample(self) -> None:
        self.megabytes = []
        for root in self._roots:
            with suppress(psutil.Error):
                for process in [root, *root.children(recursive=True)]:
                    with suppress(psutil.Error):
                        self._seconds[process] = sum(process.cpu_times()[:2])
                        self.megabytes.append(process.memory_info().rss / 2**20)

    @property
    def cpu_seconds(self) -> float:
        self.sample()
        return sum(self._seconds.values()) - self._before
