"""tapecheck's part in a pytest session: an item for each check and subject, and their results."""

import shlex
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import msgspec
import pytest

from tapecheck.core.errors import UsageError
from tapecheck.run.checking import CheckResult, CheckRunner, ResultCollector
from tapecheck.run.gate import obstacles
from tapecheck.run.output import prepare, write_all
from tapecheck.run.settings import RunConfig, Settings
from tapecheck.run.suite import StoredCheck
from tapecheck.run.totals import RunInfo
from tapecheck.subject.naming import Subject


class Checks(pytest.Collector):
    def __init__(self, *, plugin: "SessionPlugin", **node: Any) -> None:
        super().__init__(**node)
        self.plugin = plugin

    def collect(self) -> Iterator[pytest.Item]:
        for subject in self.plugin.config.subjects:
            for check in (
                check for check in self.plugin.checks if self.plugin.config.runs(check, subject)
            ):
                name = f"{check.id}[{subject.name}]"
                yield CheckItem.from_parent(self, name=name, check=check, subject=subject)


class CheckItem(pytest.Item):
    def __init__(self, *, check: StoredCheck, subject: Subject, **node: Any) -> None:
        super().__init__(**node)
        self.check, self.subject = check, subject
        self.result: CheckResult | None = None

    def runtest(self) -> None:
        assert isinstance(self.parent, Checks)
        plugin = self.parent.plugin
        self.result = plugin.runner.run(self.check, self.subject)
        if self.result.not_run:
            pytest.skip(self.result.not_run)  # The session fails for it, once.
        record, finding, others = self.result.through_gate(self.check, plugin.config)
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


class SessionPlugin:
    """Adds the items, writes their results, and fails a session that could not have them."""

    def __init__(self, settings: Settings, info: RunInfo, out: Path | None) -> None:
        self.config, self._out = RunConfig(settings), out
        self.checks = self.config.stored_checks()
        if out:
            prepare(out)
        self.runner = CheckRunner(settings.limits)
        self._collector = ResultCollector(self.checks, info)
        self._obstacles: list[str] = []
        self._remarks: list[str] = []

    @pytest.hookimpl(tryfirst=True)  # Before `-k` is applied.
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        checks = Checks.from_parent(session, name="tapecheck", nodeid="tapecheck", plugin=self)
        items.extend(session.genitems(checks))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CheckItem) and item.result and report.when == "call":
            # xdist carries a report's plain attributes to the controller.
            vars(report)["tapecheck"] = msgspec.json.encode(item.result).decode()
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if encoded := getattr(report, "tapecheck", None):
            self._collector.add(msgspec.json.decode(encoded, type=CheckResult))
        elif report.failed and report.nodeid.startswith("tapecheck::"):
            last_words = " ".join(report.longreprtext.split()[-40:])
            self._collector.add(f"{report.nodeid} could not be judged: {last_words}")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # xdist's controller writes for its workers. And the checks may have been deselected.
        if hasattr(session.config, "workerinput") or not self._collector.done:
            return
        results = self._collector.results(self.config)
        self._obstacles, self._remarks = obstacles(results), results.remarks
        if self._out:
            try:
                write_all(results, self._out)
            except UsageError as error:
                self._obstacles.append(str(error))
        if self._obstacles and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        for line in (*self._remarks, *self._obstacles):
            terminalreporter.write_line(f"tapecheck: {line}", red=line in self._obstacles)


def configure(config: pytest.Config) -> None:
    option = config.option
    settings = Settings(
        subjects=option.tapecheck_subject,
        ops=option.tapecheck_ops,
        dtypes=option.tapecheck_dtypes,
        fail_on=option.tapecheck_fail_on,
        expect=Path(option.tapecheck_expect) if option.tapecheck_expect else None,
        known=not option.tapecheck_no_known,
        paths=list(map(Path, option.tapecheck_cases)),
        families=option.tapecheck_family,
        rules=option.tapecheck_rule,
        standings=option.tapecheck_standing,
    )
    info = RunInfo(shlex.join(["pytest", *config.invocation_params.args]))
    out = Path(option.tapecheck_out) if option.tapecheck_out else None
    try:
        plugin = SessionPlugin(settings, info, out)
    except UsageError as error:
        raise pytest.UsageError(f"tapecheck: {error}") from None
    config.pluginmanager.register(plugin)
    config.add_cleanup(plugin.runner.close)
