"""Verdicts held against expectations: what fails a run, and what to do about it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from tapecheck.core.errors import UsageError
from tapecheck.core.results import CheckRecord, Finding, Results
from tapecheck.core.verdict import MILD_KINDS, Verdict
from tapecheck.run.expectations import KNOWN, Divergence, Expected, Placed
from tapecheck.run.suite import StoredCheck

# What is noted, and fails a run only when asked.
TOLERATED = frozenset({*MILD_KINDS, "accidental"})

_UPDATE = "`--expect FILE --update`"


def tolerated_but(fail_on: Iterable[str]) -> frozenset[str]:
    asked = {name.lower() for name in fail_on}
    for name in asked - TOLERATED:
        raise UsageError(f"cannot fail on `{name}`: use {', '.join(sorted(TOLERATED))}")
    return TOLERATED - asked


@dataclass(frozen=True)
class Gate:
    """The gate of one subject."""

    subject: str
    expected: Expected
    tolerated: Collection[str]

    def fuzzed(self, finding: Finding) -> Finding:
        """A fresh finding is known by its cause."""
        if placed := self.expected.by_cause.get(finding.cause.lower()):
            return _known(finding, placed)
        is_noted = finding.kind in self.tolerated
        return replace(finding, status="noted" if is_noted else "fail", known=False, reason="")

    def checked(
        self, check: StoredCheck, verdict: Verdict, finding: Finding | None
    ) -> tuple[CheckRecord, Finding | None]:
        """A stored check is known by its id, and only while it gives what was observed."""
        record = CheckRecord(
            case=check.id,
            subject=self.subject,
            status=verdict.status,
            rule=check.case.rule if check.case else None,
            op=verdict.op,
            dtype=verdict.dtype,
            reason=verdict.reason,
        )
        problem = ""
        if finding:
            finding, problem = self._failed(check, finding)
            record = replace(
                record,
                status=finding.status,
                op=verdict.op or finding.op,
                reason=finding.reason,
                kind=finding.kind,
                observed=finding.observed,
                finding=finding.id,
            )
        elif (placed := self.expected.by_case.get(check.id.lower())) and not placed.entry.noisy:
            now = "passes" if verdict.status == "pass" else f"is {verdict.status}"
            problem = f"it {now}, but {placed.place} expects a failure. {_remedy(placed, 'Remove')}"
        return replace(record, problem=problem or self._support(check, verdict)), finding

    def _failed(self, check: StoredCheck, finding: Finding) -> tuple[Finding, str]:
        key = check.id.lower()
        own = self.expected.by_case.get(key)
        placed = own or self.expected.borrowed.get(key)
        if placed and placed.entry.accepts(finding.observed, finding.kind):
            return _known(finding, placed), ""
        if own:
            return finding, (
                f"it now gives {finding.observed}, but {own.place} expects {own.entry.observed}. "
                + _remedy(own, "Correct")
            )
        standing = check.case.standing if check.case else None
        is_fatal = finding.kind in ("crash", "timeout")
        if finding.kind in self.tolerated or (standing in self.tolerated and not is_fatal):
            return replace(finding, status="noted"), ""
        summary = finding.summary.removeprefix(f"{check.id}: ")
        return finding, f"{summary} Fix it, or accept it with {_UPDATE}."

    def _support(self, check: StoredCheck, verdict: Verdict) -> str:
        if (placed := self.expected.unsupported) is None:
            return ""
        is_listed = check.id.lower() in map(str.lower, placed.entry.cases)
        if verdict.status == "unsupported" and not is_listed:
            return (
                f"it has become unsupported ({verdict.reason}). Restore that, or add it to"
                f" {placed.place} with --update."
            )
        if verdict.status != "unsupported" and is_listed:
            return f"it is supported now. Remove it from {placed.place} with --update."
        return ""


def _known(finding: Finding, placed: Placed[Divergence]) -> Finding:
    return replace(finding, status="known", known=True, reason=placed.entry.reason)


def _remedy(placed: Placed[Divergence], verb: str) -> str:
    if placed.path == KNOWN:
        return "The shipped list does not hold here: keep your own, with --no-known and --update."
    return f"{verb} the entry, or rerun with --update."


def obstacles(results: Results) -> list[str]:
    """Why the run, or a part of it, could not be made."""
    lines = list(results.problems)
    for subject in results.subjects:
        judged = sum(subject.counts[status] for status in ("pass", "fail", "known", "noted"))
        if subject.not_run:
            lines.append(subject.not_run)
        elif not judged:
            lines.append(
                f"nothing was checked on {subject.name}: {subject.counts['unsupported']} checks"
                f" were unsupported and {subject.counts['inconclusive']} inconclusive. Select"
                f" others{'' if results.checks else ', or allow more time'}."
            )
    return lines


def exit_status(results: Results) -> int:
    if obstacles(results):
        return 2
    unexpected = any(finding.status == "fail" for finding in results.findings)
    return int(unexpected or any(check.problem for check in results.checks))
