"""The error bound, as it was released."""

from collections.abc import Sequence
from typing import Any

from tapecheck.core.script import Inputs, Raised, Returned
from tapecheck.frameworks import frameworks
from tapecheck.tapes import bound
from tapecheck.tapes.runs import TapePrinter


def judge_runs(
    source: str,
    inputs: Sequence[Inputs],
    outcomes: Sequence[Returned | Raised],
    *,
    dialect: str = "tf",
    **options: Any,
) -> list[bound.BoundResult]:
    """`tapecheck.tapes.bound.judge_runs`, with the derivatives of the framework named."""
    printer = frameworks()[dialect].part(TapePrinter) or TapePrinter()
    options |= {"derivatives": printer.derivatives, "has_tape": printer.has_tape}
    return bound.judge_runs(source, inputs, outcomes, **options)
