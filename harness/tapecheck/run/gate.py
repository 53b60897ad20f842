"""Verdicts held against expectations: what fails a run, and what to do about it."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from tapecheck.core.causes import Cause
from tapecheck.core.results import JUDGED, CheckRecord, Finding, Results
from tapecheck.core.verdict import Failure, Verdict
from tapecheck.probes.referee.result import VALUE_IS_OFF
from tapecheck.run.expectations import Divergence, Placed
from tapecheck.run.policy import Policy
from tapecheck.run.suite import StoredCheck, shipped_by_id
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import About

_UPDATE = "`--expect FILE --update`"
_KEEP_YOUR_OWN = "If that is right here, keep your own list, with --no-known and --update."


class Gate:
    """The gate of one subject."""

    def __init__(self, policy: Policy, subject: Subject, about: About) -> None:
        self._subject, self._tolerance = subject, policy.tolerance
        self._expected = policy.expected(subject, about)

    def fuzzed(
        self,
        finding: Finding,
        replay: Callable[[StoredCheck], Failure | None] = lambda _: None,
        alias: str = "",
    ) -> Finding:
        """A fresh finding is known by its cause, or else by `alias`, unless it has become worse.

        One defect is wrong by more at some inputs than at others. So a finding beyond its entry's
        flaw is still known if the entry's own check, replayed, fails just as the entry says.
        """
        if self._subject.device != "cpu" and Cause.parse(finding.cause).op == "process":
            return replace(finding, status="noted", reason="A device fails now and then.")
        by_cause = self._expected.by_cause
        entries = by_cause.get(finding.cause.lower()) or by_cause.get(alias.lower(), [])
        for placed in entries:
            if placed.entry.admits(finding.kind, finding.flaw):
                return self._known(finding, placed)
        for placed in entries:
            check = shipped_by_id().get((placed.entry.case or "").strip().lower())
            now = replay(check) if check else None
            if now and placed.entry.accepts(now.kind, now.observed, now.flaw):
                return self._known(finding, placed)
        if entries:
            pinned, place = entries[0].entry.flaw, entries[0].place
            reason = f"Its flaw is `{finding.flaw}`, but {place} accepts only `{pinned}`."
            finding = replace(finding, reason=reason)
        return self._tolerance.noted(finding) or finding

    def checked(
        self, check: StoredCheck, verdict: Verdict, finding: Finding | None, *, was_run: bool
    ) -> tuple[CheckRecord, Finding | None]:
        """A stored check is known by its id, and only while it fails as its entry says."""
        record = CheckRecord(
            case=check.id,
            subject=self._subject.name,
            status=verdict.status,
            rule=check.case.rule if check.case else None,
            op=verdict.op,
            dtype=verdict.dtype,
            order=verdict.order,
            reason=verdict.reason,
        )
        problem = ""
        own = next(iter(self._expected.by_case.get(check.id.lower(), ())), None)
        if finding:
            finding, problem = self._failed(check, finding, own)
            record = replace(
                record,
                status=finding.status,
                op=verdict.op or finding.op,
                reason=finding.reason,
                kind=finding.kind,
                observed=finding.observed,
                flaw=finding.flaw,
                finding=finding.id,
            )
        elif own and not (
            own.entry.noisy or _rests_on_peers(own) or _is_excused(own, check, verdict)
        ):
            now = "passes" if verdict.status == "pass" else f"is {verdict.status}"
            problem = f"it {now}, but {own.place} expects a failure. {_remedy(own, 'Remove')}"
        problem = problem or self.lost(check, verdict, was_run=was_run) or self._gained(record)
        return replace(record, problem=problem), finding

    def _failed(
        self, check: StoredCheck, finding: Finding, own: Placed[Divergence] | None
    ) -> tuple[Finding, str]:
        name, expected = check.id.lower(), self._expected
        borrowed = expected.borrowed.get(name, [])
        for placed in [own] if own else borrowed:
            if placed.entry.accepts(finding.kind, finding.observed, finding.flaw):
                return self._known(finding, placed), ""
        # Another release or device rounds otherwise, so there only the flaw is held to.
        elsewhere = borrowed if self._subject.device != "cpu" else []
        for placed in [] if own else [*elsewhere, *expected.presumed.get(name, [])]:
            if placed.entry.admits(finding.kind, finding.flaw):
                return self._known(finding, placed), ""
        for placed in [] if own else expected.by_cause.get(finding.cause.lower(), []):
            is_later = not placed.is_shipped and check.since > expected.own_suite
            if is_later and placed.entry.admits(finding.kind, finding.flaw):
                return self._known(finding, placed), ""  # The file was written before this check.
        noted = self._tolerance.noted(finding, check.case.standing if check.case else None)
        if own and not (noted and own.entry.noisy):
            pinned = own.entry.observed or f"the flaw `{own.entry.flaw}`"
            now = f"it now gives {finding.observed}, but {own.place} expects {pinned}"
            return finding, f"{now}. {_remedy(own, 'Correct')}"
        if noted:
            return noted, ""
        summary = finding.summary.removeprefix(f"{check.id}: ")
        return finding, f"{summary} Fix it, or accept it with {_UPDATE}."

    def _known(self, finding: Finding, placed: Placed[Divergence]) -> Finding:
        entry = placed.entry
        defect = entry.defect.lower() if entry.defect else finding.defect
        presumed = placed in self._expected.presumed.get((entry.case or "").lower(), ())
        why = f"Presumed from releases {entry.versions}. {entry.why}" if presumed else entry.why
        return replace(
            finding, status="known", known=True, reason=why, defect=defect, presumed=presumed
        )

    def mended(self, records: Iterable[CheckRecord]) -> set[str]:
        """The presumed defects whose checks all ran, and none failed as a defect does."""
        sound = {record.case.lower() for record in records if record.status in ("pass", "noted")}
        cases = [(case, x.entry) for case, some in self._expected.presumed.items() for x in some]
        return {entry.defect for _, entry in cases if entry.defect and not entry.noisy} - {
            entry.defect for case, entry in cases if case not in sound
        }

    def lost(self, check: StoredCheck, verdict: Verdict, *, was_run: bool) -> str:
        """What to say of a check that was judged when a list was written, and now is not."""
        if verdict.status in JUDGED:
            return ""
        for placed in self._expected.lists:
            if (listed := placed.entry.listed(verdict.status)) is None:
                continue
            if check.id.lower() in listed:
                return ""
            if check.since > placed.entry.suite or _is_excused(placed, check, verdict):
                continue
            now = f"it has become {verdict.status} ({verdict.reason})"
            if not placed.is_shipped:
                return f"{now}. Restore that, or add it to {placed.place} with --update."
            # A wrapper may leave out names, and the shipped list knows no check of the user's.
            is_ours = shipped_by_id().get(check.id.lower()) is check
            if is_ours and (was_run or not self._subject.is_own):
                return f"{now}, but {placed.place} has it judged on this release. {_KEEP_YOUR_OWN}"
        return ""

    def _gained(self, record: CheckRecord) -> str:
        for placed in self._expected.lists:
            if placed.is_shipped or record.status == "unsupported":
                continue
            if record.case.lower() in (placed.entry.listed("unsupported") or ()):
                return f"it is supported now. Remove it from {placed.place} with --update."
        return ""


def _rests_on_peers(placed: Placed[Divergence]) -> bool:
    """Where a third back end is installed, it may side with this one."""
    return Cause.parse(placed.entry.cause or "").way == "peer-value"


def _is_excused(placed: Placed[Any], check: StoredCheck, verdict: Verdict) -> bool:
    """The shipped data is of x86 processors with float16. Another may lack that dtype, or lose a
    few more digits of a value at the edge where a witness lies."""
    is_rounding = check.family == "found" and verdict.reason == VALUE_IS_OFF.reason
    return placed.is_shipped and (is_rounding or verdict.reason.endswith(" dtype:float16"))


def _remedy(placed: Placed[Divergence], verb: str) -> str:
    return _KEEP_YOUR_OWN if placed.is_shipped else f"{verb} the entry, or rerun with --update."


def obstacles(results: Results) -> list[str]:
    """Why the run, or a part of it, could not be made."""
    lines = list(results.problems)
    for subject in results.subjects:
        if subject.not_run:
            lines.append(subject.not_run)
        elif results.run.part:
            continue  # Another shard may have had all that it can judge.
        elif not subject.judged and results.run.stopped:
            lines.append(f"nothing was checked on {subject.name}: the run was stopped too soon.")
        elif not subject.judged:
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
    lost = any(subject.lost for subject in results.subjects)
    return int(unexpected or lost or any(check.problem for check in results.checks))
