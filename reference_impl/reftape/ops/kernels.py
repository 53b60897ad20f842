"""What the kernels and derivatives of many ops share."""

from collections.abc import Callable
from typing import Any, NoReturn, Protocol

import ml_dtypes
import numpy as np

import reftape as tf
from reftape import dtypes
from reftape.conversion import convert_to_tensor, matching
from reftape.door import Gradient, Primitive, Vjp
from reftape.dtypes import BY_NUMPY_DTYPE, DType
from reftape.errors import InvalidArgumentError
from reftape.tensor import Array, Tensor, TensorLike

Kernel = Callable[..., Any]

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


def common_dtype(*arrays: Array, kinds: str = "bifcs") -> DType:
    """The operands' one dtype. A kernel's ValueError reaches the user as InvalidArgumentError."""
    dtype = BY_NUMPY_DTYPE[arrays[0].dtype]
    if any(array.dtype != arrays[0].dtype for array in arrays):
        raise ValueError(f"the dtypes differ: {', '.join(array.dtype.name for array in arrays)}")
    if dtype.kind not in kinds:
        raise ValueError(f"there is no kernel for {dtype.name}")
    return dtype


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


def sum_to(g: Tensor, shape: tuple[int, ...], stretched: tuple[int, ...]) -> Tensor:
    """Undo a broadcast from `shape` to `stretched`."""
    if shape == stretched == g.value.shape:
        return g
    padded = (1,) * (len(stretched) - len(shape)) + shape
    axes = [axis for axis, size in enumerate(padded) if size != stretched[axis]]
    return tf.reshape(tf.reduce_sum(g, axes), shape)


def fitting(g: Tensor, y: Tensor) -> Tensor:
    """Where TensorFlow has a fused kernel for a derivative, it does not broadcast (TARGET-12)."""
    if g.value.shape != y.value.shape:
        raise InvalidArgumentError(f"A cotangent of shape {g.shape} does not fit {y.shape}.")
    return g


def widened(formula: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """A formula in double precision, for one whose parts leave a range that its result is within.

    The casts are ops too, so its derivatives have the same room.
    """
    dtype = operands[0].dtype
    result = formula(*(tf.cast(x, widest(x.dtype)) for x in operands))
    return tf.cast(result, dtype if result.dtype.kind == dtype.kind else dtype.real_dtype)


def no_gradient_defined(*arguments: Any, **params: Any) -> NoReturn:
    """The backward function of an op that has none, as against one that gives None (NONE-11)."""
    raise LookupError("No gradient is defined for this op.")


def axis_in(axis: TensorLike, rank: int) -> int:
    if not -rank <= (axis := int(axis)) < rank:
        raise InvalidArgumentError(f"Axis {axis} is out of range for rank {rank}.")
    return int(axis % rank)
