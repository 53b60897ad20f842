"""TensorFlow's op callbacks. They are private API, and this is the only module that uses them."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from types import FrameType
from typing import Any

import tensorflow as tf

from tapecheck.errors import UsageError

_MODULE = "tensorflow.python.framework.op_callbacks"


@dataclass(frozen=True)
class Call:
    """One op, just after it ran. A call of a traced function counts as one op."""

    op: str
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    frame: FrameType
    eager: bool


@contextmanager
def listening(listen: Callable[[Call], None]) -> Iterator[None]:
    """Tell `listen` of every op that this thread runs or traces."""
    try:
        module = import_module(_MODULE)
        add, remove = module.add_op_callback, module.remove_op_callback
    except (ImportError, AttributeError) as error:
        raise UsageError(
            f"tapecheck follows TensorFlow's ops through {_MODULE}, a private API that "
            f"TensorFlow {tf.__version__} does not offer ({error})."
        ) from error

    def callback(
        op: str | bytes, inputs: Any, _attrs: Any, outputs: Any, *_: Any, **rest: Any
    ) -> None:
        eager = rest.get("graph") is None and tf.executing_eagerly()
        listen(Call(tf.compat.as_str(op), inputs, outputs or (), sys._getframe(1), eager))

    add(callback)
    try:
        yield
    finally:
        remove(callback)
