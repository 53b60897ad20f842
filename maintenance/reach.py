"""Measure and rank the catalogue: `python maintenance/reach.py [--all] RESULTS...`.

Give it results of `check`, and of `fuzz` for causes that have no stored check. It adds the releases
on which each cause is live, replays each new one (or `--all`) to find its reach, and writes each
defect's severity into the catalogue.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
import tomlkit
from packaging.version import Version

from tapecheck.core.defects import CATALOGUE, MEASUREMENTS, Measurement, defect_of, measurements
from tapecheck.core.files import write_atomically
from tapecheck.core.reach import Reach, gravity
from tapecheck.core.results import Finding, Results, SubjectRecord
from tapecheck.frameworks import parse_subject
from tapecheck.run.corpus import witness_from
from tapecheck.run.findings import measure
from tapecheck.run.output import read_results
from tapecheck.run.suite import StoredCheck, shipped_by_id
from tapecheck.subject.supervisor import Host

Key = tuple[str, str]
"""A framework and a cause."""


class Seen(NamedTuple):
    subject: SubjectRecord
    finding: Finding

    @property
    def plainness(self) -> tuple[Version, bool, bool]:
        """The newest release, in the mode that compiles least, by a witness that was shrunk."""
        is_shrunk = (self.finding.case or "found/").startswith("found/")
        # Where eager mode compiles, it does so for each op of a script apart.
        usual = parse_subject(self.subject.library)
        is_cheap = (self.subject.mode == usual.mode) != usual.compiles
        return Version(self.subject.version), is_cheap, is_shrunk


def sightings(all_results: Iterable[Results]) -> dict[Key, list[Seen]]:
    by_cause = defaultdict(list)
    for results in all_results:
        subjects = {subject.name: subject for subject in results.subjects}
        for finding in results.findings:
            subject = subjects[finding.subject]
            if defect_of(subject.library, finding.cause):
                by_cause[subject.library, finding.cause].append(Seen(subject, finding))
    return by_cause


def replay(finding: Finding, host: Host) -> Reach | None:
    """None if it no longer fails."""
    if finding.witness:
        check = StoredCheck(finding.id, witness_from(finding.witness, finding.id))
    else:
        check = shipped_by_id()[str(finding.case).lower()]
    failure = check.attempt(host).failure
    return measure(failure, host, check.content) if failure else None


def measured(seen: dict[Key, list[Seen]], earlier: dict[Key, Measurement]) -> list[Measurement]:
    by_subject = defaultdict(list)
    for key, each in seen.items():
        subject, finding = max(each, key=lambda one: one.plainness)
        by_subject[f"{subject.library}=={subject.version},mode={subject.mode}"].append(
            (key, finding)
        )
    reaches = {key: one.reach for key, one in earlier.items()}
    flaws = {key: finding.flaw for pairs in by_subject.values() for key, finding in pairs}
    for name, pairs in by_subject.items():
        if waiting := [pair for pair in pairs if pair[0] not in reaches]:
            with Host(parse_subject(name)) as host:
                for key, finding in waiting:
                    reaches[key] = replay(finding, host) or finding.reach
                    print(name, finding.cause, getattr(reaches[key], "severity", None), flush=True)
    fresh = {
        key: Measurement(
            framework=key[0],
            cause=key[1],
            releases=releases(each, earlier[key].releases if key in earlier else {}),
            flaw=earlier[key].flaw if key in earlier else flaws[key],
            reach=reach,
        )
        for key, each in seen.items()
        if (reach := reaches[key])
    }
    kept = {key: one for key, one in earlier.items() if defect_of(*key)}
    return [one for _, one in sorted((kept | fresh).items())]


def releases(seen: list[Seen], earlier: dict[str, list[str]]) -> dict[str, list[str]]:
    by_mode = defaultdict(set, {mode: set(numbers) for mode, numbers in earlier.items()})
    for subject, _ in seen:
        by_mode[subject.mode].add(subject.version)
    return {mode: sorted(by_mode[mode], key=Version) for mode in sorted(by_mode)}


def with_severities(catalogue: str, known: Iterable[Measurement]) -> str:
    """A defect has the severity of its worst cause."""
    document = tomlkit.parse(catalogue)
    severities = {(one.framework, one.cause): one.reach.severity for one in known}
    for defect in document["defect"]:
        ranks = [severities.get((defect["framework"], cause)) for cause in defect["causes"]]
        if worst := min(ranks, key=gravity):
            defect["severity"] = worst
    return tomlkit.dumps(document)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("--all", action="store_true", help="Replay measured causes too.")
    options = parser.parse_args()
    seen = sightings(map(read_results, options.results))
    known = measured(seen, {} if options.all else measurements())
    lines = msgspec.json.Encoder().encode_lines([{"format": 1}, *known])
    write_atomically(MEASUREMENTS, lines.decode())
    write_atomically(CATALOGUE, with_severities(CATALOGUE.read_text(encoding="utf-8"), known))


if __name__ == "__main__":
    main()
