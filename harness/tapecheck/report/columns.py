"""Results regrouped by subject: a column holds all that any run says of one."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from tapecheck.cases.trial import CaseReader
from tapecheck.core.results import CheckRecord, Finding, Results, Status, SubjectRecord
from tapecheck.frameworks import framework_of
from tapecheck.frameworks.registry import modes_of
from tapecheck.ops.table import OPS
from tapecheck.probes.printer import ProbePrinter
from tapecheck.report.defects import catalogued
from tapecheck.script import Mode
from tapecheck.subject.framework import Profile

FAILING: frozenset[Status] = frozenset({"fail", "known", "noted"})
WORST_FIRST: tuple[Status, ...] = ("fail", "known", "noted", "inconclusive", "pass", "unsupported")
_LONGEST_FILE_NAME = 100

OpCell = tuple[str, str | None, int | None]


class Identity(NamedTuple):
    """What tells subjects apart. Their names do not: every release may have been called `tf`."""

    library: str
    version: str
    mode: Mode
    device: str
    absent: str
    """The name of a subject that did not run, which may have no version to go by."""

    @classmethod
    def of(cls, subject: SubjectRecord) -> "Identity":
        library = subject.library or subject.name.split(",")[0].split("==")[0]
        absent = "" if subject.not_run is None else subject.name
        device = f"emulated {subject.emulated}" if subject.emulated else subject.device
        return cls(library, subject.version, subject.mode, device, absent)

    @property
    def release(self) -> Version:
        try:
            return Version(self.version)
        except InvalidVersion:
            return Version("0")


class ColumnCheck(NamedTuple):
    record: CheckRecord
    finding: Finding | None
    """From the same file, since the ids of findings mean nothing outside it."""

    @property
    def gravity(self) -> tuple[bool, int]:
        return bool(self.record.problem), -WORST_FIRST.index(self.record.status)


def advice(finding: Finding, record: CheckRecord) -> str:
    """What the gate says of the check that showed a finding, less what the finding says itself."""
    return record.problem.removeprefix(finding.summary.removeprefix(f"{record.case}: ")).strip()


def witness_of(cause: str) -> str:
    """The id of the stored check that shows a known defect."""
    return f"found/{cause}"


def file_name(text: str) -> str:
    """A name that is safe in a URL and on any file system, and that no other text has."""
    safe = re.sub(r"[^a-z0-9._-]+", "-", text.lower()).strip(".-")[:_LONGEST_FILE_NAME]
    if safe and safe == text:
        return safe
    return f"{safe or 'x'}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


@dataclass(eq=False)
class Column:
    identity: Identity
    record: SubjectRecord
    runs: list[int] = field(default_factory=list)
    problems: set[str] = field(default_factory=set)
    checks: dict[str, ColumnCheck] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)
    """By cause."""
    fuzzed: Counter[Status] = field(default_factory=Counter)
    features: Counter[str] = field(default_factory=Counter)
    pairs: set[str] = field(default_factory=set)
    unconfirmed: set[str] = field(default_factory=set)
    _stored_ops: dict[OpCell, Counter[Status]] = field(default_factory=lambda: defaultdict(Counter))
    _fuzzed_ops: dict[OpCell, Counter[Status]] = field(default_factory=lambda: defaultdict(Counter))

    @property
    def ran(self) -> bool:
        return self.record.not_run is None

    @property
    def profile(self) -> Profile:
        library = self.identity.library
        framework = framework_of(library)
        return framework.profile if framework else Profile(name=library, title=library, rank=9)

    @property
    def engine(self) -> str | None:
        """The name of the framework on which it runs, whose defects it has too."""
        framework = modes_of(self.identity.library).get(self.identity.mode)
        return framework.profile.engine.name if framework and framework.profile.engine else None

    def takes(self, op: str | None) -> bool:
        """Whether a check of this op, or else one of the tape, can apply to the subject."""
        return _takes(self.identity.library, self.identity.mode, op)

    @property
    def title(self) -> str:
        return self.profile.title or self.identity.library

    @property
    def variant(self) -> list[str]:
        """The mode and the device, unless they are the usual ones."""
        mode, device = self.identity.mode, self.identity.device
        return [part for part in (mode, device) if part not in ("eager", "cpu", "")]

    @cached_property
    def label(self) -> str:
        if not self.ran and not self.identity.version:
            return self.record.name
        name = f"{self.title} {self.identity.version}".strip()
        return f"{name} ({', '.join(self.variant)})" if self.variant else name

    @cached_property
    def id(self) -> str:
        """Names the subject in links and files, whatever other subjects the site has."""
        library, version, _, _, absent = self.identity
        parts = [absent, version, "not-run"] if absent else [library, version, *self.variant]
        return file_name("-".join(filter(None, parts)))

    @property
    def stored(self) -> Counter[Status]:
        return Counter(check.record.status for check in self.checks.values())

    @property
    def ops(self) -> dict[OpCell, Counter[Status]]:
        cells = self._stored_ops.keys() | self._fuzzed_ops.keys()
        return {cell: self._stored_ops[cell] + self._fuzzed_ops[cell] for cell in cells}

    @property
    def surprises(self) -> int:
        """How many things fail the gate. The checks of an unexpected finding count as one."""
        causes = {cause for cause, finding in self.findings.items() if finding.status == "fail"}
        others = [
            record
            for record, finding in self.checks.values()
            if (record.problem or record.status == "fail")
            and not (finding and finding.cause in causes)
        ]
        return len(causes) + len(others) + len(self.problems)

    def add(self, number: int, results: Results, subject: SubjectRecord) -> None:
        """Take in a run. Fresh programs add up; a stored check counts once, at its worst."""
        self.runs.append(number)
        self.problems.update(results.problems, subject.lost)
        own = (finding for finding in results.findings if finding.subject == subject.name)
        findings = [catalogued(finding, self.identity.library) for finding in own]
        records = [record for record in results.checks if record.subject == subject.name]
        self._add_checks(records, findings)
        for finding in findings:
            rivals = (self.findings.get(finding.cause, finding), finding)
            self.findings[finding.cause] = min(rivals, key=_plainest)
        for row in results.ops:
            if row.subject != subject.name:
                continue
            if records:
                self._stored_ops[row.op, row.dtype, row.order] |= Counter(row.counts)
            else:
                self._fuzzed_ops[row.op, row.dtype, row.order] += Counter(row.counts)
        if not records:
            self.fuzzed += Counter(subject.counts)
        self.features.update(subject.features)
        self.pairs.update(subject.pairs)
        self.unconfirmed.update(subject.unconfirmed)

    def _add_checks(self, records: list[CheckRecord], findings: list[Finding]) -> None:
        by_id = {finding.id: finding for finding in findings}
        for record in records:
            check = ColumnCheck(record, by_id.get(record.finding or ""))
            earlier = self.checks.get(record.case)
            if earlier is None or check.gravity > earlier.gravity:
                self.checks[record.case] = check


@cache
def _takes(library: str, mode: Mode, op: str | None) -> bool:
    if (framework := modes_of(library).get(mode)) is None:
        return True
    if op not in OPS:
        return framework.part(CaseReader) is not None
    printer = framework.part(ProbePrinter)
    return printer is not None and OPS[op].home in printer.homes


def _plainest(finding: Finding) -> tuple[int, bool, float]:
    # A stored check ran on the other subjects too, so it says more than a fresh program does.
    return WORST_FIRST.index(finding.status), finding.case is None, finding.oddness


def _place(column: Column) -> tuple[object, ...]:
    library, version, mode, device, absent = column.identity
    release, profile = column.identity.release, column.profile
    variant = device != "cpu", device, [*profile.modes, mode].index(mode)
    return profile.rank, library, absent, release, version, *variant


def columns_of(runs: Sequence[Results]) -> list[Column]:
    """One column a subject, by library and then from the oldest release to the newest."""
    columns: dict[Identity, Column] = {}
    for number, results in enumerate(runs):
        for subject in results.subjects:
            identity = Identity.of(subject)
            columns.setdefault(identity, Column(identity, subject)).add(number, results, subject)
    return sorted(columns.values(), key=_place)
