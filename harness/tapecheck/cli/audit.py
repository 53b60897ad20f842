"""The command that audits a training step of the user's own."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tapecheck.cli.options import OUT, Out, seconds_of
from tapecheck.core.errors import UsageError

if TYPE_CHECKING:
    from tapecheck.core.usage import Usage

_SECONDS_TO_RECORD = 330


def audit(
    step: Annotated[
        str,
        typer.Argument(
            metavar="MODULE:FUNCTION", help="A training step or a loss, of no arguments."
        ),
    ],
    out: Out = OUT,
    time: Annotated[
        str, typer.Option(metavar="TIME", help="The budget, such as 90s or 10m.")
    ] = "5m",
    paths: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Fast paths to compare: function, xla, jit, compile, a device, float32,"
            " mixed_float16 or mixed_bfloat16.",
        ),
    ] = None,
    on: Annotated[
        str | None,
        typer.Option(
            metavar="RELEASE", help="Look for the known defects of this release too, as tf==2.20."
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A weight, layer or custom gradient to leave out. Repeatable."
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="MODULE:FUNCTION", help="A plain loss to hold the step's gradients to."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Chooses the directions.")] = 0,
    data: Annotated[
        bool, typer.Option("--data", help="Write the step's own values into the scripts.")
    ] = False,
    timeout: Annotated[
        str, typer.Option(metavar="TIME", help="How long past its budget the step is a hang.")
    ] = "30s",
) -> None:
    """Are your model's gradients right? Exit 1 if one is wrong, missing or not decided.

    Example: tapecheck audit train:loss --paths xla,mixed_float16 --out audit
    """
    from tapecheck.cli.audit_child import AuditRequest, supervise
    from tapecheck.user.auditing.files import require_ours

    seconds, grace = seconds_of("--time", time), seconds_of("--timeout", timeout)
    for name in (step, against or step):
        if not _is_a_function(name):
            raise UsageError(f"`{name}`: name the step as module:function, such as train:loss")
    names = [x.strip().lower() for text in paths or () for x in text.split(",") if x.strip()]
    options = {"time": seconds, "paths": names, "on": on, "ignore": ignore or [], "seed": seed}
    for earlier in require_ours(out):
        earlier.unlink()  # Or it would pass for the verdict of a run that reached none.
    is_ok = supervise(AuditRequest(step, str(out), data, seconds + grace, options, against))
    raise typer.Exit(0 if is_ok else 1)


def usage_named(step: str | None) -> "Usage | None":
    """For `--for`. A step is recorded in a process of its own, and is not judged."""
    from tapecheck.cli.audit_child import AuditRequest, supervise
    from tapecheck.core.usage import read_usage

    if step is None or not _is_a_function(step):
        return read_usage(Path(step)) if step is not None else None
    with tempfile.TemporaryDirectory(prefix="tapecheck-") as folder:
        supervise(AuditRequest(step, folder, False, _SECONDS_TO_RECORD, {}, only_records=True))
        return read_usage(Path(folder))


def _is_a_function(name: str) -> bool:
    return ":" in name and all(x.isidentifier() for x in name.replace(":", ".", 1).split("."))
