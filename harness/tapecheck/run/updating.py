"""Bringing an expectations file up to date with a run. Every comment in it is kept."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from packaging.version import InvalidVersion, Version
from tomlkit.items import Array

from tapecheck.core.defects import SUITE
from tapecheck.core.files import read_text, write_atomically
from tapecheck.core.results import CheckRecord, Results, Status, SubjectRecord
from tapecheck.core.wording import counted, printable
from tapecheck.frameworks import parse_subject
from tapecheck.run.expectations import FORMAT, MOST_MEGABYTES, Divergence, Entry, Unsupported

_INTRODUCTION = "# What tapecheck expects. `tapecheck check --expect FILE --update` maintains it.\n"
_ENTRY_HEADER = re.compile(r"^([ \t]*\[\[\s*(?:divergence|unsupported)\s*\]\].*\n)", re.I | re.M)
_FORMAT_LINE = re.compile(r"^([ \t]*format[ \t]*=[ \t]*)\d+", re.I | re.M)
# A string comes first, so that a `#` inside one is passed over. Only a comment is captured.
_COMMENT = re.compile(r'''""".*?"""|'{3}.*?'{3}|"(?:\\.|[^"\\])*"|'[^']*'|(#[^\n]*)''', re.DOTALL)
_LISTS: dict[str, Status] = {"cases": "unsupported", "inconclusive": "inconclusive"}


def update(path: Path, results: Results, reason: str | None) -> list[str]:
    """Touch only the entries about the checks and subjects that ran. Gives a line a change."""
    file = _File(read_text(path, most_megabytes=MOST_MEGABYTES) if path.exists() else _INTRODUCTION)
    findings = {finding.id: finding for finding in results.findings}
    for record in results.subjects:
        if not (checks := [check for check in results.checks if check.subject == record.name]):
            continue
        ran = _Ran(record)
        for check in file.settle_divergences(ran, checks):
            finding = findings[check.finding or ""]
            summary = finding.summary if finding.case == check.case else f"as {finding.case}."
            cause = {} if finding.cause == check.case else {"cause": finding.cause}
            why = reason or f"Unreviewed: {summary}"
            # Some releases of tomlkit spell an escape code in a way that tomllib cannot read.
            account = {"observed": check.observed, "flaw": check.flaw, "reason": printable(why)}
            file.add("divergence", {"case": check.case, **cause, **ran.fields, **account})
            file.changes.append(f"Accepted {check.case} on {record.name}: {check.observed}")
        if file.settle_unsupported(ran, checks):
            counts = (counted(record.counts.get(s, 0), f"{s} check") for s in _LISTS.values())
            file.changes.append(f"Listed {' and '.join(counts)} on {record.name}")
    newline = "\r\n" if path.exists() and b"\r\n" in path.read_bytes() else "\n"
    write_atomically(path, file.text().replace("\n", newline))
    return file.changes


def entry_text(name: str, fields: dict[str, Any]) -> str:
    """Lists of checks have one a line."""
    lists = {key: _listing(fields[key]) for key in _LISTS if key in fields}
    return f"[[{name}]]\n{tomlkit.dumps(fields | lists)}"


def _listing(cases: Iterable[str]) -> Array:
    listed = tomlkit.array().multiline(True)
    listed.extend(cases)
    return listed


def _comments(text: str) -> Counter[str]:
    return Counter(comment.rstrip() for comment in _COMMENT.findall(text) if comment)


class _Ran:
    """A subject that ran, as entries name it."""

    def __init__(self, record: SubjectRecord) -> None:
        self.subject = parse_subject(f"{record.library},mode={record.mode},device={record.device}")
        self.version = record.version
        self.series = None
        if self.subject.framework.profile.package:  # A tape's author wants one list for all.
            with suppress(InvalidVersion):
                version = Version(record.version)
                self.series = f"{version.major}.{version.minor}.*"
        versions = f"=={self.series}" if self.series else "*"
        self.fields = {"subject": self.subject.name, "versions": versions}

    def is_named_by(self, entry: Entry) -> bool:
        return entry.names(self.subject, self.version)

    def is_all_of(self, entry: Entry) -> bool:
        """Whether the entry is about no other subject or release."""
        first, *others = entry.subjects
        is_pinned = entry.versions.replace(" ", "") in (f"=={self.series}", f"=={self.version}")
        return not others and (is_pinned or self.series is None or first.release is not None)


class _Block:
    """An entry's header line, and all that follows it up to the next."""

    def __init__(self, header: str, body: str) -> None:
        self.name = (
            "divergence" if "divergence" in header.partition("#")[0].lower() else "unsupported"
        )
        self.header = header
        self._comments = _comments(header + body)
        self.body = tomlkit.parse(body)
        self.is_removed = False

    @property
    def fields(self) -> dict[str, Any]:
        return {key.lower(): value for key, value in self.body.unwrap().items()}

    def key(self, name: str) -> str:
        """The key as the user spelled it."""
        return next((key for key in self.body if key.lower() == name), name)

    def text(self) -> str:
        """The comments of whatever was removed follow, each on a line of its own."""
        text = "" if self.is_removed else self.header + tomlkit.dumps(self.body)
        orphans = "".join(
            f"{comment}\n" for comment in (self._comments - _comments(text)).elements()
        )
        return f"{text}{orphans}\n" if orphans else text

    def relist(self, name: str, cases: set[str]) -> None:
        """Those that stay keep their places, and their comments."""
        listed = self.body.setdefault(self.key(name), _listing([]))
        assert isinstance(listed, Array)
        before = set(listed)
        for case in before - cases:
            listed.remove(case)
        listed.extend(sorted(cases - before))
        listed.multiline(True)


