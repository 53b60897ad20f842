"""TensorFlow's op callbacks and registries. They are private API, so they are checked."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import FrameType
from typing import Any, Literal

import tensorflow as tf

from tapecheck.core.errors import UsageError
from tapecheck.live.places import module_of

_THREAD = threading.local()


@dataclass(frozen=True)
class ExecutedOp:
    """One op, just after it ran. A call of a traced function counts as one op."""

    op: str
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    frame: FrameType
    eager: bool
    flat_attrs: Sequence[Any] = ()

    @property
    def attrs(self) -> dict[str, Any]:
        return dict(zip(self.flat_attrs[::2], self.flat_attrs[1::2], strict=True))


@contextmanager
def listening(listen: Callable[[ExecutedOp], Sequence[Any] | None]) -> Iterator[None]:
    """Tell `listen` of every op that this thread runs or traces.

    In a trace, what it returns takes the place of the op's outputs.
    """
    add = private("framework.op_callbacks", "add_op_callback")
    remove = private("framework.op_callbacks", "remove_op_callback")

    def callback(
        op: str | bytes, inputs: Any, attrs: Any, outputs: Any, *_: Any, **rest: Any
    ) -> Sequence[Any] | None:
        if getattr(_THREAD, "is_unheard", False):
            return None
        eager = rest.get("graph") is None and tf.executing_eagerly()
        name, frame = tf.compat.as_str(op), sys._getframe(1)
        while module_of(frame).endswith(".protection") and frame.f_back:
            frame = frame.f_back
        return listen(ExecutedOp(name, inputs, outputs or (), frame, eager, attrs or ()))

    add(callback)
    try:
        yield
    finally:
        remove(callback)


def read_unheard(handle: Any) -> Any:
    """A variable's value, read behind the back of every listener and tape. None for another
    resource, or a variable that has no value yet."""
    tapes = private("ops.custom_gradient", "record", "tape_lib")
    try:
        _THREAD.is_unheard = True
        with tapes.stop_recording(), tf.device(handle.device):
            if not tf.raw_ops.VarIsInitializedOp(resource=handle):
                return None
            dtype = handle._handle_data.shape_and_type[0].dtype
            return tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)
    finally:
        _THREAD.is_unheard = False


@cache
def definition_of(op: str) -> Any:
    """None for the call of a traced function."""
    return private("framework.op_def_registry", "get")(op)


def registered_gradient(op: str) -> Literal["function", "none", "missing"]:
    """An op may be registered as having no gradient, which is silent, or not at all."""
    try:
        return "function" if private("framework.ops", "_gradient_registry").lookup(op) else "none"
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


def private(module: str, *names: str) -> Any:
    """By the first of these names that this release has."""
    path = f"tensorflow.python.{module}"
    try:
        home = import_module(path)
        return getattr(home, next((name for name in names if hasattr(home, name)), names[0]))
    except (ImportError, AttributeError) as error:
        raise missing(f"{path}.{names[0]}") from error
