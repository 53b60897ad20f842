"""What the kernels and derivatives of many ops share, with the three ops that undo a broadcast."""

from collections.abc import Callable
from typing import Any, NoReturn, Protocol

import ml_dtypes
import numpy as np

import reftape.dtypes as dtypes
from reftape.conversion import integers
from reftape.door import Gradient, Primitive, Vjp, convert_to_tensor, matching
from reftape.dtypes import DType, common_dtype
from reftape.errors import InvalidArgumentError
from reftape.tensor import Array, Tensor, TensorLike

Kernel = Callable[..., Any]
Axes = tuple[int, ...]

# TensorFlow's CPU arithmetic treats smaller magnitudes as zero (KINK-16). It does its float16
# arithmetic in float32, so those subnormals survive.
_SMALLEST_NORMAL = {
    dtype: float(ml_dtypes.finfo(dtype.as_numpy_dtype).smallest_normal)
    for dtype in (dtypes.bfloat16, dtypes.float32, dtypes.float64)
}


class Unary(Protocol):
    def __call__(self, x: TensorLike, name: str | None = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor: ...


def widest(dtype: DType) -> DType:
    return {"f": dtypes.float64, "c": dtypes.complex128}.get(dtype.kind, dtype)


def numeric(function: Kernel, kinds: str = "fc") -> Kernel:
    """A kernel that computes in double precision and rounds once, for dtypes of these `kinds`."""

    def kernel(*arrays: Array, **params: Any) -> Array:
        dtype = common_dtype(*arrays, kinds=kinds)
        wide = [_flush(array.astype(widest(dtype).as_numpy_dtype), dtype) for array in arrays]
        result = np.asarray(function(*wide, **params))
        if result.dtype == np.bool_:
            return result
        return _flush(result, dtype).astype(dtype.as_numpy_dtype)

    return kernel


def _flush(array: Array, dtype: DType) -> Array:
    if dtype not in _SMALLEST_NORMAL:
        return array
    return np.where(np.abs(array) < _SMALLEST_NORMAL[dtype], array * 0, array)


def always(*arguments: object) -> bool:
    return True


def unary(primitive: Primitive) -> Unary:
    return lambda x, name=None: primitive(convert_to_tensor(x))


def binary(primitive: Primitive) -> Binary:
    return lambda x, y, name=None: primitive(*matching(x, y))


def broadcasting(
    name: str, kernel: Kernel, dx: Vjp, dy: Vjp, *, trusts_scalar: bool = False, **options: Any
) -> Primitive:
    """A binary op whose VJPs are written as if both operands had the output's shape.

    One that `trusts_scalar` hands `dx` on as it is when `y` is a scalar, which stretches nothing.
    That is how a seed of a wrong shape gets through (TARGET-12).
    """

    def for_x(g: Tensor, x: Tensor, y: Tensor) -> Gradient:
        return dx(g, x, y) if trusts_scalar and not y.ndim else unbroadcast(dx(g, x, y), x, y)

    return Primitive(name, kernel, for_x, lambda g, x, y: unbroadcast(dy(g, x, y), y, x), **options)


def unbroadcast(g: Tensor, x: Tensor, *others: Tensor) -> Tensor:
    """Sum over the axes along which `x` was stretched to meet the `others` (TARGET-04)."""
    stretched = np.broadcast(x.value, *[other.value for other in others])
    return sum_to(g, x.value.shape, stretched.shape)


def fitting(g: Tensor, y: Tensor) -> Tensor:
    """Where TensorFlow has a fused kernel for a derivative, it does not broadcast (TARGET-12)."""
    if g.value.shape != y.value.shape:
        raise InvalidArgumentError(f"A cotangent of shape {g.shape} does not fit {y.shape}.")
    return g


def no_gradient_defined(*arguments: Any, **params: Any) -> NoReturn:
    """The backward function of an op that has none, as against one that gives None (NONE-11)."""
    raise LookupError("No gradient is defined for this op.")


def axis_in(axis: TensorLike, rank: int) -> int:
    if not -rank <= (axis := int(axis)) < rank:
        raise InvalidArgumentError(f"Axis {axis} is out of range for rank {rank}.")
    return int(axis % rank)


# A sum and a broadcast are each other's derivative, with the help of a reshape.
_reshape: Primitive = Primitive(
    "reshape", lambda x, shape: x.reshape(shape), lambda g, x, shape: reshape(g, x.shape)
)


def reshape(tensor: TensorLike, shape: Any, name: str | None = None) -> Tensor:
    return _reshape(convert_to_tensor(tensor), shape=integers(shape))


_broadcast_to = Primitive(
    "broadcast_to",
    lambda x, shape: np.broadcast_to(x, shape),
    lambda g, x, shape: sum_to(g, tuple(x.shape), shape),
)


def broadcast_to(input: TensorLike, shape: Any, name: str | None = None) -> Tensor:
    return _broadcast_to(convert_to_tensor(input), shape=integers(shape))


def kept_shape(x: Tensor, axis: Axes) -> list[int]:
    return [1 if position in axis else size for position, size in enumerate(x.shape)]


def spread(g: Tensor, x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    return broadcast_to(reshape(g, kept_shape(x, axis)), x.shape)


summed = Primitive("reduce_sum", numeric(np.sum, "ifc"), spread)


def sum_to(g: Tensor, shape: tuple[int, ...], stretched: tuple[int, ...]) -> Tensor:
    """Undo a broadcast from `shape` to `stretched`."""
    if shape == stretched == g.value.shape:
        return g
    padded = (1,) * (len(stretched) - len(shape)) + shape
    axes = [axis for axis, size in enumerate(padded) if size != stretched[axis]]
    return reshape(summed(g, axis=tuple(axis_in(a, g.ndim) for a in axes), keepdims=False), shape)
