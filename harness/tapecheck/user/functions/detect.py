"""Telling which framework a function is written in, without importing the other."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from tapecheck.errors import UsageError
from tapecheck.user.functions.base import Function
from tapecheck.user.nests import named_leaves


def function_of(fn: Callable[..., Any], args: Sequence[Any]) -> Function:
    """The arguments' types decide. NumPy arguments do not, so then each framework gets a try."""
    leaves = [leaf for _, leaf in named_leaves(tuple(args))]
    tf, jax = sys.modules.get("tensorflow"), sys.modules.get("jax")
    if tf is None and jax is None:
        raise UsageError("The function must use TensorFlow or JAX, and neither is imported.")
    if tf is None or (jax and any(isinstance(leaf, jax.Array) for leaf in leaves)):
        return _in_jax(fn, args)
    if jax is None or any(map(tf.is_tensor, leaves)) or not _is_jax(fn, args):
        from tapecheck.user.functions.in_tensorflow import TensorFlowFunction

        return TensorFlowFunction(fn, args)
    return _in_jax(fn, args)


def _in_jax(fn: Callable[..., Any], args: Sequence[Any]) -> Function:
    from tapecheck.user.functions.in_jax import JaxFunction

    return JaxFunction(fn, args)


def _is_jax(fn: Callable[..., Any], args: Sequence[Any]) -> bool:
    """Whether it returns JAX's arrays when given them, and runs no TensorFlow op on the way."""
    from tapecheck.user.callbacks import Call, listening
    from tapecheck.user.functions.variables import Snapshot

    class UsesTensorFlow(BaseException):
        """Stops the call at its first op, and is not caught by the user's `except Exception`."""

    snapshot, touched = Snapshot(), list[int]()

    def listen(call: Call) -> None:
        touched.extend(x._id for x in call.inputs)
        raise UsesTensorFlow

    try:
        with listening(listen):
            function = _in_jax(fn, args)
            return bool(function.run([leaf.value for leaf in function.leaves], []))
    except (UsesTensorFlow, UsageError):
        return False
    finally:
        snapshot.restore(touched)
