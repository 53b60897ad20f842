"""Reductions and scans."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

import reftape.dtypes as dtypes
from reftape.conversion import integers
from reftape.door import Primitive, convert_to_tensor, stack
from reftape.dtypes import as_dtype
from reftape.errors import InvalidArgumentError
from reftape.ops.arrays import identity, stop_gradient, transpose, unstack
from reftape.ops.casts import cast, conj, widened
from reftape.ops.functions import sqrt
from reftape.ops.kernels import Axes, Kernel, axis_in, kept_shape, numeric, reshape, spread, summed
from reftape.ops.parts import real
from reftape.ops.piecewise import equal, where
from reftape.tensor import Array, Tensor, TensorLike

Scan = Callable[..., Tensor]


class Reduction(Protocol):
    def __call__(
        self, input_tensor: TensorLike, axis: Any = None, keepdims: bool = False, name: Any = None
    ) -> Tensor: ...


def _reduction(reduce: Callable[..., Tensor]) -> Reduction:
    """The public form of `reduce(x, axis=, keepdims=)`, which gets a tuple of positive axes."""

    def function(
        input_tensor: TensorLike, axis: Any = None, keepdims: bool = False, name: Any = None
    ) -> Tensor:
        x = convert_to_tensor(input_tensor)
        given = range(x.ndim) if axis is None else integers(axis)
        axes = tuple(axis_in(each, x.ndim) for each in given)
        if len(set(axes)) != len(axes):
            raise InvalidArgumentError(f"An axis is repeated in {axis}.")
        return reduce(x, axis=axes, keepdims=bool(keepdims))

    return function


def _scan(scan: Callable[..., Tensor]) -> Scan:
    """The public form of `scan(x, axis=, exclusive=, reverse=)`, which gets a positive axis."""

    def function(
        x: TensorLike,
        axis: Any = 0,
        exclusive: bool = False,
        reverse: bool = False,
        name: Any = None,
    ) -> Tensor:
        x = convert_to_tensor(x)
        return scan(x, axis=axis_in(axis, x.ndim), exclusive=exclusive, reverse=reverse)

    return function


def _count(shape: tuple[int, ...], axis: Axes) -> int:
    return math.prod(shape[position] for position in axis)


def _mean_vjp(g: Tensor, x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    shares, count = spread(g, x, axis=axis, keepdims=keepdims), _count(x.shape, axis)
    # Half precision cannot hold every larger count, and float16 overflows at 65,520.
    return widened(lambda wide: wide / count, shares) if count > 256 else shares / count


def _share_among_ties(g: Tensor, x: Tensor, y: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    """KINK-04. The weights pass through booleans, so no tape tracks them (NEST-06)."""
    shape = kept_shape(x, axis)
    winners = cast(equal(x, reshape(y, shape)), g.dtype)
    return winners / reduce_sum(winners, axis, keepdims=True) * reshape(g, shape)


def _extreme_kernel(reduce: Kernel, *, from_below: bool) -> Kernel:
    def kernel(x: Array, **how: Any) -> Any:
        dtype = as_dtype(x.dtype)
        low, high = (dtype.min, dtype.max) if dtype.is_integer else (-np.inf, np.inf)
        return reduce(x, initial=low if from_below else high, **how)

    return numeric(kernel, "if")


reduce_sum = _reduction(summed)
reduce_mean = _reduction(
    Primitive(
        "reduce_mean",
        numeric(
            lambda x, axis, keepdims: x.sum(axis, keepdims=keepdims) / _count(x.shape, axis), "ifc"
        ),
        _mean_vjp,
    )
)
reduce_max = _reduction(
    Primitive(
        "reduce_max", _extreme_kernel(np.max, from_below=True), _share_among_ties, saves="both"
    )
)
reduce_min = _reduction(
    Primitive(
        "reduce_min", _extreme_kernel(np.min, from_below=False), _share_among_ties, saves="both"
    )
)
reduce_any = _reduction(Primitive("reduce_any", numeric(np.any, "b")))
reduce_all = _reduction(Primitive("reduce_all", numeric(np.all, "b")))

_argmax = Primitive("argmax", lambda x, axis: np.argmax(x, axis))
_argmin = Primitive("argmin", lambda x, axis: np.argmin(x, axis))


def argmax(
    input: TensorLike, axis: TensorLike = None, output_type: Any = dtypes.int64, name: Any = None
) -> Tensor:
    return cast(_argmax(convert_to_tensor(input), axis=int(axis or 0)), output_type)


def argmin(
    input: TensorLike, axis: TensorLike = None, output_type: Any = dtypes.int64, name: Any = None
) -> Tensor:
    return cast(_argmin(convert_to_tensor(input), axis=int(axis or 0)), output_type)


def cumsum_kernel(x: Array, *, axis: int, exclusive: bool, reverse: bool) -> Array:
    rows = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    if exclusive:
        rows = np.concatenate([np.zeros_like(rows[:1]), rows[:-1]])
    return np.moveaxis(rows.cumsum(0)[:: -1 if reverse else 1], 0, axis)


cumsum: Scan = _scan(
    Primitive(
        "cumsum",
        numeric(cumsum_kernel, "ifc"),
        lambda g, axis, exclusive, reverse: cumsum(g, axis, exclusive, not reverse),
        saves="nothing",
    )
)


def _cumprod(x: Tensor, *, axis: int, exclusive: bool, reverse: bool) -> Tensor:
    """Made of multiplications alone, so every derivative is exact at zeros (KINK-14)."""
    order = -1 if reverse else 1

    def scan(x: Tensor) -> Tensor:
        factors = unstack(x, axis=axis)[::order]
        # An empty slice of x, summed: it keeps even a result that is all ones connected.
        products = [1 + reduce_sum(stack(factors)[:0], 0)]
        for factor in factors:
            products.append(products[-1] * factor)
        return stack((products[:-1] if exclusive else products[1:])[::order], axis)

    return widened(scan, x) if x.shape[axis] else convert_to_tensor(identity(x))


def _prod(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    rest = [position for position in range(x.ndim) if position not in axis]
    shape = [x.shape[position] for position in rest]

    def multiply_rows(rows: Tensor) -> Tensor:
        return math.prod(unstack(rows), start=1 + reduce_sum(rows[:0], 0))

    rows = reshape(transpose(x, [*axis, *rest]), [_count(x.shape, axis), *shape])
    return reshape(widened(multiply_rows, rows), kept_shape(x, axis) if keepdims else shape)


def _squared_modulus(x: Tensor) -> Tensor:
    return real(x * conj(x))


def _variance(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    # The shift changes no derivative, and makes equal entries cancel exactly.
    if x.shape.num_elements():
        x = x - stop_gradient(x[tuple(slice(size) for size in kept_shape(x, axis))])
    return reduce_mean(_squared_modulus(x - reduce_mean(x, axis, keepdims=True)), axis, keepdims)


def _std(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    """NaN where several entries are equal (KINK-13). A single entry's is 0 whatever its value."""
    variance = _variance(x, axis=axis, keepdims=keepdims)
    return variance if _count(x.shape, axis) == 1 else sqrt(variance)


def _euclidean_norm(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    """At the origin, where there is no slope, the gradient is 0 (KINK-13)."""
    squares = reduce_sum(_squared_modulus(x), axis, keepdims)
    is_origin = equal(squares, 0)
    return cast(where(is_origin, 0, sqrt(where(is_origin, 1, squares))), x.dtype)


cumprod = _scan(_cumprod)
reduce_prod = _reduction(_prod)
reduce_variance = _reduction(lambda x, **how: widened(lambda x: _variance(x, **how), x))
reduce_std = _reduction(lambda x, **how: widened(lambda x: _std(x, **how), x))
reduce_euclidean_norm = _reduction(lambda x, **how: widened(lambda x: _euclidean_norm(x, **how), x))
