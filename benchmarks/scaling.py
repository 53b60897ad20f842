"""CPU time a check with one local worker, with two, and with two on Dask; and the time of --help.

    python benchmarks/scaling.py OUT [PROGRAMS_A_WORKER]

Every worker gets the same number of fresh tape programs on eager TensorFlow. All processes are
charged, start-up and the Dask scheduler included. Two busy cores slow each other down, so the lone
worker is measured as the mean of two separate runs side by side.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from usage import Usage

LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
SEEDS = {"one": 101, "other": 102, "two": 103, "dask": 104}


def start(*arguments: object) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def cost(programs: int, out: Path, *where: object, servers: tuple[int, ...] = ()) -> float:
    """CPU milliseconds a check."""
    what = ("-s", "tf", "--only", "tapes", "--examples", programs, "--seed", SEEDS[out.name])
    run = start("tapecheck", "fuzz", *what, "--out", out, *where)
    usage = Usage(run.pid, *servers)
    while run.poll() is None:
        time.sleep(0.2)
        usage.sample()
    checks = json.loads((out / "results.json").read_text())["work"]["checks"]
    return float(1000 * usage.cpu_seconds / checks)


def cost_on_dask(programs: int, folder: Path) -> float:
    file = folder / "scheduler.json"
    with ExitStack() as stack:
        servers = [start("dask", "scheduler", *LOCAL, "--port", 0, "--scheduler-file", file)]
        worker = ("dask", "worker", *LOCAL, "--scheduler-file", file, "--nthreads", 1, "--no-nanny")
        servers += [start(*worker), start(*worker)]
        for server in servers:
            stack.callback(server.kill)
        while not (file.exists() and file.read_text()):
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        pids = tuple(server.pid for server in servers)
        return cost(programs, folder / "dask", "--scheduler", address, servers=pids)


def help_seconds() -> float:
    began = time.monotonic()
    start("tapecheck", "--help").wait()
    return time.monotonic() - began


def main(folder: Path, programs: int = 3000) -> None:
    folder.mkdir()
    print(f"--help: {sorted(help_seconds() for _ in range(5))[2]:.2f} s, the median of five")
    with ThreadPoolExecutor() as threads:
        lone = list(threads.map(lambda x: cost(programs, folder / x, "-n", 1), ("one", "other")))
    one = sum(lone) / 2
    print(f"one worker: {one:.2f} ms a check, the mean of {lone[0]:.2f} and {lone[1]:.2f}")
    two = cost(2 * programs, folder / "two", "-n", 2)
    print(f"two workers: {two:.2f} ms, {two / one:.2f} times as much")
    dask = cost_on_dask(2 * programs, folder)
    print(f"two on Dask: {dask:.2f} ms, {dask / one:.2f} times as much")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
