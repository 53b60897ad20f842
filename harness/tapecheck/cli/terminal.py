"""What a run shows as it goes. Without a terminal, it is plain lines."""

import signal
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table

from tapecheck.core.results import Finding
from tapecheck.core.wording import cut, printable
from tapecheck.report.defects import ranked
from tapecheck.run.totals import SubjectTotals

_SECONDS_BETWEEN_LINES = 10
MOST_LINES = 30
_LONGEST_REMARK = 200
STYLES = {"fail": "bold red", "known": "yellow"}


class Output:
    """A subject's words are printed as text: they are neither markup nor escape codes."""

    def __init__(self) -> None:
        self.console = Console(file=sys.stdout, markup=False, highlight=False, emoji=False)
        # FORCE_COLOR makes a CI log a terminal in rich's eyes, and a dumb one cannot be redrawn.
        self.is_live = sys.stdout.isatty() and self.console.is_interactive
        self._last_line = time.monotonic()

    def say(self, text: str, style: str | None = None) -> None:
        lines = map(printable, text.split("\n"))
        self.console.print("\n".join(lines), style=style, soft_wrap=True)

    def is_line_due(self) -> bool:
        """Whether it is time to show progress where there is no terminal."""
        if self.is_live or time.monotonic() - self._last_line < _SECONDS_BETWEEN_LINES:
            return False
        self._last_line = time.monotonic()
        return True


class ProgressBar(Output):
    """Watches `check`, and turns Ctrl-C and SIGTERM into a `KeyboardInterrupt`."""

    def __enter__(self) -> Self:
        self._is_interrupted = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._interrupt)
        self._bar = Progress(
            *Progress.get_default_columns()[:2],
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=self.console,
            transient=True,
            disable=not self.is_live,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("Checking", total=None)
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.is_live:
            self._bar.stop()

    def _interrupt(self, *_: object) -> None:
        self._is_interrupted = True
        raise KeyboardInterrupt

    def show(self, done: int, total: int) -> None:
        if self._is_interrupted:  # Python drops an exception that is raised in a finaliser.
            raise KeyboardInterrupt
        self._bar.update(self._task, completed=done, total=total)
        if self.is_line_due():
            self.say(f"{done:,} of {total:,} checks")


class FuzzDisplay(Output):
    """Watches a campaign, and turns Ctrl-C and SIGTERM into a request to stop."""

    def __init__(self, out: Path) -> None:
        super().__init__()
        self._out = out
        self._live = Live(console=self.console, transient=True, auto_refresh=False)
        self.is_interrupted = False

    def close(self) -> None:
        self._live.stop()

    def begin(self, line: str) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._interrupt)
        self.say(line)
        if self.is_live:
            self._live.start()

    def _interrupt(self, *_: object) -> None:
        self.is_interrupted = True

    def found(self, finding: Finding) -> None:
        if finding.status == "fail":
            news = f"{ranked(finding.summary, finding.severity)} {finding.reason}".strip()
            self.say(f"NEW on {finding.subject}: {news}", STYLES["fail"])
            self.say(f"    {self._out / finding.script}")
        elif finding.status == "known":
            cause = ranked(finding.cause, finding.severity)
            self.say(f"known on {finding.subject}: {cause}", STYLES["known"])

    def tick(self, all_totals: list[SubjectTotals], seconds: float) -> None:
        if self.is_live:
            rows = [_progress(totals, seconds) for totals in all_totals]
            table = table_of(f"{seconds:.0f} s", *rows[0])
            for totals, row in zip(all_totals, rows, strict=True):
                table.add_row(totals.subject.name, *row.values())
            self._live.update(table, refresh=True)
        elif self.is_line_due():
            for totals in all_totals:
                figures = (f"{n} {name}" for name, n in _progress(totals, seconds).items())
                self.say(f"{seconds:.0f} s, {totals.subject.name}: {', '.join(figures)}")


def _progress(totals: SubjectTotals, seconds: float) -> dict[str, str]:
    tally = totals.tally
    ops = {cell.op for cell in tally.checks if cell.op and cell.status != "unsupported"}
    findings = Counter(finding.status for finding in totals.findings.values())
    features = {"features": f"{len(+tally.features)}/{len(tally.features)}"}
    return {
        "programs": f"{tally.programs:,}",
        "programs/s": f"{tally.programs / seconds:,.1f}",
        "checks": f"{tally.checks.total():,}",
        "ops": str(len(ops)),
        **(features if tally.features else {}),  # Only tape programs have them.
        "new": str(findings["fail"]),
        "known": str(findings["known"]),
        "noted": str(findings["noted"]),
    }


def table_of(first: str, *figures: str) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column(first, overflow="fold")
    for name in figures:
        table.add_column(name, justify="right", no_wrap=True)
    return table


def remark(items: list[str], last: str | None = None) -> None:
    """Print the first of some lines, and then another."""
    output = Output()
    for item in items[:MOST_LINES]:
        output.say(cut(printable(item), _LONGEST_REMARK))
    if len(items) > MOST_LINES:
        output.say(f"... and {len(items) - MOST_LINES:,} more.")
    if last:
        output.say(last)
