"""tapecheck's part in a pytest session: adding the items, and gathering what they send back."""

import shlex
from collections.abc import Generator
from itertools import product
from pathlib import Path

import msgspec
import pytest

from tapecheck.cases.trial import record_of
from tapecheck.core.errors import UsageError
from tapecheck.core.results import Results
from tapecheck.core.verdict import Verdict
from tapecheck.run.gate import obstacles
from tapecheck.run.items import CheckItem, CheckResult, CheckRunner, Checks
from tapecheck.run.output import prepare, write_all
from tapecheck.run.settings import RunConfig, Selection, Settings, checks_of
from tapecheck.run.suite import StoredCheck
from tapecheck.run.totals import RunInfo, SubjectTotals, results_of


class Injector:
    """Adds the checks to whatever pytest collects."""

    def __init__(self, config: RunConfig, checks: list[StoredCheck]) -> None:
        self._checks = checks
        self._bench = CheckRunner(config)

    @pytest.hookimpl(tryfirst=True)  # Before `-k` is applied.
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        collector = Checks.from_parent(
            session,
            name="tapecheck",
            nodeid="tapecheck",
            checks=self._checks,
            bench=self._bench,
        )
        items.extend(session.genitems(collector))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CheckItem) and item.receipt and report.when == "call":
            # xdist carries a report's plain attributes to the controller.
            vars(report)["tapecheck"] = msgspec.json.encode(item.receipt).decode()
        return report

    def pytest_unconfigure(self) -> None:
        self._bench.close()


class ResultCollector:
    """Makes results of the reports, in whatever order they come."""

    def __init__(self, checks: list[StoredCheck], info: RunInfo) -> None:
        self._checks = checks
        self._info = info
        self._receipts: dict[tuple[str, str], CheckResult] = {}
        self.problems: list[str] = []
        self.done = 0

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if encoded := getattr(report, "tapecheck", None):
            receipt = msgspec.json.decode(encoded, type=CheckResult)
            self._receipts[receipt.subject, receipt.check] = receipt
            self.done += 1
        elif report.failed and report.nodeid.startswith("tapecheck::"):
            last_words = " ".join(report.longreprtext.split()[-40:])
            self.problems.append(f"{report.nodeid} could not be judged: {last_words}")
            self.done += 1

    def results(self, config: RunConfig) -> Results:
        all_totals = [SubjectTotals(subject) for subject in config.subjects]
        records = []
        for totals, check in product(all_totals, self._checks):
            if (receipt := self._receipts.get((totals.subject.text, check.id))) is None:
                continue
            if receipt.not_run:
                totals.not_run = receipt.not_run
                continue
            record, finding = receipt.through_gate(check, config)
            totals.about = receipt.about
            totals.enter(Verdict(**receipt.verdict), record.status, finding)
            records.append(record)
        results = results_of(all_totals, self._info, self.problems)
        results.checks = records
        results.cases = [record_of(check.case) for check in self._checks if check.case]
        return results


class Closer:
    """Ends a user's own session: writes the results, and fails it if they could not be had."""

    def __init__(self, gatherer: ResultCollector, config: RunConfig, out: Path | None) -> None:
        self._gatherer, self._config, self._out = gatherer, config, out
        self._obstacles: list[str] = []

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._gatherer.done:  # Only collected, or deselected on purpose.
            return
        results = self._gatherer.results(self._config)
        self._obstacles = obstacles(results)
        if self._out:
            try:
                write_all(results, self._out)
            except UsageError as error:
                self._obstacles.append(str(error))
        if self._obstacles and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        for line in self._obstacles:
            terminalreporter.write_line(f"tapecheck: {line}", red=True)


def configure(config: pytest.Config) -> None:
    from_command = config.getoption("tapecheck_settings")
    out = Path(folder) if (folder := config.getoption("tapecheck_out")) else None
    try:
        settings, selection = (
            msgspec.json.decode(from_command, type=tuple[Settings, Selection])
            if from_command
            else _from_options(config)
        )
        run_config = RunConfig(settings)
        checks = checks_of(selection, run_config)
        if out:
            prepare(out)
    except UsageError as error:
        raise pytest.UsageError(f"tapecheck: {error}") from None
    config.pluginmanager.register(Injector(run_config, checks))
    if not from_command and not hasattr(config, "workerinput"):
        command = shlex.join(["pytest", *config.invocation_params.args])
        gatherer = ResultCollector(checks, RunInfo(command))
        config.pluginmanager.register(gatherer)
        config.pluginmanager.register(Closer(gatherer, run_config, out))


def _from_options(config: pytest.Config) -> tuple[Settings, Selection]:
    option = config.option
    settings = Settings(
        subjects=option.tapecheck_subject,
        ops=option.tapecheck_ops,
        dtypes=option.tapecheck_dtypes,
        fail_on=option.tapecheck_fail_on,
        expect=option.tapecheck_expect,
        known=not option.tapecheck_no_known,
    )
    return settings, Selection(
        paths=option.tapecheck_cases,
        families=option.tapecheck_family,
        rules=option.tapecheck_rule,
        standings=option.tapecheck_standing,
    )
