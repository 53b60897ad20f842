"""What the tape search alone needs to catch each planted fault, on one worker.

    python benchmarks/faults.py [--seed N] [--seconds 60] [--scripts] [NAME ...]

A name is one of `tapecheck.tests.faulty_tapes`, or any `module:attribute`. Seconds are CPU seconds
of the search and its subject, shrinking included. Lines are those of the program's source.
"""

import argparse
import sys
from dataclasses import dataclass

import psutil

from tapecheck.search.ledger import Ledger, Scope
from tapecheck.search.tape_shrinker import lines_of
from tapecheck.search.tapes import explore
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Host
from tapecheck.tests.faulty_tapes import FAULTS, ON_TENSORFLOW, RULES
from tapecheck.trial.reproducer import reproduces
from tapecheck.verdict import MILD_KINDS, Failure

_MOST_LINES = 12
_HOUR = 3600


def cpu_seconds() -> float:
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:2]) for process in processes)


class UntilCaught(Ledger):
    def __init__(self, cpu_limit: float, rule: str | None) -> None:
        super().__init__(seconds=_HOUR, grace=_HOUR)
        self._ends = cpu_seconds() + cpu_limit
        self._rule = rule

    @property
    def catch(self) -> Failure | None:
        """A finding that fails a run, or else one under the accidental rule that was broken."""
        failures = (failure for _, failure in self.found)
        return next((x for x in failures if x.kind not in MILD_KINDS or x.rule == self._rule), None)

    @property
    def spent(self) -> bool:
        is_time_to_look = self.tally.programs % 20 == 0
        return bool(self.catch) or (is_time_to_look and cpu_seconds() > self._ends)


@dataclass(frozen=True)
class Hunt:
    programs: int
    seconds: float
    failure: Failure | None
    reproduces: bool


def hunt(name: str, seed: int, limit: float) -> Hunt:
    subject = name if ":" in name else f"tapecheck.tests.faulty_tapes:{name}"
    with Host(Subject.parse(subject)) as host:
        started = cpu_seconds()
        ledger = UntilCaught(limit, RULES.get(name))
        explore(host, seed, Scope(), ledger)
        seconds = cpu_seconds() - started
        failure = ledger.catch
        return Hunt(
            ledger.tally.programs, seconds, failure, bool(failure and reproduces(failure, host))
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*FAULTS, *ON_TENSORFLOW])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--scripts", action="store_true", help="print each shrunk program")
    options = parser.parse_args()

    print(f"{'fault':48} programs seconds lines cause")
    good = 0
    for name in options.names:
        found = hunt(name, options.seed, options.seconds)
        row = f"{name:48} {found.programs:8} {found.seconds:7.1f}"
        if not found.failure:
            print(f"{row}     - NOT CAUGHT", flush=True)
            continue
        source = found.failure.reproducer.source
        remark = "" if found.reproduces else "  (DOES NOT REPRODUCE)"
        print(f"{row} {lines_of(source):5} {found.failure.cause}{remark}", flush=True)
        if options.scripts:
            print(source)
        good += found.reproduces and lines_of(source) <= _MOST_LINES
    print(f"{good} of {len(options.names)} caught, reproduced and shrunk to {_MOST_LINES} lines")
    return int(good < len(options.names))


if __name__ == "__main__":
    sys.exit(main())
