"""Fresh tape programs on one subject: every cause of failure is a real defect, or our own fault.

python benchmarks/false_alarms.py tf --programs 100000
python benchmarks/false_alarms.py tf,mode=xla --programs 1000 --scripts
"""

import argparse
import time
from collections import Counter

from tapecheck.program.tape import FEATURES
from tapecheck.search.ledger import Ledger, Scope
from tapecheck.search.tapes import explore
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Host
from tapecheck.trial.reproducer import standalone

_GRACE = 120


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject")
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=86400, help="stop early after this long")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scripts", action="store_true", help="print each cause's reproducer")
    options = parser.parse_args()

    with Host(Subject.parse(options.subject)) as host:
        ledger = Ledger(seconds=options.seconds, grace=_GRACE, programs=options.programs)
        started = time.monotonic()
        explore(host, options.seed, Scope(), ledger)
        seconds = time.monotonic() - started
        tally = ledger.tally
        statuses: Counter[str] = Counter()
        causes: Counter[str | None] = Counter()
        for cell, count in tally.checks.items():
            statuses[cell.status] += count
            causes[cell.cause] += count
        print(f"{host.subject.name} {host.about.version}, seed {options.seed}, {seconds:.0f} s")
        print(f"{tally.programs} programs; checks: {dict(sorted(statuses.items()))}")
        print(f"{len(tally.features)} of {len(FEATURES)} features, {len(tally.pairs)} pairs")
        for _, failure in ledger.found:
            print(f"{causes[failure.cause]:6} programs  {failure.kind:10} {failure.cause}")
            if options.scripts:
                print(f"# expected {failure.expected}\n# observed {failure.observed}")
                print(standalone(failure, host))


if __name__ == "__main__":
    main()
