"""Shorthand for Keras's rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tapecheck.ops.drawing.axes import along_an_axis
from tapecheck.ops.row import MIXED, SINGLE, Call, Definition, Op, Operand, Spelling, bare


def row(
    path: str,
    operands: Sequence[Operand],
    calls: Sequence[Call],
    exact: Definition | None = None,
    spelling: Spelling | None = None,
    **rest: Any,
) -> Op:
    """The row of `keras.PATH`. What a mixed policy runs in half precision is probed in that too."""
    is_mixed = path.startswith(("activations.", "layers.")) or rest.get("accumulates")
    rest.setdefault("dtypes", MIXED if is_mixed and not rest.get("random") else SINGLE)
    rest |= {"own": spelling, "home": "keras"}
    if exact is None:
        return bare(f"keras.{path}", operands, calls, **rest)
    return Op(f"keras.{path}", operands, exact, calls, moderate=True, **rest)


def like(path: str, twin: Op) -> Op:
    """It means what another row does, in the calls of that one which have no argument."""
    calls = [call for call in twin.calls if not call.args and all(map(all, call.shapes))]
    made = row(path, twin.operands, calls, twin.exact)
    rule = twin.rule if twin.elementwise or twin.rule is along_an_axis else None
    return replace(made, disputed=twin.disputed, elementwise=twin.elementwise, rule=rule)
