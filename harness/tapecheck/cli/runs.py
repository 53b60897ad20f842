"""The commands that run subjects: `check` and `fuzz`."""

import math
import os
import secrets
import shlex
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from tapecheck.cli import options
from tapecheck.cli.audit import usage_named
from tapecheck.cli.options import OUT, seconds_of, workers_of
from tapecheck.core.errors import UsageError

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
    step: options.Step = None,
    shard: Annotated[
        str | None, typer.Option(metavar="K/N", help="This job's part. `report` joins them all.")
    ] = None,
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
    from tapecheck.run.settings import Settings
    from tapecheck.run.totals import RunInfo
    from tapecheck.subject.supervisor import Limits

    if update and not expect:
        raise UsageError("--update needs the file to write: add --expect FILE")
    settings = Settings(
        subjects=subject,
        ops=ops,
        dtypes=dtypes,
        fail_on=fail_on,
        expect=expect,
        known=not no_known,
        limits=Limits(seconds_of("--timeout", timeout), memory),
        updates=update,
        shard=shard,
        paths=paths,
        shipped=shipped or not paths,
        families=family,
        rules=rule,
        standings=standing,
        only=only,
        usage=usage_named(step),
    )
    processes = workers_of(workers, subject or ())
    run = CheckRun(settings, RunInfo(_command()))
    if workers == "auto":
        processes = min(processes, math.ceil(run.size / _CHECKS_WORTH_A_WORKER))
    prepare(out)
    with ProgressBar() as bar:
        results = run.perform(workers=processes, on_progress=bar.show)
    if update and expect and not obstacles(results):
        changes = updating.update(expect, results, reason)
        remark(changes, f"Wrote {expect}." if changes else f"{expect} needed no change.")
        results = run.regated()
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
    step: options.Step = None,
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
    from tapecheck.run.fuzz.campaign import run_campaign
    from tapecheck.run.settings import Settings
    from tapecheck.run.totals import RunInfo
    from tapecheck.subject.supervisor import Limits

    settings = Settings(
        subjects=subject,
        ops=ops,
        dtypes=dtypes,
        fail_on=fail_on,
        expect=expect,
        known=not no_known,
        limits=Limits(seconds_of("--timeout", timeout), memory),
        only=only,
        usage=usage_named(step),
        examples=examples,
    )
    if duration is not None or examples is None:
        settings.seconds = seconds_of("--time", duration or "1m")
    info = RunInfo(_command(), secrets.randbits(31) if seed is None else seed, began)
    pool = scheduler or workers_of(workers, subject or ())
    with closing(FuzzDisplay(out)) as display:
        results = run_campaign(settings, info, display, out, workers=pool)
    raise typer.Exit(conclude(results, out))


def _command() -> str:
    return shlex.join(["tapecheck", *sys.argv[1:]])
