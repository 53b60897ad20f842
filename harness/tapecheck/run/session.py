"""tapecheck's part in a pytest session: adding the items, and gathering what they send back."""

import shlex
from collections.abc import Generator
from pathlib import Path

import msgspec
import pytest

from tapecheck.core.errors import UsageError
from tapecheck.run.checking import CheckResult, ResultCollector
from tapecheck.run.gate import obstacles
from tapecheck.run.items import CheckItem, Checks
from tapecheck.run.output import prepare, write_all
from tapecheck.run.settings import RunConfig, Selection, Settings, checks_of
from tapecheck.run.suite import StoredCheck
from tapecheck.run.totals import RunInfo


class Injector:
    """Adds the checks to whatever pytest collects."""

    def __init__(self, config: RunConfig, checks: list[StoredCheck]) -> None:
        self._config, self._checks = config, checks

    @pytest.hookimpl(tryfirst=True)  # Before `-k` is applied.
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        names = {"name": "tapecheck", "nodeid": "tapecheck"}
        checks = Checks.from_parent(session, **names, checks=self._checks, run_config=self._config)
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


class Closer:
    """Gathers the items' results and writes them, and fails a session that could not have them."""

    def __init__(self, collector: ResultCollector, config: RunConfig, out: Path | None) -> None:
        self._collector, self._config, self._out = collector, config, out
        self._obstacles: list[str] = []
        self._remarks: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if encoded := getattr(report, "tapecheck", None):
            self._collector.add(msgspec.json.decode(encoded, type=CheckResult))
        elif report.failed and report.nodeid.startswith("tapecheck::"):
            last_words = " ".join(report.longreprtext.split()[-40:])
            self._collector.add(f"{report.nodeid} could not be judged: {last_words}")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._collector.done:  # Only collected, or deselected on purpose.
            return
        results = self._collector.results(self._config)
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
    out = Path(folder) if (folder := config.getoption("tapecheck_out")) else None
    try:
        settings, selection = _from_options(config)
        run_config = RunConfig(settings)
        checks = checks_of(selection, run_config)
        if out:
            prepare(out)
    except UsageError as error:
        raise pytest.UsageError(f"tapecheck: {error}") from None
    config.pluginmanager.register(Injector(run_config, checks))
    if not hasattr(config, "workerinput"):
        info = RunInfo(shlex.join(["pytest", *config.invocation_params.args]))
        config.pluginmanager.register(Closer(ResultCollector(checks, info), run_config, out))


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