class _File:
    def __init__(self, text: str) -> None:
        self._top, *rest = _ENTRY_HEADER.split(text if text.endswith("\n") else f"{text}\n")
        self._blocks = [_Block(*pair) for pair in zip(rest[::2], rest[1::2], strict=True)]
        self._added: list[_Block] = []
        self.changes: list[str] = []
        if not tomlkit.parse(self._top):
            self._top += f"format = {FORMAT}\n"

    def text(self) -> str:
        top = _FORMAT_LINE.sub(rf"\g<1>{FORMAT}", self._top) if self.changes else self._top
        old = top + "".join(block.text() for block in self._blocks)
        return "\n".join([old.rstrip("\n") + "\n", *(block.text() for block in self._added)])

    def add(self, name: str, fields: dict[str, Any]) -> None:
        header, body = entry_text(name, fields).split("\n", 1)
        self._added.append(_Block(f"{header}\n", body))

    def _named(self, name: str) -> list[_Block]:
        return [b for b in self._blocks + self._added if b.name == name and not b.is_removed]

    def settle_divergences(self, ran: _Ran, checks: list[CheckRecord]) -> list[CheckRecord]:
        """Correct or withdraw the entries that no longer hold, and give the failures with none."""
        by_case = {check.case.lower(): check for check in checks}
        covered = set()
        for block in self._named("divergence"):
            entry = Divergence(**block.fields)
            check = by_case.get((entry.case or "").strip().lower())
            if check is None or not ran.is_named_by(entry):
                continue
            if check.finding and entry.accepts(check.kind, check.observed, check.flaw):
                covered.add(check.case)
            elif entry.noisy and not check.finding:
                continue
            elif check.finding and ran.is_all_of(entry):
                block.body[block.key("observed")] = check.observed
                block.body[block.key("flaw")] = check.flaw
                covered.add(check.case)
                self.changes.append(f"Corrected {check.case} on {check.subject}: {check.observed}")
            else:
                self._withdraw(block, entry, ran)
                self.changes.append(f"Withdrew {check.case} on {check.subject}")
        return [check for check in checks if check.status == "fail" and check.case not in covered]

    def settle_unsupported(self, ran: _Ran, checks: list[CheckRecord]) -> bool:
        """Whether the lists had to change."""
        lists = {key: {c.case for c in checks if c.status == s} for key, s in _LISTS.items()}
        tried = {check.case.lower() for check in checks}
        for block in self._named("unsupported"):
            entry = Unsupported(**block.fields)
            if not ran.is_named_by(entry):
                continue
            for key, cases in lists.items():
                cases |= {case for case in block.fields.get(key, ()) if case.lower() not in tried}
            if entry.suite == SUITE and all(
                set(map(str.lower, lists[key])) == entry.listed(s) for key, s in _LISTS.items()
            ):
                return False
            if ran.is_all_of(entry):
                block.body[block.key("suite")] = SUITE
                for key, cases in lists.items():
                    block.relist(key, cases)
                return True
            self._withdraw(block, entry, ran)
        listed = {key: sorted(cases) for key, cases in lists.items()}
        self.add("unsupported", {**ran.fields, "suite": SUITE, **listed})
        return True

    def _withdraw(self, block: _Block, entry: Entry, ran: _Ran) -> None:
        """Make an entry silent about the subject that ran, and leave what it says of others."""
        written = [entry.subject] if isinstance(entry.subject, str) else entry.subject
        mine = [text for text in written if ran.is_named_by(Entry(subject=text))]
        if others := [text for text in written if text not in mine]:
            self.add(block.name, block.fields | {"subject": others})
            block.body[block.key("subject")] = mine[0]
        if ran.is_all_of(Entry(subject=mine[0], versions=entry.versions)):
            block.is_removed = True
        else:
            before = "" if entry.versions.strip() == "*" else f"{entry.versions},"
            block.body[block.key("versions")] = f"{before}!={ran.series}"
