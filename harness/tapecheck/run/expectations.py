"""Expectations files: the accepted divergences, and the checks that a subject goes without."""

import re
import tomllib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from tapecheck.core.defects import SHIPPED, catalogue
from tapecheck.core.errors import UsageError
from tapecheck.core.files import read_text
from tapecheck.core.flaws import is_within
from tapecheck.core.observation import same_observation
from tapecheck.core.records import convert, fold_case, require_format, unknown
from tapecheck.core.results import Status
from tapecheck.core.verdict import Kind
from tapecheck.frameworks import parse_subject
from tapecheck.subject.naming import NIGHTLY, Subject

FORMAT = 2
MOST_MEGABYTES = 5
KNOWN = SHIPPED / "known.toml"

# How alike two names are when one or two letters are mistyped.
_MISSPELT = 0.8


class Entry(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    subject: str | list[str]
    versions: str = "*"

    def __post_init__(self) -> None:
        try:
            _range(self.versions)
            if not self.subjects:
                raise ValueError("`subject` names no subject")
        except InvalidSpecifier:
            raise ValueError(f"`{self.versions}` is no version range like >=2.15,<2.20") from None
        except UsageError as error:
            raise ValueError(str(error)) from None

    @property
    def subjects(self) -> list[Subject]:
        return list(
            map(parse_subject, [self.subject] if isinstance(self.subject, str) else self.subject)
        )

    def names(self, subject: Subject, version: str | None) -> bool:
        """Whether it is about this library, mode and device, at this version if one is given."""
        return any(
            (named.library, named.mode, named.device)
            == (subject.library, subject.mode, subject.device)
            and (version is None or _within(version, self.versions, named.release))
            for named in self.subjects
        )


class Divergence(Entry, kw_only=True, forbid_unknown_fields=True):
    """`check` holds `case` to what was `observed`, or else to the `flaw`.

    `fuzz` accepts a finding with this `cause`, unless it is worse than the `flaw`.
    """

    reason: str = ""
    defect: str | None = None
    """An id in the catalogue, which gives the reason."""
    case: str | None = None
    observed: str | None = None
    cause: str | None = None
    flaw: str | None = None
    noisy: bool = False
    """The result varies between runs or processors: it may be any wrong number, or pass."""

    def accepts(self, kind: Kind | None, observed: str, flaw: str) -> bool:
        """Whether its case may fail so."""
        if self.observed is None or self.is_noise(kind):
            return self.admits(kind, flaw)
        return same_observation(self.observed, observed)

    def admits(self, kind: Kind | None, flaw: str) -> bool:
        """Whether its cause may fail so, at any input."""
        if self.flaw is None or self.is_noise(kind):
            return True
        pinned = " ".join(self.flaw.lower().split()).split(" or ")
        return any(is_within(flaw, one) for one in pinned)

    def is_noise(self, kind: Kind | None) -> bool:
        return self.noisy and kind in ("wrong", "nonfinite", "accuracy")

    @property
    def why(self) -> str:
        known = catalogue()[self.defect.lower()].explanation if self.defect else ""
        return f"{known} {self.reason}".strip()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.case is None and self.cause is None:
            raise ValueError("a divergence needs a `case`, a `cause`, or both")
        if self.case is not None and self.observed is None and self.flaw is None:
            raise ValueError(f"say what is `observed` for `{self.case}`")
        if self.defect and self.defect.lower() not in catalogue():
            raise ValueError(unknown("defect", self.defect, catalogue()))
        if not self.why:
            raise ValueError("give a `reason`")


class Unsupported(Entry, kw_only=True, forbid_unknown_fields=True):
    """All the checks that are not judged on a subject: any other must stay judged."""

    cases: list[str]
    inconclusive: list[str] | None = None
    """Without this list, any check may be inconclusive."""
    suite: int = 1
    """The edition of the shipped checks that it was written for. It says nothing of later ones."""

    def listed(self, status: Status) -> Collection[str] | None:
        """In lower case."""
        cases = self.cases if status == "unsupported" else self.inconclusive
        return None if cases is None else {case.strip().lower() for case in cases}


E = TypeVar("E", bound=Entry)


@dataclass(frozen=True)
class Placed(Generic[E]):
    entry: E
    path: Path
    line: int

    @property
    def is_shipped(self) -> bool:
        return self.path == KNOWN

    @property
    def place(self) -> str:
        return f"{self.path.name if self.is_shipped else self.path}:{self.line}"


@dataclass(frozen=True)
class Expectations:
    """The entries of one file. Where two say something of one check, the earlier counts."""

    divergences: tuple[Placed[Divergence], ...] = ()
    unsupported: tuple[Placed[Unsupported], ...] = ()

    def require_cases(self, ids: Collection[str], among: Callable[[str], bool] = bool) -> None:
        """Refuse an entry whose case is `among` those that must exist, and is none of `ids`."""
        known = {name.lower() for name in ids}
        named = [(placed.place, [placed.entry.case]) for placed in self.divergences]
        named += [
            (placed.place, [*placed.entry.cases, *(placed.entry.inconclusive or ())])
            for placed in self.unsupported
        ]
        for place, cases in named:
            for case in cases:
                if case and case.lower() not in known and among(case.lower()):
                    raise UsageError(f"{place}: {unknown('case', case, ids)}")

    def strangers(self, subjects: Collection[Subject]) -> list[str]:
        """A remark if the file is about none of these. A list under a misspelt name is refused,
        since it would guard nothing."""
        for subject in subjects:
            if subject.is_own and not self.about(subject, None).unsupported:
                others = _places(p for p in self.unsupported if not _is_about(p, subjects))
                if close := get_close_matches(subject.name, others, n=1, cutoff=_MISSPELT):
                    raise UsageError(
                        f"{others[close[0]]}: this list names no subject of this run, but"
                        f" `{close[0]}`; did you mean `{subject.name}`?"
                    )
        entries: list[Placed[Any]] = [*self.divergences, *self.unsupported]
        if not entries or any(_is_about(placed, subjects) for placed in entries):
            return []
        name = next(iter(subjects)).name
        [nearest] = get_close_matches(name, _places(entries), n=1, cutoff=0)
        return [
            f"{entries[0].path} names no subject of this run: `{nearest}` is nearest to `{name}`."
        ]

    def series(self, subject: Subject) -> list[Version]:
        """The first release of each series for which the subject has a list, the oldest first."""
        ranges = (_range(x.entry.versions) for x in self.unsupported if _is_about(x, [subject]))
        return sorted(Version(x.version) for each in ranges for x in each if x.operator == ">=")

    def about(self, subject: Subject, version: str | None) -> "Expectations":
        """The entries that name this subject, at this version if one is given."""
        return Expectations(
            tuple(placed for placed in self.divergences if placed.entry.names(subject, version)),
            tuple(placed for placed in self.unsupported if placed.entry.names(subject, version)),
        )


def _is_about(placed: Placed[E], subjects: Iterable[Subject]) -> bool:
    return any(placed.entry.names(subject, None) for subject in subjects)


def _places(entries: Iterable[Placed[E]]) -> dict[str, str]:
    """By the name of each subject."""
    return {one.name: placed.place for placed in entries for one in placed.entry.subjects}


@cache
def shipped_expectations() -> Expectations:
    return read_expectations(KNOWN)


def read_expectations(path: Path) -> Expectations:
    text = read_text(path, most_megabytes=MOST_MEGABYTES)
    try:
        data = fold_case(tomllib.loads(text), path)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None
    if data:  # An empty file is a good start.
        require_format(data, path, newest=FORMAT, of="an expectations file")
    for key in data.keys() - {"format", "divergence", "unsupported"}:
        line = _lines(text, rf"\[*\s*{re.escape(key)}\b")[:1] or [1]
        raise UsageError(
            f"{path}:{line[0]}: {unknown('table', key, ['divergence', 'unsupported'])}"
        )
    return Expectations(
        _entries(data, "divergence", Divergence, path, text),
        _entries(data, "unsupported", Unsupported, path, text),
    )


def _entries(
    data: dict[str, Any], name: str, kind: type[E], path: Path, text: str
) -> tuple[Placed[E], ...]:
    tables = data.get(name, [])
    lines = _lines(text, rf"\[\[\s*{name}\s*\]\]")
    if not isinstance(tables, list) or len(lines) != len(tables):
        raise UsageError(f"{path}: begin each `{name}` entry with a line `[[{name}]]`")
    return tuple(
        Placed(convert(table, kind, f"{path}:{line}"), path, line)
        for table, line in zip(tables, lines, strict=True)
    )


def _lines(text: str, start: str) -> list[int]:
    """The numbers of the lines that begin so. `tomllib` keeps no positions."""
    pattern = re.compile(rf"\s*{start}", re.IGNORECASE)
    return [number for number, line in enumerate(text.split("\n"), 1) if pattern.match(line)]


@cache
def _range(versions: str) -> SpecifierSet:
    return SpecifierSet("" if versions.strip() == "*" else versions)


@cache
def _within(version: str, versions: str, release: str | None) -> bool:
    pin = "*" if release in (None, NIGHTLY) else f"=={str(release).partition('rc')[0]}.*"
    wanted = _range(versions) & _range(pin)
    try:
        return wanted.contains(Version(version).base_version)
    except InvalidVersion:
        return not len(wanted)
