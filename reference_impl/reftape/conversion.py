"""From Python and NumPy values to tensors. Tensors themselves are never promoted (INT-11)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import reftape as tf
from reftape import dtypes, nest
from reftape.dtypes import DType, as_dtype
from reftape.tensor import Array, IndexedSlices, Tensor, TensorLike, TensorOperators

# The kinds of dtype that a Python value of each kind may become.
_FITS = {"b": "bifc", "i": "ifc", "f": "fc", "c": "c", "s": "s"}
_PYTHON_DEFAULTS: dict[type, DType] = {
    bool: dtypes.bool,
    int: dtypes.int32,
    float: dtypes.float32,
    complex: dtypes.complex128,
    str: dtypes.string,
    bytes: dtypes.string,
}


def is_tensor(x: Any) -> bool:
    return isinstance(x, TensorOperators | IndexedSlices)


def convert_to_tensor(
    value: TensorLike, dtype: Any = None, dtype_hint: Any = None, name: str | None = None
) -> Tensor:
    """A tensor is returned itself (WATCH-23), a variable is read, and a list of them stacked."""
    if dtype is None and isinstance(value, Tensor):
        return value
    dtype = None if dtype is None else as_dtype(dtype)
    if isinstance(value, Tensor):
        tensor = value
    elif hasattr(value, "__tf_tensor__"):
        tensor = value.__tf_tensor__(dtype or dtype_hint, name)
    elif isinstance(value, list | tuple) and any(map(_holds_tensor, nest.flatten(value))):
        tensor = tf.stack(value)  # WATCH-24
    elif dtype is None and dtype_hint is not None:
        try:
            tensor = Tensor(_to_array(value, as_dtype(dtype_hint)))
        except TypeError:
            tensor = Tensor(_to_array(value, None))
    else:
        tensor = Tensor(_to_array(value, dtype))
    if dtype is not None and tensor.dtype is not dtype:
        raise ValueError(f"Expected a tensor of {dtype.name}, but got one of {tensor.dtype.name}.")
    return tensor


def constant(
    value: TensorLike, dtype: Any = None, shape: Any = None, name: str | None = None
) -> Tensor:
    """Like `convert_to_tensor`, but it keeps no link to a variable and stacks nothing."""
    if isinstance(value, tf.Variable):
        value = value.numpy()  # WATCH-24
    if isinstance(value, Tensor) and dtype is not None and value.dtype != dtype:
        raise TypeError(f"Expected a tensor of {dtype!r}, but got one of {value.dtype!r}.")
    if isinstance(value, list | tuple) and any(map(is_tensor, nest.flatten(value))):
        raise ValueError("A constant cannot be made of tensors: use convert_to_tensor.")
    tensor = convert_to_tensor(value, dtype)
    if shape is None or tensor.shape == (shape := integers(shape)):
        return tensor
    tensor = tf.stop_gradient(tensor)  # In another shape even a tensor loses its link.
    if tensor.shape.num_elements() == math.prod(shape):
        return tf.reshape(tensor, shape)
    if tensor.shape.num_elements() == 1:
        return tf.fill(shape, tf.reshape(tensor, ()))
    raise TypeError(f"A value of shape {tensor.shape} cannot fill the shape {shape}.")


def matching(*values: TensorLike) -> Sequence[Tensor]:
    """An op's operands. Those that are not tensors take the first tensor's dtype, if they can."""
    tensors: list[Tensor] = []
    for value in values:
        if not isinstance(value, Tensor):
            model = next(filter(is_tensor, (*values, *tensors)), None)
            value = convert_to_tensor(value, dtype_hint=None if model is None else model.dtype)
        tensors.append(value)
    return tensors


def integers(value: Any) -> tuple[int, ...]:
    """A static argument, such as a shape or axes: one integer or several, perhaps in tensors."""
    items = value if isinstance(value, list | tuple | range) else np.asarray(value).ravel()
    return tuple(map(int, items))


def _holds_tensor(value: Any) -> bool:
    return isinstance(value, Tensor) or hasattr(value, "__tf_tensor__")


def _to_array(value: Any, dtype: DType | None) -> Array:
    if isinstance(value, np.ndarray | np.generic):
        natural = as_dtype(value.dtype)  # NumPy values are cast to any number type asked for.
        fits = "s" if natural is dtypes.string else "bifc"
    else:
        value = list(value) if isinstance(value, range) else value
        natural = _natural_dtype(value)
        fits = _FITS[natural.kind] if value != [] else "bifcs"
    dtype = dtype or natural
    if dtype.kind not in fits:
        raise TypeError(f"Cannot convert {value!r} to a tensor of {dtype.name}.")
    if dtype is dtypes.string:
        return np.asarray(np.frompyfunc(_to_bytes, 1, 1)(np.array(value, object)), object)
    with np.errstate(all="ignore"):
        return np.array(value, dtype.as_numpy_dtype)


def _natural_dtype(value: Any) -> DType:
    """The dtype of nested Python lists: that of the first leaf of the most general kind."""
    if not isinstance(value, list | tuple):
        return _leaf_dtype(value)
    found = [_leaf_dtype(leaf) for leaf in nest.flatten(value)]
    kinds = {dtype.kind for dtype in found}
    if len(kinds) > 1 and kinds & {"b", "s"}:
        raise ValueError(f"Cannot convert a list of mixed types to a tensor: {value!r}.")
    ranked = max(found, key=lambda dtype: "bifcs".index(dtype.kind), default=dtypes.float32)
    return dtypes.int64 if ranked.is_integer and dtypes.int64 in set(found) else ranked


def _leaf_dtype(leaf: Any) -> DType:
    if isinstance(leaf, np.ndarray | np.generic):
        return as_dtype(leaf.dtype)
    if type(leaf) is int and not -(2**31) <= leaf < 2**31:
        return dtypes.int64
    for python_type, dtype in _PYTHON_DEFAULTS.items():
        if isinstance(leaf, python_type):
            return dtype
    raise ValueError(f"Cannot convert a value of type {type(leaf).__name__} to a tensor.")


def _to_bytes(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text
