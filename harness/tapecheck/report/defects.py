"""Findings grouped by defect: by the catalogue, or else by the reason that accepts them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from tapecheck.core.defects import Defect, catalogue, defect_of, measurements
from tapecheck.core.exposure import importance
from tapecheck.core.reach import SEVERITIES, Severity, gravity
from tapecheck.core.results import Finding, Results
from tapecheck.core.wording import counted


@dataclass
class DefectGroup:
    key: str
    """The catalogue's id, or else the reason."""
    record: Defect | None
    findings: list[Finding] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.record.title if self.record else self.key

    @property
    def severity(self) -> Severity | None:
        """That of its worst finding."""
        return min((finding.severity for finding in self.findings), key=gravity)


def catalogued(finding: Finding, library: str) -> Finding:
    """Results that are older than the catalogue get what it says of their causes."""
    defect = defect_of(library, finding.cause)
    if finding.severity is None and defect and finding.status == "known":
        finding.defect = defect.id
        if measured := measurements().get((library, finding.cause)):
            finding.severity, finding.reach = measured.reach.severity, measured.reach
    return finding


def defect_key(finding: Finding) -> str | None:
    """None unless it is known. An entry that gives no reason joins its finding to no other."""
    if finding.status != "known":
        return None
    return finding.defect or finding.reason or finding.cause


def defects_of(findings: Iterable[Finding]) -> list[DefectGroup]:
    """The known defects that these findings show, those that models meet first."""
    groups: dict[str, DefectGroup] = {}
    for finding in findings:
        if key := defect_key(finding):
            groups.setdefault(key, DefectGroup(key, catalogue().get(key))).findings.append(finding)
    return sorted(groups.values(), key=lambda group: importance(group.key, group.severity))


def importance_of(finding: Finding) -> tuple[int, ...]:
    """What is unexpected is ranked by its severity alone."""
    return importance(defect_key(finding), finding.severity)


def known_headline(results: Results) -> str | None:
    defects = defects_of(results.findings)
    counts = Counter(defect.severity for defect in defects)
    ranks = ", ".join(f"{counts[one]} {one}" for one in SEVERITIES if counts[one])
    return counted(len(defects), "known defect") + (ranks and f": {ranks}") if defects else None


def ranked(text: str, severity: Severity | None) -> str:
    return f"[{severity}] {text}" if severity else text


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: gravity(finding.severity))
