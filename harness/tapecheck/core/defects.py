"""The catalogue of known defects, what was measured of their causes, and on which releases."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

import msgspec
from packaging.version import Version

import tapecheck_cases
from tapecheck.core.reach import Reach, Severity
from tapecheck.script import Mode

SHIPPED = Path(tapecheck_cases.__file__).parent
CATALOGUE = SHIPPED / "defects.toml"
MEASUREMENTS = SHIPPED / "reach.jsonl"
RELEASES = SHIPPED / "releases.toml"

SUITE = 3
"""The edition of the shipped checks. Raise it in a release that adds some."""

_UPGRADE = re.compile(r"Upgrade to ([\d.]*\d)(, or |\. Or, |\.$)")


class Measurement(msgspec.Struct, frozen=True, kw_only=True):
    """Where one catalogued cause is live."""

    framework: str
    cause: str
    releases: dict[Mode, list[str]]
    """For each mode, the releases on which it was seen."""
    flaw: str
    reach: Reach
    """On the newest of those."""


class Defect(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The head of `defects.toml` explains each field."""

    id: str
    framework: str
    title: str
    severity: Severity | None = None
    root_cause: str
    workaround: str
    reports: Sequence[str] = ()
    confirmed: str
    causes: Sequence[str]
    unstable: bool = False

    @property
    def explanation(self) -> str:
        return f"{self.title}. {self.root_cause}"

    @property
    def measurements(self) -> list[Measurement]:
        found = (measurements().get((self.framework, cause)) for cause in self.causes)
        return [measurement for measurement in found if measurement]

    def way_round(self, release: Version) -> str:
        """Without the advice to upgrade, to one who has. Some defects are mended only in part."""
        advice = _UPGRADE.match(self.workaround)
        if not advice or release < Version(advice[1]):
            return self.workaround
        rest = self.workaround[advice.end() :] or "None is known."
        return rest[0].upper() + rest[1:]

    def releases(self, mode: Mode = "eager") -> list[str]:
        """The checked releases on which it is live, the oldest first."""
        seen = {release for one in self.measurements for release in one.releases.get(mode, ())}
        return sorted(seen, key=Version)

    def mended_in(self, mode: Mode = "eager") -> str | None:
        """The checked release that follows the last one with the defect, if there is one."""
        live, checked = self.releases(mode), checked_releases(self.framework, mode)
        return next(iter(checked[checked.index(live[-1]) + 1 :]), None) if live else None


@cache
def catalogue() -> dict[str, Defect]:
    """By id."""
    defects = msgspec.convert(msgspec.toml.decode(CATALOGUE.read_bytes())["defect"], list[Defect])
    return {defect.id: defect for defect in defects}


@cache
def _by_cause() -> dict[tuple[str, str], Defect]:
    return {(one.framework, cause): one for one in catalogue().values() for cause in one.causes}


def defect_of(framework: str, cause: str) -> Defect | None:
    return _by_cause().get((framework, cause))


@cache
def measurements() -> dict[tuple[str, str], Measurement]:
    """By framework and cause."""
    _header, _, lines = MEASUREMENTS.read_bytes().partition(b"\n")
    decoded = msgspec.json.Decoder(Measurement).decode_lines(lines)
    return {(one.framework, one.cause): one for one in decoded}


def known_modes(framework: str, cause: str) -> Collection[Mode]:
    """Those in which a catalogued cause was seen. Until that is measured, any may have it."""
    if measured := measurements().get((framework, cause)):
        return measured.releases
    every = {mode for modes in release_table().get(framework, {}).values() for mode in modes}
    return every if defect_of(framework, cause) else ()


@cache
def release_table() -> dict[str, dict[str, list[Mode]]]:
    """By framework and release, the oldest first: the modes that the shipped data covers."""
    releases = msgspec.toml.decode(RELEASES.read_bytes())["releases"]
    return msgspec.convert(releases, dict[str, dict[str, list[Mode]]])


def checked_releases(framework: str, mode: Mode = "eager") -> list[str]:
    """The releases that the shipped data covers, the oldest first."""
    return [number for number, modes in release_table().get(framework, {}).items() if mode in modes]
