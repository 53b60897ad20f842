"""TensorFlow's op callbacks, registries and hooks. They are private API, so they are checked."""

import random
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import FrameType
from typing import Any, Literal
from unittest.mock import patch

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
    flat_attrs: Sequence[Any] = ()

    @property
    def attrs(self) -> Iterator[tuple[str, Any]]:
        return zip(self.flat_attrs[::2], self.flat_attrs[1::2], strict=True)


@dataclass
class CustomCall:
    """One call of a `tf.custom_gradient` function. The rest is known once it has returned."""

    fn: Callable[..., Any]
    args: Sequence[Any]
    kwargs: dict[str, Any]
    frame: FrameType
    inputs: Sequence[Any] = ()
    outputs: Sequence[Any] = ()
    backward: Callable[..., Any] = tuple


@contextmanager
def listening(listen: Callable[[ExecutedOp], Sequence[Any] | None]) -> Iterator[None]:
    """Tell `listen` of every op that this thread runs or traces.

    In a trace, what it returns takes the place of the op's outputs.
    """
    add = _private("framework.op_callbacks", "add_op_callback")
    remove = _private("framework.op_callbacks", "remove_op_callback")

    def callback(
        op: str | bytes, inputs: Any, attrs: Any, outputs: Any, *_: Any, **rest: Any
    ) -> Sequence[Any] | None:
        eager = rest.get("graph") is None and tf.executing_eagerly()
        name, frame = tf.compat.as_str(op), sys._getframe(1)
        return listen(ExecutedOp(name, inputs, outputs or (), frame, eager, attrs or ()))

    add(callback)
    try:
        yield
    finally:
        remove(callback)


@contextmanager
def watching_custom_gradients(
    around: Callable[[CustomCall], AbstractContextManager[None]],
) -> Iterator[None]:
    """Run each eager call of a `tf.custom_gradient` function in this thread inside `around`."""
    decorator = _private("ops.custom_gradient", "_eager_mode_decorator")
    home = sys.modules[decorator.__module__]
    tapes = getattr(home, "record", None) or _private("ops.custom_gradient", "tape_lib")
    record_operation, thread = tapes.record_operation, threading.get_ident()
    running: list[CustomCall] = []

    def recorded(name: str, outputs: Any, inputs: Any, *rest: Any, **named: Any) -> None:
        is_ours = running and threading.get_ident() == thread
        if is_ours and sys._getframe(1).f_code is decorator.__code__:
            running[-1].outputs, running[-1].inputs, running[-1].backward = outputs, inputs, rest[0]
        record_operation(name, outputs, inputs, *rest, **named)

    def decorated(fn: Any, args: Any, kwargs: Any) -> Any:
        if threading.get_ident() != thread:
            return decorator(fn, args, kwargs)
        running.append(CustomCall(fn, args, kwargs, sys._getframe(1)))
        try:
            with around(running[-1]):
                return decorator(fn, args, kwargs)
        finally:
            running.pop()

    with (
        patch.object(home, "_eager_mode_decorator", decorated),
        patch.object(tapes, "record_operation", recorded),
    ):
        yield


@contextmanager
def opened_functions() -> Iterator[None]:
    """Run each `tf.function` op by op."""
    was_eager = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(was_eager)


@contextmanager
def borrowed_seed() -> Iterator[None]:
    """Let eager random ops draw under another global seed, and leave the user's stream as it is.

    A kernel is cached by its seeds and counts its draws, so putting the seed back would not do.
    """
    context = _private("eager.context", "context")()
    with (
        patch.object(context, "_seed", random.SystemRandom().randrange(2**30)),
        patch.object(context, "_rng", random.Random(), create=True),
    ):
        yield


@cache
def definition_of(op: str) -> Any:
    """None for the call of a traced function."""
    return _private("framework.op_def_registry", "get")(op)


def registered_gradient(op: str) -> Literal["function", "none", "missing"]:
    """An op may be registered as having no gradient, which is silent, or not at all."""
    try:
        return "function" if _private("framework.ops", "_gradient_registry").lookup(op) else "none"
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
    path = f"tensorflow.python.{module}"
    try:
        return getattr(import_module(path), name)
    except (ImportError, AttributeError) as error:
        raise missing(f"{path}.{name}") from error
