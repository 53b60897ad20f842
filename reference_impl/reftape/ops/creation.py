"""Tensors made from shapes and ranges, and facts about tensors. Few have a gradient (NONE-08)."""

import builtins
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import reftape.dtypes as dtypes
import reftape.nest as nest
from reftape.conversion import integers, is_tensor
from reftape.door import Primitive, convert_to_tensor, matching
from reftape.dtypes import DType, as_dtype
from reftape.errors import InvalidArgumentError
from reftape.ops.arrays import stop_gradient, transpose
from reftape.ops.casts import cast, widened
from reftape.ops.kernels import axis_in, broadcast_to, reshape
from reftape.tensor import Array, Stateful, Tensor, TensorLike


def constant(
    value: TensorLike, dtype: Any = None, shape: Any = None, name: str | None = None
) -> Tensor:
    """Like `convert_to_tensor`, but it keeps no link to a variable and stacks nothing."""
    if isinstance(value, Stateful):
        value = value.numpy()  # WATCH-24
    if isinstance(value, Tensor) and dtype is not None and value.dtype != dtype:
        raise TypeError(f"Expected a tensor of {dtype!r}, but got one of {value.dtype!r}.")
    if isinstance(value, list | tuple) and any(map(is_tensor, nest.flatten(value))):
        raise ValueError("A constant cannot be made of tensors: use convert_to_tensor.")
    tensor = convert_to_tensor(value, dtype)
    if shape is None or tensor.shape == (shape := integers(shape)):
        return tensor
    tensor = stop_gradient(tensor)  # In another shape even a tensor loses its link.
    if tensor.shape.num_elements() == math.prod(shape):
        return reshape(tensor, shape)
    if tensor.shape.num_elements() == 1:
        return fill(shape, reshape(tensor, ()))
    raise TypeError(f"A value of shape {tensor.shape} cannot fill the shape {shape}.")


def _full(shape: tuple[int, ...], number: int, dtype: DType) -> Array:
    if shape and min(shape) < 0:
        raise InvalidArgumentError(f"The shape {shape} has a negative size.")
    return np.full(shape, b"" if dtype is dtypes.string else number, dtype.as_numpy_dtype)


def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    return Tensor(_full(integers(shape), 0, as_dtype(dtype)))


def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    return Tensor(_full(integers(shape), 1, as_dtype(dtype)))


_full_like = Primitive("full_like", lambda x, number, dtype: _full(x.shape, number, dtype))


def _like(x: Tensor, number: int, dtype: Any) -> Tensor:
    """Only in the dtype of `x` is it an op on `x`, whose result is tracked (NONE-10)."""
    if dtype is None or x.dtype == dtype:
        return _full_like(x, number=number, dtype=x.dtype)
    return Tensor(_full(x.shape, number, as_dtype(dtype)))


def zeros_like(input: TensorLike, dtype: Any = None, name: str | None = None) -> Tensor:
    return _like(convert_to_tensor(input), 0, dtype)


def ones_like(input: TensorLike, dtype: Any = None, name: str | None = None) -> Tensor:
    return _like(convert_to_tensor(input), 1, dtype)


def fill(dims: Any, value: TensorLike, name: str | None = None) -> Tensor:
    scalar = convert_to_tensor(value)
    if scalar.ndim:
        raise InvalidArgumentError(f"fill needs a scalar, not shape {scalar.shape}.")
    return broadcast_to(scalar, dims)


def eye(num_rows: int, num_columns: int | None = None, *, dtype: Any = dtypes.float32) -> Tensor:
    return constant(np.eye(num_rows, num_columns), dtype)


def _range_kernel(start: Array, limit: Array, delta: Array) -> Array:
    if delta == 0 or (limit - start) * delta < 0:
        raise ValueError(f"steps of {delta} do not lead from {start} to {limit}")
    count = int(np.ceil((limit - start) / delta))
    return (start + np.arange(count) * delta).astype(start.dtype)


_range = Primitive("range", _range_kernel)


def range(
    start: TensorLike,
    limit: TensorLike = None,
    delta: TensorLike = 1,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    if limit is None:
        start, limit = 0, start
    bounds = [convert_to_tensor(bound, dtype_hint=dtype) for bound in (start, limit, delta)]
    dtype = dtype or max((x.dtype for x in bounds), key=lambda d: (d.is_floating, d.size))
    return _range(*(cast(bound, dtype) for bound in bounds))


def linspace(
    start: TensorLike, stop: TensorLike, num: TensorLike, name: str | None = None, axis: int = 0
) -> Tensor:
    first, last = matching(start, stop)
    if first.dtype.is_integer:
        first, last = cast(first, dtypes.float64), cast(last, dtypes.float64)
    rank = max(first.ndim, last.ndim)
    weights = np.linspace(0, 1, int(num)).reshape((-1,) + (1,) * rank)
    points = widened(lambda a, b: a * (1 - weights) + b * weights, first, last)
    order = list(builtins.range(1, rank + 1))
    order.insert(axis_in(axis, rank + 1), 0)
    return transpose(points, order)


def shape(input: TensorLike, out_type: Any = None, name: str | None = None) -> Tensor:
    """The argument is converted, which counts as a use of a variable (WATCH-14)."""
    return constant(np.array(convert_to_tensor(input).shape), out_type or dtypes.int32)


def size(input: TensorLike, out_type: Any = None, name: str | None = None) -> Tensor:
    return constant(convert_to_tensor(input).shape.num_elements(), out_type or dtypes.int32)


def rank(input: TensorLike, name: str | None = None) -> Tensor:
    return constant(convert_to_tensor(input).ndim)


def numpy_function(func: Callable[..., Any], inp: Sequence[TensorLike], Tout: Any) -> Any:
    """A detour through NumPy, which no tape sees (NONE-08)."""
    results = func(*(np.asarray(convert_to_tensor(x)) for x in inp))
    if not nest.is_nested(Tout):
        return constant(np.asarray(results), Tout)
    results = results if len(Tout) > 1 else [results]
    return [constant(np.asarray(each), dtype) for each, dtype in zip(results, Tout, strict=True)]
