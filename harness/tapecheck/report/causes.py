"""Findings grouped by cause, with where each cause stands on every subject."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from tapecheck.core.results import Finding, Status
from tapecheck.core.verdict import Kind
from tapecheck.report.columns import FAILING, WORST_FIRST, Column, witness_of
from tapecheck.report.defects import importance_of

# `other`: a check that shows the cause elsewhere fails here too, but for another cause.
# `unseen`: no such check ran here, and fuzzing did not meet the cause, which proves nothing.
# `moot`: its op does not apply to the subject.
Presence = Status | Literal["other", "unseen", "absent", "moot"]


@dataclass(frozen=True)
class CauseSightings:
    name: str
    sightings: dict[Column, Finding]
    """The most telling first: the unexpected, then the newest release in the plainest mode."""
    checks: list[str]
    """The stored checks that show it on some subject."""
    presence: dict[Column, Presence]

    @property
    def lead(self) -> Finding:
        return next(iter(self.sightings.values()))


def causes_of(columns: Sequence[Column]) -> list[CauseSightings]:
    """The unexpected first, then the worst, and ordinary inputs before odd ones."""
    sightings: dict[str, dict[Column, Finding]] = defaultdict(dict)
    checks: dict[str, set[str]] = defaultdict(set)
    for column in columns:
        for name, finding in column.findings.items():
            sightings[name][column] = finding
            checks[name].update(filter(None, [finding.case]))
            if any(witness_of(name) in other.checks for other in columns):
                checks[name].add(witness_of(name))
        for check in column.checks.values():
            if check.finding:
                checks[check.finding.cause].add(check.record.case)
    causes = [
        CauseSightings(
            name,
            _most_telling_first(seen),
            sorted(checks[name]),
            {column: _presence(column, name, checks[name], seen) for column in columns},
        )
        for name, seen in sightings.items()
    ]
    return sorted(causes, key=_importance)


def _most_telling_first(seen: dict[Column, Finding]) -> dict[Column, Finding]:
    def weight(column: Column) -> tuple[object, ...]:
        status = WORST_FIRST.index(seen[column].status)
        return -status, column.identity.release, -len(column.variant)

    return {column: seen[column] for column in sorted(seen, key=weight, reverse=True)}


def _presence(
    column: Column, cause: str, checks: set[str], seen: dict[Column, Finding]
) -> Presence:
    if cause in column.findings:
        return column.findings[cause].status
    statuses = {column.checks[name].record.status for name in checks if name in column.checks}
    # Its own witness says more than the checks that it shares with other defects.
    if (witness := column.checks.get(witness_of(cause))) and witness.record.status == "pass":
        return "pass"
    if statuses & FAILING:
        return "other"
    if statuses:
        return min(statuses, key=WORST_FIRST.index)
    if cause in column.unconfirmed:
        return "inconclusive"
    if not any(column.takes(finding.op) for finding in seen.values()):
        return "moot"
    return "unseen" if column.fuzzed else "absent"


def _importance(cause: CauseSightings) -> tuple[object, ...]:
    lead = cause.lead
    status, kind = WORST_FIRST.index(lead.status), get_args(Kind).index(lead.kind)
    severity = min(importance_of(finding) for finding in cause.sightings.values())
    return status, severity, round(lead.oddness), kind, lead.order or 1, cause.name
