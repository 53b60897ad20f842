"""Telling which framework a function is written in, without importing the other."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from tapecheck.core.errors import UsageError
from tapecheck.user.functions.base import Function, Refusal, describe, flat_arguments
from tapecheck.user.functions.keras_on_jax import keras_state
from tapecheck.user.nests import named_leaves, replace_leaves


def function_of(fn: Callable[..., Any], args: Sequence[Any]) -> Function:
    """The arguments' types decide. NumPy arguments do not, so then each framework gets a try."""
    leaves = [leaf for _, leaf in named_leaves(tuple(args))]
    tf, jax = sys.modules.get("tensorflow"), sys.modules.get("jax")
    if tf is None and jax is None:
        raise UsageError("The function must use TensorFlow or JAX, and neither is imported.")
    if tf is None or (jax and any(isinstance(leaf, jax.Array) for leaf in leaves)):
        return _in_jax(fn, args)
    if jax is None or any(map(tf.is_tensor, leaves)):
        return _in_tensorflow(fn, args)
    try:
        is_jax = _is_jax(fn, args)
    except Refusal as by_jax:
        try:
            return _in_tensorflow(fn, args)
        except Refusal as by_tensorflow:
            if by_jax.why == by_tensorflow.why:
                raise
            # One of the two only says that the function was given the other framework's arrays.
            both = f"as TensorFlow's tensors, {by_tensorflow.why}; as JAX's arrays, {by_jax.why}"
            raise Refusal(fn, both) from by_tensorflow.__cause__
    return _in_jax(fn, args) if is_jax else _in_tensorflow(fn, args)


def _in_tensorflow(fn: Callable[..., Any], args: Sequence[Any]) -> Function:
    from tapecheck.user.functions.in_tensorflow import TensorFlowFunction

    return TensorFlowFunction(fn, args)


def _in_jax(fn: Callable[..., Any], args: Sequence[Any]) -> Function:
    from tapecheck.user.functions.in_jax import JaxFunction

    return JaxFunction(fn, args)


def _is_jax(fn: Callable[..., Any], args: Sequence[Any]) -> bool:
    """Whether it returns JAX's arrays when given them, and runs no TensorFlow op on the way.

    The call is left to finish: a `tf.function` whose first trace is cut short can never make its
    variables.
    """
    import jax

    from tapecheck.user.callbacks import ExecutedOp, listening
    from tapecheck.user.functions.variables import Snapshot

    snapshot, ops, touched = Snapshot(), list[str](), set[int]()

    def listen(call: ExecutedOp) -> None:
        ops.append(call.op)
        if call.eager:
            touched.update(x._id for x in call.inputs)

    _, leaves = flat_arguments(fn, args, jax.numpy.asarray)
    try:
        with listening(listen), keras_state([]):
            result = fn(*replace_leaves(tuple(args), leaves))
    except Exception as error:
        if ops:
            return False
        raise Refusal(fn, describe(error)) from error
    finally:
        snapshot.restore(touched)
    return not ops and any(isinstance(y, jax.Array) for y in jax.tree_util.tree_leaves(result))
