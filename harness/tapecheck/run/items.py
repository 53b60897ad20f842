"""Stored checks as pytest items, one for each subject. This is what runs in xdist's workers."""

from collections.abc import Iterator
from typing import Any

import pytest

from tapecheck.run.checking import CheckResult, CheckRunner
from tapecheck.run.settings import RunConfig
from tapecheck.run.suite import StoredCheck
from tapecheck.subject.naming import Subject


class Checks(pytest.Collector):
    def __init__(self, *, checks: list[StoredCheck], run_config: RunConfig, **node: Any) -> None:
        super().__init__(**node)
        self.checks, self.run_config = checks, run_config
        self.runner = CheckRunner(run_config.limits)
        self.config.add_cleanup(self.runner.close)

    def collect(self) -> Iterator[pytest.Item]:
        for subject in self.run_config.subjects:
            for check in (check for check in self.checks if check.applies_to(subject)):
                name = f"{check.id}[{subject.name}]"
                yield CheckItem.from_parent(self, name=name, check=check, subject=subject)


class CheckItem(pytest.Item):
    def __init__(self, *, check: StoredCheck, subject: Subject, **node: Any) -> None:
        super().__init__(**node)
        self.check, self.subject = check, subject
        self.result: CheckResult | None = None

    def runtest(self) -> None:
        assert isinstance(self.parent, Checks)
        self.result = self.parent.runner.run(self.check, self.subject)
        if self.result.not_run:
            pytest.skip(self.result.not_run)  # The session fails for it, once.
        record, finding, others = self.result.through_gate(self.check, self.parent.run_config)
        if record.problem:
            script = f"\n\n{finding.source}" if finding else ""
            pytest.fail(f"{self.name}: {record.problem}{script}", pytrace=False)
        for other in others:
            if other.status == "fail":
                pytest.fail(f"{self.name}: {other.summary}\n\n{other.source}", pytrace=False)
        if finding:
            pytest.xfail(f"{record.status}: {finding.reason or finding.summary}")
        if record.status != "pass":
            pytest.skip(f"{record.status}: {record.reason}")

    def reportinfo(self) -> tuple[str, int, str]:
        return "tapecheck", 0, self.name
