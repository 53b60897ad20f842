"""Recognising TensorFlow's variables and tensors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tapecheck.core.arrays import Array
from tapecheck.live.holders import is_model, walk


def unwrapped(leaf: Any) -> Any:
    """The `tf.Variable` inside a Keras 3 weight; anything else as it is."""
    if any(cls.__module__.startswith("keras.") for cls in type(leaf).__mro__):
        # `value` would be a cast copy under mixed precision.
        inner = getattr(leaf, "_value", None)
        if isinstance(inner, tf.Variable):
            return inner
    return leaf


def whole_variable(variable: Any) -> Any:
    """The mirrored variable, if this is one replica's copy."""
    container = getattr(variable.handle, "_distributed_container", None)
    return container() if container else variable


def handles_of(variable: Any) -> list[Any]:
    return [copy.handle for copy in getattr(variable, "_values", [variable])]


def untracked_by(layer: Any) -> Iterator[Any]:
    """Keras 3 takes no notice of a `tf.Variable` or a `tf.Module` that a layer holds."""
    if hasattr(layer, "add_weight"):
        tracked = {id(unwrapped(weight)) for weight in layer.weights}
        held = tf.nest.flatten([x for name, x in vars(layer).items() if not name.startswith("_")])
        modules = [x for x in held if isinstance(x, tf.Module) and not hasattr(x, "add_weight")]
        for x in (*held, *(x for module in modules for x in module.trainable_variables)):
            if isinstance(x, tf.Variable) and x.trainable and id(x) not in tracked:
                yield x


def is_differentiable(leaf: Any) -> bool:
    if not isinstance(leaf, tf.Tensor | tf.Variable):
        return False
    return bool(leaf.dtype.is_floating or leaf.dtype.is_complex)


def array_of(value: Any) -> Array:
    """Dense, and without a copy where that can be: not for a bfloat16 scalar."""
    tensor = tf.convert_to_tensor(value)
    return np.asarray(tensor if tensor.shape.rank else tensor.numpy())


def name_of(variable: Any) -> str:
    return str(variable.name).removesuffix(":0")


def variables_within_reach(name: str, thing: Any) -> Iterator[tuple[str, Any]]:
    """Each with the name that the code has for it. A model's weights keep their own names."""

    def is_sought(thing: Any) -> bool:
        return is_model(thing) or isinstance(unwrapped(thing), tf.Variable)

    for path, found, _ in walk(name, thing, stop=is_sought):
        if is_model(found):
            yield from ((name_of(v), v) for v in map(unwrapped, found.trainable_variables))
        elif is_sought(found):
            yield path, unwrapped(found)
