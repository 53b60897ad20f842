"""Expectations files: the accepted divergences, and the checks that a subject cannot run."""

import re
import tomllib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from tapecheck.core.errors import UsageError
from tapecheck.core.files import read_text
from tapecheck.core.observation import same_observation
from tapecheck.core.records import convert, fold_case, require_format, unknown
from tapecheck.core.verdict import Kind
from tapecheck.frameworks import parse_subject
from tapecheck.run.suite import SHIPPED
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import About

FORMAT = 1
MOST_MEGABYTES = 5
KNOWN = SHIPPED / "known.toml"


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
    """`check` holds `case` to what was `observed`. `fuzz` accepts any finding with this `cause`."""

    reason: str
    case: str | None = None
    observed: str | None = None
    cause: str | None = None
    noisy: bool = False
    """What is observed is rounding noise: another run may give other numbers, or pass."""

    def accepts(self, observed: str, kind: Kind | None) -> bool:
        is_noise = self.noisy and kind in ("wrong", "nonfinite", "accuracy")
        return is_noise or same_observation(self.observed or "", observed)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.case is None and self.cause is None:
            raise ValueError("a divergence needs a `case`, a `cause`, or both")
        if self.case is not None and self.observed is None:
            raise ValueError(f"say what is `observed` for `{self.case}`")
        if not self.reason.strip():
            raise ValueError("give a `reason`")


class Unsupported(Entry, kw_only=True, forbid_unknown_fields=True):
    """All the checks that a subject cannot run: any other must stay supported."""

    cases: list[str]


E = TypeVar("E", bound=Entry)


@dataclass(frozen=True)
class Placed(Generic[E]):
    entry: E
    path: Path
    line: int

    @property
    def place(self) -> str:
        return f"{self.path.name if self.path == KNOWN else self.path}:{self.line}"


@dataclass(frozen=True)
class Expectations:
    """The entries of some files. Where two say something of one check, the earlier counts."""

    divergences: tuple[Placed[Divergence], ...] = ()
    unsupported: tuple[Placed[Unsupported], ...] = ()

    def __add__(self, other: "Expectations") -> "Expectations":
        return Expectations(
            self.divergences + other.divergences, self.unsupported + other.unsupported
        )

    def require_cases(self, ids: Collection[str], among: Callable[[str], bool] = bool) -> None:
        """Refuse an entry whose case is `among` those that must exist, and is none of `ids`."""
        known = {name.lower() for name in ids}
        named = [(placed.place, [placed.entry.case]) for placed in self.divergences]
        named += [(placed.place, list(placed.entry.cases)) for placed in self.unsupported]
        for place, cases in named:
            for case in cases:
                if case and case.lower() not in known and among(case.lower()):
                    raise UsageError(f"{place}: {unknown('case', case, ids)}")

    def of(self, subject: Subject, about: About) -> "Expected":
        own = [placed for placed in self.divergences if placed.entry.names(subject, about.version)]
        # A defect known on a CPU is no news on a GPU or through a wrapper, nor is its absence.
        plain = replace(subject, library=about.engine or subject.library, device="cpu")
        borrowed = [
            placed
            for placed in self.divergences
            if placed.path == KNOWN
            and placed.entry.names(plain, about.engine_version or about.version)
        ]
        # After an upgrade, the list of the release before it is what should still hold.
        lists = [p for p in self.unsupported if p.entry.names(subject, about.version)] or [
            p for p in self.unsupported if p.entry.names(subject, None)
        ]
        return Expected(
            by_case=_index(own, lambda entry: entry.case),
            borrowed=_index(borrowed, lambda entry: entry.case),
            by_cause=_index([*own, *borrowed], lambda entry: entry.cause),
            unsupported=lists[-1] if lists else None,
        )


@dataclass(frozen=True)
class Expected:
    """What is expected of one subject. The keys are in lower case."""

    by_case: dict[str, Placed[Divergence]]
    borrowed: dict[str, Placed[Divergence]]
    by_cause: dict[str, Placed[Divergence]]
    unsupported: Placed[Unsupported] | None


def load_expectations(own: Path | None, *, known: bool) -> Expectations:
    files = [*([own] if own else []), *([KNOWN] if known else [])]
    return sum(map(read_expectations, files), Expectations())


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


def _index(
    entries: Iterable[Placed[Divergence]], key: Callable[[Divergence], str | None]
) -> dict[str, Placed[Divergence]]:
    index: dict[str, Placed[Divergence]] = {}
    for placed in entries:
        if name := key(placed.entry):
            index.setdefault(name.strip().lower(), placed)
    return index


@cache
def _range(versions: str) -> SpecifierSet:
    return SpecifierSet("" if versions.strip() == "*" else versions)


@cache
def _within(version: str, versions: str, release: str | None) -> bool:
    wanted = _range(versions) & _range(f"=={release.partition('rc')[0]}.*" if release else "*")
    try:
        return wanted.contains(Version(version).base_version)
    except InvalidVersion:
        return not len(wanted)
