"""Write the shipped list of divergences: `python maintenance/known.py CHECK_RESULTS...`.

Give it a whole `tapecheck check --no-known` of every subject that the list is to cover. It accepts
a failure only if `reasons.toml` explains its cause, so nothing is listed that nobody has read.
"""

import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.version import Version

from tapecheck.files import write_atomically
from tapecheck.observation import same_observation
from tapecheck.run.expectations import FORMAT, KNOWN
from tapecheck.run.output import read_results
from tapecheck.run.updating import entry_text
from tapecheck.subject.naming import Subject

REASONS = tomllib.loads(Path(__file__).with_name("reasons.toml").read_text())["defect"]
HEADER = f"""\
# Real divergences of the releases that tapecheck knows. Their triage is model-labelled.
# maintenance/known.py writes this file.
format = {FORMAT}
"""


@dataclass(frozen=True)
class Seen:
    cause: str
    observed: str

    def is_like(self, other: "Seen") -> bool:
        return self.cause == other.cause and same_observation(self.observed, other.observed)


# The failures of one subject by check, for each release.
History = dict[Version, dict[str, Seen]]


def histories(paths: list[str]) -> dict[Subject, History]:
    by_subject: dict[Subject, History] = defaultdict(dict)
    for results in map(read_results, map(Path, paths)):
        causes = {finding.id: finding.cause for finding in results.findings}
        for record in results.subjects:
            by_subject[Subject(record.library, mode=record.mode)][Version(record.version)] = {
                check.case: Seen(causes[check.finding], check.observed)
                for check in results.checks
                if check.subject == record.name and check.finding and check.status != "noted"
            }
    return by_subject


def spans(case: str, history: History) -> Iterator[tuple[str, Seen]]:
    """Each range of consecutive releases that fail alike."""
    runs: list[tuple[list[Version], Seen | None]] = []
    for release in sorted(history):
        seen = history[release].get(case)
        if seen and runs and (before := runs[-1][1]) and seen.is_like(before):
            runs[-1][0].append(release)
        else:
            runs.append(([release], seen))
    for releases, seen in runs:
        first, last = releases[0], releases[-1]
        if seen:
            yield f">={first.major}.{first.minor},<{last.major}.{last.minor + 1}", seen


def reason_for(library: str, cause: str) -> str | None:
    for defect in REASONS:
        if library in defect["in"] and any(fnmatchcase(cause, c) for c in defect["causes"]):
            return str(defect["reason"])
    return None


def main(paths: list[str]) -> None:
    entries: dict[tuple[str, str, str, Seen], list[str]] = defaultdict(list)
    for subject, history in histories(paths).items():
        for case in {case for failures in history.values() for case in failures}:
            for versions, seen in spans(case, history):
                entries[case, subject.library, versions, seen].append(subject.name)

    unread = {f"{lib} {s.cause}" for _, lib, _, s in entries if not reason_for(lib, s.cause)}
    if unread:
        sys.exit("reasons.toml does not explain:\n" + "\n".join(sorted(unread)))
    tables = []
    for (case, library, versions, seen), names in sorted(entries.items(), key=str):
        fields = {
            "case": case,
            "cause": seen.cause,
            "subject": names[0] if len(names) == 1 else sorted(names),
            "versions": versions,
            "observed": seen.observed,
            "reason": reason_for(library, seen.cause),
        }
        tables.append(entry_text("divergence", fields))
    write_atomically(KNOWN, "\n".join([HEADER, *tables]))
    print(f"{len(tables)} entries")


if __name__ == "__main__":
    main(sys.argv[1:])
