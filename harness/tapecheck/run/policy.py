"""What a run accepts, and what that comes to for one subject."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import msgspec
from packaging.version import InvalidVersion, Version

from tapecheck.core.defects import catalogue
from tapecheck.core.errors import UsageError
from tapecheck.core.reach import SEVERITIES, Severity, gravity
from tapecheck.core.results import Finding
from tapecheck.core.verdict import MILD_KINDS
from tapecheck.run.expectations import (
    Divergence,
    Expectations,
    Placed,
    Unsupported,
    shipped_expectations,
)
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import About

# What is noted, and fails a run only when asked.
_TOLERATED = frozenset({*MILD_KINDS, "accidental"})
BELOW_FAIL_ON = "It is new, but below the severity in --fail-on."


@dataclass(frozen=True)
class Tolerance:
    """Which failures without an entry are only noted."""

    names: frozenset[str] = _TOLERATED
    least: Severity = "low"
    """The lowest severity that fails."""

    @classmethod
    def failing_on(cls, names: Iterable[str]) -> Self:
        asked = {name.lower() for name in names}
        for name in asked - {*SEVERITIES, *_TOLERATED}:
            choices = ", ".join([*SEVERITIES, *sorted(_TOLERATED)])
            raise UsageError(f"cannot fail on `{name}`: use {choices}")
        severities = [severity for severity in SEVERITIES if severity in asked] or ["low"]
        # A loss of accuracy is a low defect, while a convention or an accident is no defect.
        failing = asked | {"accuracy"} if "low" in asked else asked
        return cls(_TOLERATED - failing, severities[-1])

    def noted(self, finding: Finding, standing: str | None = None) -> Finding | None:
        """The finding as one that fails no run, if it is."""
        mild: str | None = finding.kind if finding.kind in MILD_KINDS else None
        if standing in _TOLERATED and finding.kind not in ("crash", "timeout"):
            mild = mild or standing
        if mild in self.names:
            return msgspec.structs.replace(finding, status="noted")
        if mild is None and gravity(finding.severity) > gravity(self.least):
            return msgspec.structs.replace(finding, status="noted", reason=BELOW_FAIL_ON)
        return None


@dataclass(frozen=True)
class Expected:
    """What is expected of one subject. The keys are in lower case."""

    by_case: dict[str, list[Placed[Divergence]]]
    borrowed: dict[str, list[Placed[Divergence]]]
    """Entries that accept a failure, and do not mind its absence."""
    presumed: dict[str, list[Placed[Divergence]]]
    """The same from neighbouring releases, for one that the shipped data lacks."""
    by_cause: dict[str, list[Placed[Divergence]]]
    lists: list[Placed[Unsupported]]
    """Of the checks that are not judged: the user's own, then the shipped one."""

    @property
    def own_suite(self) -> int:
        """The edition of the shipped checks that the user's file was written for."""
        return max(
            (placed.entry.suite for placed in self.lists if not placed.is_shipped), default=1
        )


@dataclass(frozen=True)
class Policy:
    """It travels to workers, each of which has the shipped entries itself."""

    own: Expectations = field(default_factory=Expectations)
    uses_shipped: bool = True
    tolerance: Tolerance = Tolerance()

    def expected(self, subject: Subject, about: About) -> Expected:
        has_releases = about.engine or subject.framework.profile.package
        shipped = shipped_expectations() if self.uses_shipped and has_releases else Expectations()
        own = self.own.about(subject, about.version)
        strict = [*own.divergences, *shipped.about(subject, about.version).divergences]
        # A defect known on a CPU is no news on a GPU or through a wrapper, nor is its absence.
        plain = replace(subject, library=about.engine or subject.library, device="cpu")
        version = about.engine_version or about.version
        borrowed = shipped.about(plain, version)
        presumed = [
            placed
            for other in _neighbours(version, shipped.series(plain))
            for placed in shipped.about(plain, other).divergences
            if placed not in borrowed.divergences
        ]
        live = [*borrowed.divergences, *presumed]
        # After an upgrade, the list of the release before it is what should still hold.
        lists = (own.unsupported or self.own.about(subject, None).unsupported)[-1:]
        return Expected(
            by_case=_index(strict, lambda entry: entry.case),
            borrowed=_index(borrowed.divergences, lambda entry: entry.case),
            presumed=_index(presumed, lambda entry: entry.case),
            by_cause=_kindred(live, shipped.about(plain, None))
            | _index([*own.divergences, *live], lambda entry: entry.cause),
            lists=[*lists, *(borrowed.unsupported if subject.device == "cpu" else ())],
        )


def _neighbours(version: str, shipped: list[Version]) -> list[str]:
    """The nearest series before a release and after it, unless its own is shipped."""
    try:
        own = Version(".".join(map(str, Version(version).release[:2])))
    except InvalidVersion:
        return []
    before, after = [x for x in shipped if x < own], [x for x in shipped if x > own]
    return [] if own in shipped else [str(x) for x in before[-1:] + after[:1]]


def _kindred(
    now: list[Placed[Divergence]], ever: Expectations
) -> dict[str, list[Placed[Divergence]]]:
    """The entries of a live defect stand for all of its causes, but for those that were mended."""
    stored = {placed.entry.cause for placed in ever.divergences}
    return {
        cause.lower(): entries
        for defect, entries in _index(now, lambda entry: entry.defect).items()
        for cause in catalogue()[defect].causes
        if cause not in stored
    }


def _index(
    entries: Iterable[Placed[Divergence]], key: Callable[[Divergence], str | None]
) -> dict[str, list[Placed[Divergence]]]:
    index: dict[str, list[Placed[Divergence]]] = {}
    for placed in entries:
        if name := key(placed.entry):
            index.setdefault(name.strip().lower(), []).append(placed)
    return index
