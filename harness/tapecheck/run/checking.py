"""Running stored checks, and making results of them. The command and the plugin share this."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import msgspec

from tapecheck.cases.trial import record_of
from tapecheck.core.errors import UsageError
from tapecheck.core.results import JUDGED, CheckRecord, Finding, Results
from tapecheck.core.verdict import Verdict
from tapecheck.frameworks import parse_subject
from tapecheck.run.findings import finding_of, passing_errors
from tapecheck.run.settings import RunConfig
from tapecheck.run.suite import StoredCheck
from tapecheck.run.totals import RunInfo, SubjectTotals, results_of
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import About, Host, Limits


class CheckResult(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One check's verdict before the gate, as it travels to the process that makes the results."""

    check: str
    subject: str
    not_run: str | None = None
    about: About | None = None
    verdict: dict[str, Any] = {}
    """The fields of the `Verdict`, but for its failure, which travels as the finding."""
    was_run: bool = False
    """Whether the subject had all that the script needs."""
    finding: Finding | None = None
    passing_errors: list[Finding] = []

    def through_gate(
        self, check: StoredCheck, config: RunConfig
    ) -> tuple[CheckRecord, Finding | None, list[Finding]]:
        """With the check's own finding, and those of its process."""
        assert self.about is not None
        gate = config.gate(parse_subject(self.subject), self.about)
        verdict = Verdict(**self.verdict)
        record, finding = gate.checked(check, verdict, self.finding, was_run=self.was_run)
        return record, finding, list(map(gate.fuzzed, self.passing_errors))


class CheckRunner:
    """Checks come subject by subject, so one live host is enough."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._host: Host | None = None
        self._refusals: dict[Subject, str] = {}

    def run(self, check: StoredCheck, subject: Subject) -> CheckResult:
        if subject not in self._refusals:
            try:
                host = self._host_of(subject)
            except UsageError as error:
                self._refusals[subject] = str(error)
            else:
                return self._judge(check, host)
        return CheckResult(check=check.id, subject=subject.text, not_run=self._refusals[subject])

    def close(self) -> None:
        if self._host:
            self._host.close()
            self._host = None

    def _host_of(self, subject: Subject) -> Host:
        if self._host is None or self._host.subject != subject:
            self.close()
            self._host = Host(subject, self._limits)
        return self._host

    def _judge(self, check: StoredCheck, host: Host) -> CheckResult:
        runs = host.runs
        verdict = check.attempt(host)
        failure = verdict.failure
        return CheckResult(
            check=check.id,
            subject=host.subject.text,
            about=host.about,
            verdict=vars(verdict) | {"failure": None},
            was_run=host.runs > runs,
            finding=finding_of(failure, host, check.content, check.id) if failure else None,
            passing_errors=passing_errors(host),
        )


class ResultCollector:
    """Makes results of what the checks gave, in whatever order it comes."""

    def __init__(self, checks: Sequence[StoredCheck], info: RunInfo) -> None:
        self._checks, self._info = checks, info
        self._results: dict[tuple[str, str], CheckResult] = {}
        self.problems: list[str] = []
        self.done = 0

    def add(self, result: CheckResult | str) -> None:
        """Or why a check could not be judged, which is a fault of ours."""
        self.done += 1
        if isinstance(result, str):
            self.problems.append(result)
        else:
            self._results[result.subject, result.check] = result

    def results(self, config: RunConfig) -> Results:
        all_totals = [SubjectTotals(subject) for subject in config.subjects]
        records = []
        for totals, check in product(all_totals, self._checks):
            if (result := self._results.get((totals.subject.text, check.id))) is None:
                continue
            if result.not_run:
                totals.not_run = result.not_run
                continue
            record, finding, others = result.through_gate(check, config)
            totals.about = result.about
            totals.enter(Verdict(**result.verdict), record.status, filter(None, [finding, *others]))
            if config.scope.ops and record.status in JUDGED:
                totals.tally.ops |= check.ops
            records.append(record)
        for totals in all_totals:
            if totals.about:
                own = [record for record in records if record.subject == totals.subject.name]
                totals.mended = config.gate(totals.subject, totals.about).mended(own)
        results = results_of(all_totals, config, self._info, self.problems)
        results.checks = records
        results.cases = [record_of(check.case) for check in self._checks if check.case]
        return results
