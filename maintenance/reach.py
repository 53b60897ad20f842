"""Measuring and ranking the catalogue.

The results are those of `check`, and of `fuzz` for causes that have no stored check. They add to
the releases on which each cause is live, and each new cause is replayed to find its reach.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import tomlkit
from packaging.version import Version

from tapecheck.core.defects import (
    CATALOGUE,
    MEASUREMENTS,
    Measurement,
    checked_releases,
    defect_of,
    measurements,
)
from tapecheck.core.files import write_atomically
from tapecheck.core.reach import Reach, gravity
from tapecheck.core.results import Finding, Results, SubjectRecord
from tapecheck.frameworks import parse_subject
from tapecheck.run.corpus import witness_from
from tapecheck.run.findings import measure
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
            is_shipped = subject.version in checked_releases(subject.library, subject.mode)
            if is_shipped and defect_of(subject.library, finding.cause):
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


def replayed(seen: dict[Key, list[Seen]]) -> Iterator[Measurement]:
    """One for each cause, as soon as it is made, and as yet with no releases."""
    by_subject = defaultdict(list)
    for each in seen.values():
        subject, finding = max(each, key=lambda one: one.plainness)
        by_subject[f"{subject.library}=={subject.version},mode={subject.mode}"].append(finding)
    for name, findings in by_subject.items():
        with Host(parse_subject(name)) as host:
            for finding in findings:
                if reach := replay(finding, host) or finding.reach:
                    print(f"Measured {finding.cause} on {name}: {reach.severity}", flush=True)
                    yield Measurement(
                        framework=host.subject.library,
                        cause=finding.cause,
                        releases={},
                        flaw=finding.flaw,
                        reach=reach,
                    )


def with_releases(known: dict[Key, Measurement], seen: dict[Key, list[Seen]]) -> list[Measurement]:
    """Less the causes that have left the catalogue."""
    return [
        msgspec.structs.replace(one, releases=releases(seen.get(key, []), one.releases))
        for key, one in sorted(known.items())
        if defect_of(*key)
    ]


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


def measure_catalogue(all_results: Iterable[Results]) -> None:
    """Write `reach.jsonl`, after each replay lest it be lost, and then the severities."""
    seen, known = sightings(all_results), dict(measurements())

    def write() -> None:
        lines = msgspec.json.Encoder().encode_lines([{"format": 1}, *with_releases(known, seen)])
        write_atomically(MEASUREMENTS, lines.decode())

    for one in replayed({key: each for key, each in seen.items() if key not in known}):
        known[one.framework, one.cause] = one
        write()
    write()
    ranked = with_severities(CATALOGUE.read_text(encoding="utf-8"), known.values())
    write_atomically(CATALOGUE, ranked)
