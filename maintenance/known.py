"""Write the shipped list of divergences: `python maintenance/known.py CHECK_RESULTS...`.

Give it the results of `tapecheck check` on every subject that the list is to cover, whole or in
parts. It accepts a failure only if `reasons.toml` explains its cause, so nothing is listed unread.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version
from reasons import DEFECTS, defect_of

from tapecheck.core.files import write_atomically
from tapecheck.core.observation import same_observation
from tapecheck.run.expectations import FORMAT, KNOWN
from tapecheck.run.output import read_results
from tapecheck.run.updating import entry_text
from tapecheck.subject.naming import Subject

HEADER = f"""\
# Real divergences of the releases that tapecheck knows. Their triage is model-labelled.
# maintenance/known.py writes this file.
format = {FORMAT}
"""


@dataclass(frozen=True)
class Seen:
    cause: str
    observed: str

    @property
    def is_noise(self) -> bool:
        """A bad number that needs an extreme input is what cancellation or overflow left."""
        return self.cause.endswith(("/tiny", "/huge"))

    def is_like(self, other: "Seen") -> bool:
        is_same = self.is_noise or same_observation(self.observed, other.observed)
        return is_same and self.cause == other.cause


# The failures of one subject by check, for each release.
History = dict[Version, dict[str, Seen]]


def histories(paths: list[str]) -> dict[Subject, History]:
    by_subject: dict[Subject, History] = defaultdict(dict)
    for results in map(read_results, map(Path, paths)):
        causes = {finding.id: finding.cause for finding in results.findings}
        for record in results.subjects:
            history = by_subject[Subject(record.library, mode=record.mode)]
            failures = history.setdefault(Version(record.version), {})
            failures |= {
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


def unstable_entries(subjects: dict[Subject, History]) -> Iterator[dict[str, object]]:
    """These are known to `fuzz` by their causes alone, on the newest release."""
    for defect in filter(lambda defect: defect.unstable, DEFECTS):
        affected = [subject for subject in subjects if subject.library in defect.libraries]
        newest = max(release for subject in affected for release in subjects[subject])
        for cause in defect.causes:
            yield {
                "cause": cause,
                "subject": sorted(subject.name for subject in affected),
                "versions": f"=={newest.major}.{newest.minor}.*",
                "reason": defect.reason,
            }


def main(paths: list[str]) -> None:
    subjects = histories(paths)
    groups: dict[tuple[str, str, str, Seen], list[str]] = defaultdict(list)
    for subject, history in subjects.items():
        for case in {case for failures in history.values() for case in failures}:
            for versions, seen in spans(case, history):
                groups[case, subject.library, versions, seen].append(subject.name)

    entries, unread = list(unstable_entries(subjects)), set()
    for (case, library, versions, seen), names in sorted(groups.items(), key=str):
        if (defect := defect_of(library, seen.cause)) is None:
            unread.add(f"{library} {seen.cause}")
            continue
        entries.append(
            {
                "case": case,
                "cause": seen.cause,
                "subject": names[0] if len(names) == 1 else sorted(names),
                "versions": versions,
                "observed": seen.observed,
                **({"noisy": True} if seen.is_noise else {}),
                "reason": defect.reason,
            }
        )
    write_atomically(KNOWN, "\n".join([HEADER, *(entry_text("divergence", e) for e in entries)]))
    print(f"{len(entries)} entries")
    if unread:
        sys.exit(
            "Left out, since reasons.toml does not explain them:\n" + "\n".join(sorted(unread))
        )


if __name__ == "__main__":
    main(sys.argv[1:])
