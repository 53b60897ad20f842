"""From Python and NumPy values to arrays. Tensors themselves are never promoted (INT-11)."""

from typing import Any

import numpy as np

import reftape.dtypes as dtypes
import reftape.nest as nest
from reftape.dtypes import DType, as_dtype
from reftape.tensor import Array, IndexedSlices, TensorOperators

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


def integers(value: Any) -> tuple[int, ...]:
    """A static argument, such as a shape or axes: one integer or several, perhaps in tensors."""
    items = value if isinstance(value, list | tuple | range) else np.asarray(value).ravel()
    return tuple(map(int, items))


def to_array(value: Any, dtype: DType | None) -> Array:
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
