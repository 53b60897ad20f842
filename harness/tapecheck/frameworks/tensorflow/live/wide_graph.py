"""Running a TensorFlow function in float64 although its constants and weights are narrower.

The function is traced, and every narrow float in the graph is retyped. Variables are replaced by
float64 copies, so the user's own are never touched.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tapecheck.core.arrays import Array
from tapecheck.numeric.floats import is_inexact, widen

_WIDER = {
    narrow.as_datatype_enum: wide.as_datatype_enum
    for narrow, wide in [
        (tf.float16, tf.float64),
        (tf.bfloat16, tf.float64),
        (tf.float32, tf.float64),
        (tf.complex64, tf.complex128),
    ]
}


class WideGraph:
    """It has a session to itself, since the eager runtime knows its functions by their names."""

    def __init__(self, fn: Callable[..., Sequence[Any]], examples: Sequence[Array]) -> None:
        specs = [tf.TensorSpec(x.shape, x.dtype) for x in examples]
        traced = tf.function(fn, autograph=False).get_concrete_function(*specs)
        self._held = {id(v.handle): _widened(v.numpy()) for v in traced.variables}
        constants = {
            id(x): _widened(x.numpy()) for x in traced.captured_inputs if id(x) not in self._held
        }
        with tf.Graph().as_default() as graph:
            arguments = [_placeholder(widen(x)) for x in examples]
            initial_values = [_placeholder(value) for value in self._held.values()]
            copies = dict(zip(self._held, map(tf.Variable, initial_values), strict=True))
            captured = [
                copies[id(x)].handle if id(x) in copies else tf.constant(constants[id(x)])
                for x in traced.captured_inputs
            ]
            outputs = tf.graph_util.import_graph_def(
                _retyped(traced.graph.as_graph_def()),
                {x.name: y for x, y in zip(traced.inputs, [*arguments, *captured], strict=True)},
                [y.name for y in traced.outputs],
            )
        session = tf.compat.v1.Session(graph=graph)
        self._load = session.make_callable([v.initializer for v in copies.values()], initial_values)
        self._run = session.make_callable(outputs, arguments)

    def __call__(self, values: Sequence[Array], variables: Mapping[int, Array]) -> list[Array]:
        """`variables` holds values by handle; the others keep what they held when traced."""
        if self._held:
            self._load(*(variables.get(handle, held) for handle, held in self._held.items()))
        return [np.asarray(y) for y in self._run(*map(widen, values))]


def _widened(value: Any) -> Array:
    array = np.asarray(value)
    return widen(array) if is_inexact(array.dtype) else array


def _placeholder(like: Array) -> Any:
    return tf.compat.v1.placeholder(tf.as_dtype(like.dtype), like.shape)


def _retyped(graph: Any) -> Any:
    graph.node.extend(list(_narrow_draws(graph)))
    for node in graph.node:
        _retype(node)
    for function in graph.library.function:
        # These hints name the narrow types.
        function.ClearField("attr")
        function.ClearField("arg_attr")
        for argument in (*function.signature.input_arg, *function.signature.output_arg):
            argument.type = _WIDER.get(argument.type, argument.type)
            for handle in argument.handle_data:
                handle.dtype = _WIDER.get(handle.dtype, handle.dtype)
        for node in function.node_def:
            _retype(node)
    return graph


def _is_draw(node: Any) -> bool:
    """One seed gives other numbers in float64, so random ops keep their type."""
    return bool(node.op.startswith("Stateless") and "dtype" in node.attr)


def _narrow_draws(graph: Any) -> Iterator[Any]:
    """Rename each random op, and yield a cast to take its place."""
    for node in graph.node:
        if _is_draw(node) and node.attr["dtype"].type in _WIDER:
            cast = type(node)(name=node.name, op="Cast", input=[f"{node.name}/narrow"])
            cast.attr["SrcT"].type = cast.attr["DstT"].type = node.attr["dtype"].type
            node.name += "/narrow"
            yield cast


def _retype(node: Any) -> None:
    if _is_draw(node):
        return
    node.ClearField("experimental_type")
    for key, attr in list(node.attr.items()):
        match attr.WhichOneof("value"):
            case _ if key.startswith("_"):
                del node.attr[key]
            case "type" if not (key == "SrcT" and node.input[0].endswith("/narrow")):
                attr.type = _WIDER.get(attr.type, attr.type)
            case "tensor" if attr.tensor.dtype in _WIDER:
                attr.tensor.CopyFrom(tf.make_tensor_proto(widen(tf.make_ndarray(attr.tensor))))
            case "list":
                attr.list.type[:] = [_WIDER.get(dtype, dtype) for dtype in attr.list.type]
