"""`tapecheck check`: the stored checks through pytest-xdist, out of reach of the user's pytest."""

import io
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from tapecheck.core.results import Results
from tapecheck.run.session import ResultCollector
from tapecheck.run.settings import RunConfig, Selection, Settings, checks_of
from tapecheck.run.suite import shipped_checks
from tapecheck.run.totals import RunInfo
from tapecheck.subject.environments import interpreter

# Small enough that no worker is left with a long tail of slow checks.
_CHECKS_A_CHUNK = 20


class _Progress:
    def __init__(self, show: Callable[[], None]) -> None:
        self._show = show

    def pytest_runtest_logfinish(self) -> None:
        self._show()


class CheckRun:
    def __init__(self, settings: Settings, selection: Selection, info: RunInfo) -> None:
        """Bad settings are refused here, before anything runs."""
        self._settings, self._selection = settings, selection
        self._config = RunConfig(settings)
        self._checks = checks_of(selection, self._config)
        self._gatherer = ResultCollector(self._checks, info)
        for subject in self._config.subjects:
            interpreter(subject)  # Install once, and in view.

    def perform(self, *, workers: int, on_progress: Callable[[int, int], None]) -> Results:
        gatherer, total = self._gatherer, len(self._checks) * len(self._config.subjects)
        plugins = [gatherer, _Progress(lambda: on_progress(gatherer.done, total))]
        request = msgspec.json.encode((self._settings, self._selection)).decode()
        status, printed = _pytest(request, plugins, min(workers, total))
        if missing := total - gatherer.done:
            why = "the run was interrupted" if status == pytest.ExitCode.INTERRUPTED else printed
            gatherer.problems.append(f"{missing} of {total} checks were not run: {why}")
        return gatherer.results(self._config)

    @property
    def own(self) -> set[str]:
        """The ids of the checks that the user brought."""
        shipped = shipped_checks() if self._selection.shipped else ()
        return {check.id for check in self._checks} - {check.id for check in shipped}

    def held_to(self, path: Path) -> Results:
        """The results of the run that was performed, under other expectations."""
        return self._gatherer.results(RunConfig(replace(self._settings, expect=str(path))))


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = os.environ.copy()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _pytest(request: str, plugins: list[object], workers: int) -> tuple[int, str]:
    """The exit status, and the end of what pytest printed."""
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}
    with (
        tempfile.TemporaryDirectory(prefix="tapecheck-") as empty,
        _environment(alone),
        redirect_stdout(io.StringIO()) as printed,
    ):
        arguments = [
            *(empty, "--rootdir", empty, "--basetemp", f"{empty}/t"),
            *("-c", os.devnull, "--noconftest"),
            *("-q", "-s", "--tb=short", "--assert=plain", "-p", "no:cacheprovider"),
            *("-p", "xdist.plugin", "-p", "tapecheck.run.plugin", "--tapecheck"),
            f"--tapecheck-settings={request}",
            f"--numprocesses={workers if workers > 1 else 0}",
            f"--maxschedchunk={_CHECKS_A_CHUNK}",
        ]
        status = pytest.main(arguments, plugins=plugins)
    return status, " ".join(printed.getvalue().split()[-60:])
