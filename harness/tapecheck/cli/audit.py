"""The command that audits a training step of the user's own."""

import os
import sys
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import typer

from tapecheck.cli.options import OUT, Out, seconds_of
from tapecheck.core.errors import UsageError


def audit(
    step: Annotated[
        str,
        typer.Argument(
            metavar="MODULE:FUNCTION", help="It takes no arguments and returns the loss."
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
            help="Fast paths to compare: function, xla, jit, a device, float32, mixed_float16 or"
            " mixed_bfloat16.",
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
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Chooses the directions.")] = 0,
) -> None:
    """Are your model's gradients right? Exit 1 if one is wrong, missing or not decided.

    Example: tapecheck audit train:loss --paths xla,mixed_float16 --out audit
    """
    from tapecheck.user.auditing import entry, files

    seconds = seconds_of("--time", time)
    files.require_ours(out)
    names = [
        name.strip().lower() for text in paths or () for name in text.split(",") if name.strip()
    ]
    report = entry.audit(
        _imported(step), time=seconds, paths=names, on=on, ignore=ignore or (), seed=seed
    )
    print(report)
    print(f"Report: {report.save(out)}")
    raise typer.Exit(0 if report.ok else 1)


def _imported(name: str) -> Any:
    from tapecheck.user.functions.base import describe

    module, _, attribute = name.partition(":")
    if not all(part.isidentifier() for part in [*module.split("."), *attribute.split(".")]):
        raise UsageError(f"`{name}`: name the step as module:function, such as train:loss")
    sys.path.insert(0, str(Path.cwd()))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    try:
        home = import_module(module)
    except (Exception, SystemExit) as error:  # A module's own exit must not pass for our verdict.
        raise UsageError(f"cannot import {module}: {describe(error)}") from None
    try:
        return attrgetter(attribute)(home)
    except AttributeError:
        raise UsageError(f"{module} has no `{attribute}`") from None
