"""Recognising TensorFlow's variables, and saving them before a function can change them."""

import gc
from collections.abc import Iterable, Iterator
from typing import Any

import tensorflow as tf

from tapecheck.user.scopes import is_model, within_reach


def unwrapped(leaf: Any) -> Any:
    """The `tf.Variable` inside a Keras 3 weight; anything else as it is."""
    if any(cls.__module__.startswith("keras.") for cls in type(leaf).__mro__):
        # `value` would be a cast copy under mixed precision.
        inner = getattr(leaf, "_value", None)
        if isinstance(inner, tf.Variable):
            return inner
    return leaf


def name_of(variable: Any) -> str:
    return str(variable.name).removesuffix(":0")


def variables_within_reach(name: str, thing: Any) -> Iterator[tuple[str, Any]]:
    """Each with the name that the code has for it. A model's weights keep their own names."""

    def is_sought(thing: Any) -> bool:
        return is_model(thing) or isinstance(unwrapped(thing), tf.Variable)

    for path, found in within_reach(name, thing, is_sought):
        if is_model(found):
            yield from ((name_of(v), v) for v in map(unwrapped, found.trainable_variables))
        else:
            yield path, unwrapped(found)


def living_variables() -> dict[int, Any]:
    """Every variable of this process, by the serial number of its handle.

    Nothing tells which variables a function will write until it has written them, and Keras's
    moving averages and seeds are reachable in too many ways to search for. So we ask the collector.
    """
    classes = {cls for cls in _subclasses(tf.Variable) if cls.__name__ != "_UnreadVariable"}
    # `get_referrers` would look inside every object, and has crashed in doing so.
    found = (item for item in gc.get_objects() if type(item) in classes)
    handles = ((vars(variable).get("_handle"), variable) for variable in found)
    return {handle._id: variable for handle, variable in handles if hasattr(handle, "numpy")}


class Snapshot:
    """The values of all living variables. Reads share memory until a variable is written."""

    def __init__(self) -> None:
        self._saved: dict[int, tuple[Any, Any]] = {}
        self.extend()

    def extend(self) -> None:
        """Add the variables that were made since."""
        for key, variable in living_variables().items():
            if key not in self._saved:
                try:
                    value = tf.raw_ops.ReadVariableOp(
                        resource=variable.handle, dtype=variable.dtype
                    )
                except tf.errors.OpError:
                    continue  # It was never initialised.
                self._saved[key] = variable, value

    def __contains__(self, handle: int) -> bool:
        return handle in self._saved

    def variable(self, handle: int) -> Any:
        return self._saved[handle][0]

    def restore(self, handles: Iterable[int]) -> None:
        for handle in handles:
            if handle in self._saved:
                variable, value = self._saved[handle]
                variable.assign(value, read_value=False)


def _subclasses(cls: type[object]) -> Iterator[type]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
