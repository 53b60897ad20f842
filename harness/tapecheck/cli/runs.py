"""The commands that run subjects: `check` and `fuzz`."""

import math
import os
import secrets
import shlex
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tapecheck.cli import options
from tapecheck.cli.options import OUT, seconds_of, workers_of
from tapecheck.core.errors import UsageError

if TYPE_CHECKING:
    from tapecheck.run.settings import Settings

# Starting a worker and its subject takes as long as about this many checks.
_CHECKS_WORTH_A_WORKER = 150


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Your own cases (*.py) and corpora (*.jsonl)."),
    ] = None,
    subject: options.Subjects = None,
    workers: options.Workers = "auto",
    out: options.Out = OUT,
    shipped: Annotated[
        bool, typer.Option("--shipped", help="Run the shipped checks beside those in PATH.")
    ] = False,
    family: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Only these families.")
    ] = None,
    rule: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Only these rules.")] = None,
    standing: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Only documented, observed or accidental cases."),
    ] = None,
    only: options.Kind = None,
    ops: options.Ops = None,
    dtypes: options.Dtypes = None,
    expect: options.Expect = None,
    update: Annotated[
        bool, typer.Option("--update", help="Write or update the --expect file from this run.")
    ] = False,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The reason that --update gives new entries.")
    ] = None,
    no_known: options.NoKnown = False,
    fail_on: options.FailOn = None,
    timeout: options.Timeout = "20s",
    memory: options.Memory = 4096,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Has no effect: nothing here is drawn.")
    ] = None,
) -> None:
    """Run the spec cases and the frozen corpus: the same work every time.

    Example: tapecheck check -s tf -s keras,backend=jax --fail-on high
    """
    from tapecheck.cli.summary import conclude
    from tapecheck.cli.terminal import ProgressBar, remark
    from tapecheck.run import updating
    from tapecheck.run.check import CheckRun
    from tapecheck.run.gate import obstacles
    from tapecheck.run.output import JOURNAL, prepare, write_all
    from tapecheck.run.settings import Selection
    from tapecheck.run.totals import RunInfo

    if update and not expect:
        raise UsageError("--update needs the file to write: add --expect FILE")
    existing = None if update and expect and not expect.exists() else expect
    settings = _settings(subject, ops, dtypes, fail_on, existing, no_known, timeout, memory)
    settings.updates = update
    selection = Selection(
        paths=[str(path) for path in paths or []],
        shipped=shipped or not paths,
        families=family or [],
        rules=rule or [],
        standings=standing or [],
        only=only,
    )
    processes = workers_of(workers, settings.subjects)
    run = CheckRun(settings, selection, RunInfo(_command()))
    if workers == "auto":
        processes = min(processes, math.ceil(run.size / _CHECKS_WORTH_A_WORKER))
    prepare(out)
    with ProgressBar() as bar:
        results = run.perform(workers=processes, on_progress=bar.show)
    if update and expect and not obstacles(results):
        changes = updating.update(expect, results, reason)
        remark(changes, f"Wrote {expect}." if changes else f"{expect} needed no change.")
        results = run.held_to(expect)
    # A misspelt name makes a case unsupported, and its author must not take that for a pass.
    own = run.own
    skipped = [one for one in results.checks if one.status == "unsupported" and one.case in own]
    remark([f"Unsupported {one.case} on {one.subject}: {one.reason}" for one in skipped])
    write_all(results, out)
    if (out / JOURNAL).exists() and any(subject.judged for subject in results.subjects):
        remark([], f"These results replace fuzzing's. Its findings stay in {out / JOURNAL}.")
    raise typer.Exit(conclude(results, out))


def fuzz(
    subject: options.Subjects = None,
    workers: options.Workers = "auto",
    out: options.Out = OUT,
    duration: Annotated[
        str | None,
        typer.Option("--time", metavar="TIME", help="Such as 90s, 10m or 8h. By default, 1m."),
    ] = None,
    examples: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop after N programs on each subject.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="By default, a fresh one.")] = None,
    only: options.Kind = None,
    ops: options.Ops = None,
    dtypes: options.Dtypes = None,
    expect: options.Expect = None,
    no_known: options.NoKnown = False,
    fail_on: options.FailOn = None,
    timeout: options.Timeout = "20s",
    memory: options.Memory = 4096,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
) -> None:
    """Try fresh programs, and shrink and group what they find. The same --out resumes.

    Example: tapecheck fuzz -s jax --ops linalg.det,tanh --time 10m
    """
    began = time.monotonic()
    from tapecheck.subject.environments import cache_folder

    # Or Hypothesis would leave a folder of its own in the user's.
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache_folder() / "hypothesis"))
    from tapecheck.cli.summary import conclude
    from tapecheck.cli.terminal import FuzzDisplay
    from tapecheck.run.fuzz.campaign import RunLimit
    from tapecheck.run.fuzz.start import run_campaign
    from tapecheck.run.suite import only_of
    from tapecheck.run.totals import RunInfo

    settings = _settings(subject, ops, dtypes, fail_on, expect, no_known, timeout, memory)
    is_timed = duration is not None or examples is None
    seconds = seconds_of("--time", duration or "1m") if is_timed else math.inf
    limit = RunLimit(seconds, examples, only_of(only))
    info = RunInfo(_command(), secrets.randbits(31) if seed is None else seed, began)
    pool = scheduler or workers_of(workers, settings.subjects)
    with FuzzDisplay(out) as display:
        results = run_campaign(settings, limit, info, display, out, workers=pool)
    raise typer.Exit(conclude(results, out))


def _settings(
    subjects: list[str] | None,
    ops: list[str] | None,
    dtypes: list[str] | None,
    fail_on: list[str] | None,
    expect: Path | None,
    no_known: bool,
    timeout: str,
    memory: int,
) -> "Settings":
    from tapecheck.run.settings import Settings
    from tapecheck.subject.supervisor import Limits

    return Settings(
        subjects=subjects or [],
        ops=ops or [],
        dtypes=dtypes or [],
        fail_on=fail_on or [],
        expect=str(expect) if expect else None,
        known=not no_known,
        limits=Limits(seconds_of("--timeout", timeout), memory),
    )


def _command() -> str:
    return shlex.join(["tapecheck", *sys.argv[1:]])
