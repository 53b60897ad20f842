"""Finding trips through NumPy, which no op shows: change the sources, and see what else changes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.user.callbacks import ExecutedOp, listening, opened_functions
from tapecheck.user.functions.base import Values, as_array
from tapecheck.user.functions.in_tensorflow import TensorFlowFunction, is_differentiable
from tapecheck.user.steps.step import Slot
from tapecheck.user.tracing.log import is_write, variables_read
from tapecheck.user.tracing.places import Origin, origin_of


def moving_strangers(
    function: TensorFlowFunction,
    values: Values,
    strangers: Sequence[tuple[Slot, Origin]],
    movable: Sequence[bool],
) -> tuple[set[Slot], set[Slot]]:
    """Of the floats that no op made, those that change with the sources; and without them too."""

    def changed(values: Values) -> set[Slot]:
        found = set()
        for (old, here), (new, there) in zip(strangers, _met(function, values), strict=False):
            if here != there:
                break  # The function took another branch.
            if old.array.tobytes() != as_array(new).tobytes():
                found.add(old)
        return found

    nudged = [_nudged(x) if moves else x for x, moves in zip(values, movable, strict=True)]
    moving = changed(nudged) if strangers else set()
    return moving, changed(values) if moving else set()


def _met(function: TensorFlowFunction, values: Values) -> list[tuple[Any, Origin]]:
    """The strangers of another run, in the order of their first use."""
    inputs = function.prepare(values)
    seen = {getattr(x, "_id", None) for x in inputs}
    met = []

    def listen(call: ExecutedOp) -> None:
        if not call.eager or not call.outputs or is_write(call.op):
            return
        seen.update(tensor._id for tensor, _ in variables_read(call))
        for x in call.inputs:
            if x._id not in seen and is_differentiable(x):
                met.append((x, origin_of(call.frame)[0]))
            seen.add(x._id)
        seen.update(y._id for y in call.outputs)

    try:
        with opened_functions(), listening(listen):
            function.outputs(inputs)
    except Exception:
        return met  # The changed sources are outside the function's domain from here on.
    finally:
        function.restore()
    return met


def _nudged(value: Array) -> Array:
    """Each entry keeps its sign, and zeros go up."""
    return np.asarray(np.where(value == 0, 1 / 64, value * 0.96875), value.dtype)
