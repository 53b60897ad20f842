"""Whether `check` goes red when one op of real TensorFlow is broken, for each op and five breaks.

    python benchmarks/breaks.py [--break NAME]... [OP...]

The breaks: a value of NaN, a value 1% too large, a gradient 1% too large, a gradient of None and an
internal error. One is caught if a stored check of the op passes the gate without it, and fails the
gate with it. One that changes nothing, such as scaling a gradient of zero, is counted apart. The
exit status is 1 if any other survives.
"""

import argparse
import sys
from collections import Counter, defaultdict

from tapecheck.ops.table import resolve
from tapecheck.tests.breaks.judging import BreakableHost, breakable_ops, changes_nothing, red_check
from tapecheck.tests.breaks.planting import BREAKS

COLUMNS = ("caught", "changes nothing", "survives")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ops", nargs="*")
    parser.add_argument("--break", dest="breaks", action="append", choices=BREAKS)
    options = parser.parse_args()
    ops = [resolve(name).name for name in options.ops] or breakable_ops()
    breaks = options.breaks or BREAKS
    fates, catchers = defaultdict(list), Counter()
    with BreakableHost() as host:
        print(f"tf {host.about.version}: {len(ops)} ops")
        print(f"{'':16}" + "".join(f"{column:>17}" for column in COLUMNS))
        for how in breaks:
            for op in ops:
                if record := red_check(host, op, how):
                    catchers[record.case.partition("/")[0], record.status] += 1
                    fate = "caught"
                else:
                    fate = "changes nothing" if changes_nothing(host, op, how) else "survives"
                fates[how, fate].append(op)
            counts = "".join(f"{len(fates[how, fate]):17}" for fate in COLUMNS)
            print(f"{how:16}{counts}", flush=True)
    for (family, status), count in catchers.most_common():
        print(f"{count} were caught by a check in {family} whose status became {status}")
    for (how, fate), names in fates.items():
        if names and fate != "caught":
            print(f"{how} {fate}: {', '.join(names)}")
    return int(any(fates[how, "survives"] for how in breaks))


if __name__ == "__main__":
    sys.exit(main())
