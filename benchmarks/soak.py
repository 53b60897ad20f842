"""Whether a long run's memory, disk and rate stay flat. The arguments are those of `fuzz`.

    python benchmarks/soak.py -s tf -s tf,mode=xla -s jax -s jax,mode=jit --time 30m --out OUT

Memory is that of all processes, and counts shared pages once. Disk is the output and the temporary
files. The probes change as the ops' special points are used up, but tape programs are drawn alike
throughout. So the rate is theirs: the median of the shards, in programs a second. Run it on a
machine that is otherwise idle.
"""

import os
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, median
from threading import Thread
from unittest.mock import patch

from usage import Usage

from tapecheck.cli import main
from tapecheck.run.fuzz.campaign import Campaign
from tapecheck.run.fuzz.shard import Explore

SECONDS_BETWEEN_SAMPLES = 2


@dataclass(frozen=True)
class Sample:
    megabytes: list[float]
    disk: float
    rates: list[tuple[str, float]] = field(default_factory=list)
    """Of each shard of tape programs that ended before the next sample."""


def megabytes_in(folder: Path) -> float:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += Path(parent, name).stat().st_size
    return size / 2**20


def watch(arguments: list[str], scratch: Path) -> list[Sample]:
    out = Path(arguments[arguments.index("--out") + 1])
    samples: list[Sample] = []
    land = Campaign._land

    def keep_sampling() -> None:
        usage = Usage(os.getpid())
        while True:
            usage.sample()
            samples.append(Sample(usage.megabytes, megabytes_in(out) + megabytes_in(scratch)))
            time.sleep(SECONDS_BETWEEN_SAMPLES)

    def land_and_note(campaign, future, pool) -> None:
        flight = campaign._flights[future]
        land(campaign, future, pool)
        if isinstance(flight.assignment.task, Explore) and not future.exception():
            done = future.result()
            rate = done.tally.programs / done.seconds
            samples[-1].rates.append((flight.lane.totals.subject.name, rate))

    Thread(target=keep_sampling, daemon=True).start()
    with (
        patch.object(Campaign, "_land", land_and_note),
        patch.object(sys, "argv", ["tapecheck", "fuzz", *arguments]),
        patch.dict(os.environ, TMPDIR=str(scratch)),
        suppress(SystemExit),
    ):
        main()
    return samples.copy()


def describe(name: str, samples: list[Sample]) -> None:
    totals = [sum(sample.megabytes) for sample in samples]
    largest = max(size for sample in samples for size in sample.megabytes)
    rates = defaultdict(list)
    for subject, rate in (pair for sample in samples for pair in sample.rates):
        rates[subject].append(rate)
    print(
        f"{name} third: memory peak {max(totals):.0f} MB, mean {mean(totals):.0f}, largest process"
        f" {largest:.0f}; disk {samples[-1].disk:.1f} MB"
    )
    for subject, found in sorted(rates.items()):
        print(f"    {subject}: {median(found):.1f} tape programs a second, in {len(found)} shards")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        samples = watch(sys.argv[1:], Path(folder))
    third = len(samples) // 3
    for number, name in enumerate(("first", "middle", "last")):
        describe(name, samples[number * third : (number + 1) * third])
