"""Whether a long run's memory, disk and rate stay flat. The arguments are those of `fuzz`.

    python benchmarks/soak.py -s tf -s jax --only tapes --time 30m --seed 5 --out OUT

The rate is in checks a CPU-second, from the run's own progress lines. With `--only tapes` the work
is the same throughout; otherwise it changes when the ops' special points have been visited. Memory
counts shared pages once. Disk is the output and the temporary files.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from threading import Thread

from usage import Usage

PROGRESS = re.compile(r"\d+ s, (\S+): .* ([\d,]+) checks")


@dataclass(frozen=True)
class Sample:
    megabytes: list[float]
    disk: float
    cpu_seconds: float
    checks: dict[str, int]


def megabytes_in(folder: Path) -> float:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += Path(parent, name).stat().st_size
    return size / 2**20


def watch(arguments: list[str]) -> list[Sample]:
    out = Path(arguments[arguments.index("--out") + 1])
    command = [sys.executable, "-m", "tapecheck", "fuzz", *arguments]
    checks: dict[str, int] = {}
    samples = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": scratch}
        ) as run,
    ):

        def listen() -> None:
            for line in run.stdout or ():
                print(line, end="")
                if match := PROGRESS.match(line):
                    checks[match[1]] = int(match[2].replace(",", ""))

        Thread(target=listen).start()
        usage = Usage(run.pid)
        while run.poll() is None:
            disk = megabytes_in(out) + megabytes_in(Path(scratch))
            samples.append(Sample(usage.megabytes, disk, usage.cpu_seconds, dict(checks)))
            time.sleep(2)
    return samples


def describe(name: str, samples: list[Sample]) -> None:
    first, last = samples[0], samples[-1]
    totals = [sum(sample.megabytes) for sample in samples]
    largest = max(size for sample in samples for size in sample.megabytes)
    seconds = last.cpu_seconds - first.cpu_seconds
    rates = [f"{s} {(n - first.checks.get(s, 0)) / seconds:.1f}" for s, n in last.checks.items()]
    print(
        f"{name} third: memory peak {max(totals):.0f} MB, mean {mean(totals):.0f}, largest process"
        f" {largest:.0f}; disk {last.disk:.1f} MB; checks a CPU-second: {', '.join(rates)}"
    )


if __name__ == "__main__":
    samples = watch(sys.argv[1:])
    third = len(samples) // 3
    for number, name in enumerate(("first", "middle", "last")):
        describe(name, samples[number * third : (number + 1) * third])
