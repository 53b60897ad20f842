"""TensorFlow's op callbacks and gradient registry. They are private API, so they are checked."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from types import FrameType
from typing import Any, Literal

import tensorflow as tf

from tapecheck.core.errors import UsageError


@dataclass(frozen=True)
class ExecutedOp:
    """One op, just after it ran. A call of a traced function counts as one op."""

    op: str
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    frame: FrameType
    eager: bool


@contextmanager
def listening(listen: Callable[[ExecutedOp], None]) -> Iterator[None]:
    """Tell `listen` of every op that this thread runs or traces."""
    add = _private("op_callbacks", "add_op_callback")
    remove = _private("op_callbacks", "remove_op_callback")

    def callback(
        op: str | bytes, inputs: Any, _attrs: Any, outputs: Any, *_: Any, **rest: Any
    ) -> None:
        eager = rest.get("graph") is None and tf.executing_eagerly()
        listen(ExecutedOp(tf.compat.as_str(op), inputs, outputs or (), sys._getframe(1), eager))

    add(callback)
    try:
        yield
    finally:
        remove(callback)


def registered_gradient(op: str) -> Literal["function", "none", "missing"]:
    """An op may be registered as having no gradient, which is silent, or not at all."""
    try:
        return "function" if _private("ops", "_gradient_registry").lookup(op) else "none"
    except LookupError:
        return "missing"


def next_serial() -> int:
    """Eager tensors carry a serial number, `_id`. Those made from now on have a larger one."""
    serial = getattr(tf.constant([0, 0]), "_id", None)
    if not isinstance(serial, int):
        raise missing("EagerTensor._id")
    return serial


def missing(name: str) -> UsageError:
    return UsageError(
        f"tapecheck needs {name}, a private API that TensorFlow {tf.__version__} does not offer."
    )


def _private(module: str, name: str) -> Any:
    path = f"tensorflow.python.framework.{module}"
    try:
        return getattr(import_module(path), name)
    except (ImportError, AttributeError) as error:
        raise missing(f"{path}.{name}") from error
