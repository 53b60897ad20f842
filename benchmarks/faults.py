"""What it takes to catch each planted fault, on one worker and with no help from the cases.

    python benchmarks/faults.py [--seed N] [--seconds 60] [--search-only] [--scripts] [NAME ...]

A name is one of `tapecheck.tests.faulty_tapes`, or any `module:attribute`. Each gets a plain
`tapecheck fuzz`, which is interrupted when it shows the finding. Seconds are by the clock, from its
start. Its programs include the op probes, and the rest of the shard that met the fault.
`--search-only` runs the tape search alone, and stops at the very program.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.core.memory import collect_seldom
from tapecheck.core.results import Finding
from tapecheck.core.verdict import MILD_KINDS, Failure
from tapecheck.frameworks import parse_subject
from tapecheck.run.corpus import try_witness, witness_from
from tapecheck.run.output import read_results
from tapecheck.subject.reproducer import reproduces
from tapecheck.subject.supervisor import Host
from tapecheck.tapes.program.syntax import TapeCheck
from tapecheck.tapes.search import explore
from tapecheck.tapes.shrinking import lines_of
from tapecheck.tests.faulty_tapes import FAULTS, ON_TENSORFLOW, RULES

MOST_LINES = 12


@dataclass(frozen=True)
class Catch:
    programs: int
    seconds: float
    cause: str
    source: str
    """Of the shrunk program."""


def subject_of(name: str) -> str:
    return name if ":" in name else f"tapecheck.tests.faulty_tapes:{name}"


def shows(name: str, found: Failure | Finding) -> bool:
    """A finding counts if it fails a run, or is under the accidental rule that was broken."""
    is_the_rule = found.rule is not None and found.rule == RULES.get(name)
    return found.kind not in MILD_KINDS or is_the_rule


def is_the_faults(name: str, finding: Finding) -> bool:
    """An alarm that the sound library raises too is a false one, and no catch."""
    assert finding.witness is not None
    witness = witness_from(finding.witness, name)
    # What a probe finds in a wrapper of TensorFlow is TensorFlow's own defect.
    if name in ON_TENSORFLOW and not isinstance(witness, TapeCheck):
        return False
    with Host(parse_subject("reference")) as sound:
        return try_witness(witness, sound).failure is None


def by_command(name: str, seed: int, seconds: float) -> Catch | None:
    options = f"-n 1 --seed {seed} --time {seconds}s".split()
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "tapecheck", "fuzz", "-s", subject_of(name), *options]
        with subprocess.Popen([*command, "--out", out], stdout=subprocess.DEVNULL) as run:
            catch, is_running = None, True
            while is_running and not catch:
                time.sleep(0.5)
                is_running = run.poll() is None
                catch = catch_in(Path(out, "results.json"), name)
            run.send_signal(signal.SIGINT)
    return catch


def catch_in(path: Path, name: str) -> Catch | None:
    if not path.exists():
        return None
    results = read_results(path)
    for finding in sorted(results.findings, key=lambda finding: finding.found_after or 0):
        is_new = finding.witness and not finding.known and shows(name, finding)
        if is_new and is_the_faults(name, finding):
            seconds = finding.found_after or 0
            return Catch(results.work.programs, seconds, finding.cause, program_in(finding.source))
    return None


def program_in(script: str) -> str:
    """A reproducer's functions, without its imports, inputs and assertion."""
    parts = script.split("\n\n\n")
    end = next(k for k, part in enumerate(parts) if part.startswith("def program("))
    return "\n".join(part for part in parts[: end + 1] if part.lstrip().startswith(("def ", "@")))


def by_search(name: str, seed: int, seconds: float) -> Catch | None:
    class UntilCaught(SearchBudget):
        @property
        def spent(self) -> bool:
            return any(shows(name, failure) for _, failure in self.found) or super().spent

    began = time.monotonic()
    ledger = UntilCaught(seconds=seconds, grace=seconds)
    with Host(parse_subject(subject_of(name))) as host:
        explore(host, seed, Scope(), ledger)
        for _, failure in ledger.found:
            if shows(name, failure) and reproduces(failure, host):
                took, source = time.monotonic() - began, failure.reproducer.source
                return Catch(ledger.tally.programs, took, failure.cause, source)
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*FAULTS, *ON_TENSORFLOW])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--search-only", action="store_true")
    parser.add_argument("--scripts", action="store_true", help="print each shrunk program")
    options = parser.parse_args()
    collect_seldom()
    hunt = by_search if options.search_only else by_command

    print(f"{'fault':48} programs seconds lines cause")
    good = 0
    for name in options.names:
        if not (catch := hunt(name, options.seed, options.seconds)):
            print(f"{name:48} NOT CAUGHT", flush=True)
            continue
        lines = lines_of(catch.source)
        row = f"{name:48} {catch.programs:8} {catch.seconds:7.1f} {lines:5} {catch.cause}"
        print(row + (f"\n{catch.source}" if options.scripts else ""), flush=True)
        good += catch.seconds <= options.seconds and 0 < lines <= MOST_LINES
    print(f"{good} of {len(options.names)} caught in time and shrunk to {MOST_LINES} lines")
    print(f"{sum(os.times()[:4]):.0f} CPU seconds, of all processes")
    return int(good < len(options.names))


if __name__ == "__main__":
    sys.exit(main())
