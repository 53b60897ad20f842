"""From one dtype to another, and the conjugate that most derivatives need."""

from collections.abc import Callable
from typing import Any

import numpy as np

import reftape.dtypes as dtypes
from reftape.conversion import is_tensor
from reftape.door import Gradient, Primitive, convert_to_tensor
from reftape.dtypes import DType, as_dtype
from reftape.errors import UnimplementedError
from reftape.ops.kernels import always, no_gradient_defined, widest
from reftape.tensor import Array, IndexedSlices, Tensor, TensorLike


def _cast_kernel(x: Array, *, source: DType, dtype: DType) -> Array:
    if dtypes.string in {source, dtype}:
        raise UnimplementedError(f"Cannot cast {source.name} to {dtype.name}.")
    return (x if dtype.is_complex else x.real).astype(dtype.as_numpy_dtype)


def _cast_back(g: Gradient, *, source: DType, dtype: DType) -> Gradient:
    """The cotangent is rounded like any value (INT-09), and none comes from integers (INT-05)."""
    return cast(g, source) if source.is_differentiable and g.dtype.is_differentiable else None


_cast = Primitive("cast", _cast_kernel, _cast_back, saves="nothing", keeps_slices=always)


def cast(x: TensorLike, dtype: Any, name: str | None = None) -> Tensor:
    """`IndexedSlices` stay sparse."""
    dtype = as_dtype(dtype)
    if isinstance(x, IndexedSlices):
        x = x.with_values(cast(x.values, dtype))
    if is_tensor(x) and x.dtype is dtype:
        same: Tensor = x  # WATCH-23: the argument itself, even a variable.
        return same
    tensor = convert_to_tensor(x)
    return tensor if tensor.dtype is dtype else _cast(tensor, source=tensor.dtype, dtype=dtype)


def widened(formula: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """A formula in double precision, for one whose parts leave a range that its result is within.

    The casts are ops too, so its derivatives have the same room.
    """
    dtype = operands[0].dtype
    result = formula(*(cast(x, widest(x.dtype)) for x in operands))
    return cast(result, dtype if result.dtype.kind == dtype.kind else dtype.real_dtype)


def _bitcast_kernel(x: Array, *, dtype: DType) -> Any:
    if x.itemsize == dtype.size:
        return x.view(dtype.as_numpy_dtype)
    if x.itemsize > dtype.size:
        return np.ascontiguousarray(x[..., np.newaxis]).view(dtype.as_numpy_dtype)
    return np.ascontiguousarray(x).view(dtype.as_numpy_dtype).squeeze(-1)


_bitcast = Primitive("bitcast", _bitcast_kernel, no_gradient_defined, saves="nothing")


def bitcast(input: TensorLike, type: Any, name: str | None = None) -> Tensor:
    return _bitcast(convert_to_tensor(input), dtype=as_dtype(type))


_conj = Primitive("conj", np.conj, lambda g: conj(g), saves="nothing")


def conj(x: TensorLike, name: str | None = None) -> Tensor:
    tensor = convert_to_tensor(x)
    return _conj(tensor) if tensor.dtype.is_complex else tensor  # WATCH-23
