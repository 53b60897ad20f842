"""Looking for a cut inside a traced function, whose ops no callback sees run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import tensorflow as tf

from tapecheck.frameworks.tensorflow.live.hooks import registered_gradient
from tapecheck.frameworks.tensorflow.live.places import Place
from tapecheck.frameworks.tensorflow.live.why.causes import Break, Reason
from tapecheck.live.places import is_library_file

FLAT_OPS = frozenset({"Floor", "Ceil", "Round", "Rint", "FloorDiv", "TruncateDiv"})
"""Their gradient functions exist, and return None."""

SHAPE_OPS = frozenset({"Shape", "ShapeN", "Size", "Rank", "VariableShape", "ZerosLike", "OnesLike"})


def cut_inside(graph: Any, inputs: Sequence[int], output: int, call: Place) -> Break | None:
    """The first cut on the way from these inputs to that output, if every way has one."""
    if output >= len(graph.outputs) or max(inputs, default=0) >= len(graph.inputs):
        return None
    # A custom gradient passes its arguments through an `IdentityN` that may bridge any cut.
    if any(op.type == "IdentityN" for op in graph.get_operations()):
        return None
    cuts: dict[str, Break | None] = {graph.inputs[k].name: None for k in inputs}
    for op in graph.get_operations():
        before = [cuts[x.name] for x in op.inputs if x.name in cuts]
        if before and op.type not in SHAPE_OPS:
            cuts.update(
                (y.name, before[0] if all(before) else _cut(op, y, call)) for y in op.outputs
            )
    return cuts.get(graph.outputs[output].name)


def _cut(op: Any, output: Any, call: Place) -> Break | None:
    dtype = output.dtype
    if op.type == "StopGradient":
        reason, what = Reason.STOPPED, "tf.stop_gradient"
    elif op.type == "ReduceDataset":
        reason, what = Reason.DATASET_LOOP, "a loop over a dataset, which loses the gradient"
    elif not (dtype.is_floating or dtype.is_complex or dtype in (tf.resource, tf.variant)):
        reason, what = Reason.INTEGER_DETOUR, f"{op.type}, whose result is {dtype.name}"
    elif op.type in FLAT_OPS or registered_gradient(op.type) == "none":
        reason, what = Reason.NO_GRADIENT, f"{op.type}, which has no gradient"
    else:
        return None
    frames = (
        frame for frame in reversed(list(op.traceback or ())) if not is_library_file(frame.filename)
    )
    frame = next((frame for frame in frames if "__autograph_generated" not in frame.filename), None)
    place = replace(call, file=frame.filename, line=frame.lineno) if frame else call
    return Break(
        reason, place, f"In the traced function {op.graph.name}, the path goes through {what}."
    )
