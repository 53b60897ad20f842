"""Stored checks as pytest items, one for each subject. This is what runs in xdist's workers."""

from collections.abc import Iterator
from typing import Any

import msgspec
import pytest

from tapecheck.core.errors import UsageError
from tapecheck.core.results import CheckRecord, Finding
from tapecheck.core.verdict import Verdict
from tapecheck.frameworks import parse_subject
from tapecheck.run.findings import finding_of
from tapecheck.run.settings import RunConfig
from tapecheck.run.suite import StoredCheck
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import About, Host


class CheckResult(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What an item sends to the process that makes the results: its verdict, before the gate."""

    check: str
    subject: str
    not_run: str | None = None
    about: About | None = None
    verdict: dict[str, Any] = {}
    """The fields of the `Verdict`, but for its failure, which travels as the finding."""
    finding: Finding | None = None

    def through_gate(
        self, check: StoredCheck, config: RunConfig
    ) -> tuple[CheckRecord, Finding | None]:
        assert self.about is not None
        gate = config.gate(parse_subject(self.subject), self.about)
        return gate.checked(check, Verdict(**self.verdict), self.finding)


class CheckRunner:
    """Runs checks. Items come subject by subject, so one live host is enough."""

    def __init__(self, config: RunConfig) -> None:
        self.config = config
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
            self._host = Host(subject, self.config.limits)
        return self._host

    def _judge(self, check: StoredCheck, host: Host) -> CheckResult:
        verdict = check.attempt(host)
        finding = None
        if verdict.failure:
            witness = check.content if isinstance(check.content, msgspec.Struct) else None
            finding = finding_of(verdict.failure, host, witness, check.id)
        return CheckResult(
            check=check.id,
            subject=host.subject.text,
            about=host.about,
            verdict=vars(verdict) | {"failure": None},
            finding=finding,
        )


class Checks(pytest.Collector):
    def __init__(self, *, checks: list[StoredCheck], bench: CheckRunner, **node: Any) -> None:
        super().__init__(**node)
        self.checks, self.bench = checks, bench

    def collect(self) -> Iterator[pytest.Item]:
        for subject in self.bench.config.subjects:
            for check in self.checks:
                name = f"{check.id}[{subject.name}]"
                yield CheckItem.from_parent(
                    self, name=name, check=check, subject=subject, bench=self.bench
                )


class CheckItem(pytest.Item):
    def __init__(
        self, *, check: StoredCheck, subject: Subject, bench: CheckRunner, **node: Any
    ) -> None:
        super().__init__(**node)
        self.check, self.subject, self.bench = check, subject, bench
        self.receipt: CheckResult | None = None

    def runtest(self) -> None:
        self.receipt = self.bench.run(self.check, self.subject)
        if self.receipt.not_run:
            pytest.skip(self.receipt.not_run)  # The session fails for it, once.
        record, finding = self.receipt.through_gate(self.check, self.bench.config)
        if record.problem:
            script = f"\n\n{finding.source}" if finding else ""
            pytest.fail(f"{self.name}: {record.problem}{script}", pytrace=False)
        if finding:
            pytest.xfail(f"{record.status}: {finding.reason or finding.summary}")
        if record.status != "pass":
            pytest.skip(f"{record.status}: {record.reason}")

    def reportinfo(self) -> tuple[str, int, str]:
        return "tapecheck", 0, self.name
