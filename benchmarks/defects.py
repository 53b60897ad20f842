"""How many of the catalogued defects that are live on its subjects a fuzz run found, and how soon.

    tapecheck fuzz -s tf -s tf,mode=function -s tf,mode=xla -s jax --no-known --time 20m --out OUT
    python benchmarks/defects.py OUT/results.json

A defect is found when a finding on any subject has one of its causes. Those missed are listed.
"""

import sys
from pathlib import Path

from tapecheck.core.defects import catalogue
from tapecheck.run.output import read_results


def main(path: str) -> None:
    results = read_results(Path(path))
    live = {
        defect.id
        for defect in catalogue().values()
        for subject in results.subjects
        if defect.framework == subject.library and subject.version in defect.releases(subject.mode)
    }
    print("Missed:", *sorted(live - {finding.defect for finding in results.findings}))
    for share in (0.125, 0.25, 0.5, 1):
        seconds = share * results.run.seconds
        found = live & {x.defect for x in results.findings if (x.found_after or 0) <= seconds}
        print(f"After {seconds:5.0f} s: {len(found)} of {len(live)}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
