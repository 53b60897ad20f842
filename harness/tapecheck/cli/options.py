"""The options that several commands share, and the parsing of their values."""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from tapecheck.core.errors import UsageError

OUT = Path("tapecheck-out")

# Each holds a context on it, and one that waits for the card seems to hang.
_WORKERS_ON_A_CARD = 4
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tapecheck {version('tapecheck')}")
        raise typer.Exit


ShowVersion = Annotated[
    bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
]
Subjects = Annotated[
    list[str] | None,
    typer.Option(
        "--subject",
        "-s",
        metavar="NAME[,KEY=VALUE]",
        help="What to test: tf, jax, torch, keras,backend=jax, reference, tf==2.15.1, your"
        " own tape as module:attribute, or your own library as module:attribute,mode=vjp. Add"
        " mode=, device= or python=. Repeatable. By default, TensorFlow and JAX if installed,"
        " or else PyTorch.",
    ),
]
Workers = Annotated[
    str,
    typer.Option(
        "--workers", "-n", metavar="N", help="Processes; auto is one a core, or 4 with a GPU."
    ),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the results and the report go.")]
Ops = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Only these ops.")]
Kind = Annotated[
    str | None,
    typer.Option(
        "--only",
        metavar="KIND",
        help="Only probes of single ops, networks, or tapes: all the rest.",
    ),
]
Dtypes = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Only these dtypes.")]
Step = Annotated[
    str | None,
    typer.Option(
        "--for",
        metavar="STEP",
        help="Only what bears on a training step: module:function, or its saved audit.json.",
    ),
]
Expect = Annotated[Path | None, typer.Option(metavar="FILE", help="Your expectations (TOML).")]
NoKnown = Annotated[
    bool, typer.Option("--no-known", help="Ignore the shipped list of known divergences.")
]
FailOn = Annotated[
    list[str] | None,
    typer.Option(
        metavar="A,B",
        help="high, medium or low: fail only on new findings of that severity or worse."
        " accuracy, convention or accidental: fail on those too.",
    ),
]
Timeout = Annotated[
    str, typer.Option(metavar="TIME", help="How long one program may take before it is a hang.")
]
Memory = Annotated[
    int,
    typer.Option(metavar="MB", min=1, help="How large a subject may grow before it is a crash."),
]
FindingName = Annotated[
    str,
    typer.Argument(
        metavar="FINDING", help="A finding's script, or its id, cause or case in the run in --out."
    ),
]
RunFolder = Annotated[Path, typer.Option(metavar="DIR", help="The run that holds the finding.")]


def seconds_of(option: str, text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([smh]?)", text.strip().lower())
    if not match or not 0 < float(match[1]) < math.inf:
        raise UsageError(f"{option} {text}: give a time such as 90s, 10m or 8h")
    return float(match[1]) * _SECONDS[match[2]]


def workers_of(text: str, subjects: Iterable[str] = ()) -> int:
    from tapecheck.frameworks import parse_subject

    if text == "auto":
        has_affinity = hasattr(os, "sched_getaffinity")
        cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
        shares_a_card = any(parse_subject(name).device_kind != "cpu" for name in subjects)
        return min(cores, _WORKERS_ON_A_CARD) if shares_a_card else cores
    if not text.isdecimal():
        raise UsageError(f"-n {text}: give a number of workers, or auto")
    return max(1, int(text))
