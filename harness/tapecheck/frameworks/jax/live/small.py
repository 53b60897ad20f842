"""JAX's plainest primitives in NumPy. On small arrays, compiling one takes a thousand runs of it.

The rules that are judged are still JAX's own, and the step as it is written still runs on XLA.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import jax
import numpy as np
from scipy import special

from tapecheck.core.arrays import Array
from tapecheck.numeric.floats import is_inexact

_LARGEST = 2**21


def in_numpy(eqn: Any, values: Sequence[Any], params: Mapping[str, Any]) -> list[Array] | None:
    """None unless NumPy is sure to compute the same."""
    if not (has_a_rule(eqn) and _is_on_the_cpu()):
        return None
    if any(isinstance(x, jax.core.Tracer) for x in values):
        return None
    arrays = [np.asarray(x) for x in values]
    dtype = params.get("new_dtype") or params.get("dtype") or params.get("preferred_element_type")
    is_float = is_inexact(eqn.outvars[-1].aval.dtype)
    dtype = (
        (dtype or (arrays[-1].dtype if eqn.primitive.name == "select_n" else arrays[0].dtype))
        if is_float
        else eqn.outvars[-1].aval.dtype
    )
    if (not is_float and eqn.primitive.name in _FOR_FLOATS) or params.get("out_dtype"):
        return None
    if eqn.primitive.name == "convert_element_type" and is_inexact(arrays[0].dtype) > is_float:
        return None  # XLA saturates.
    results = None
    with suppress(TypeError):  # A later release may add a setting.
        results = _RULES[eqn.primitive.name](*map(_single, arrays), **params)
    if results is None:
        return None
    return [
        np.asarray(y, dtype) for y in (results if eqn.primitive.multiple_results else [results])
    ]


def has_a_rule(eqn: Any) -> bool:
    return eqn.primitive.name in _RULES and all(
        _is_small(x.aval) for x in (*eqn.invars, *eqn.outvars)
    )


def _is_small(aval: Any) -> bool:
    is_plain = isinstance(getattr(aval, "dtype", None), np.dtype) and aval.dtype.kind != "c"
    return is_plain and aval.size <= _LARGEST and not aval.sharding.mesh.explicit_axes


@cache
def _is_on_the_cpu() -> bool:
    return bool(jax.default_backend() == "cpu")


def _single(x: Array) -> Array:
    """XLA too computes an op of half precision in single, and rounds its result."""
    return x.astype(np.float32) if is_inexact(x.dtype) and x.itemsize < 4 else x


def _broadcast(
    x: Array, *, shape: Sequence[int], broadcast_dimensions: Sequence[int], **_: Any
) -> Array:
    new = tuple(axis for axis in range(len(shape)) if axis not in broadcast_dimensions)
    return np.broadcast_to(np.expand_dims(x, new), shape)


def _dot(a: Array, b: Array, *, dimension_numbers: Any, precision: Any, **_: Any) -> Array | None:
    if not isinstance(precision, tuple | None):
        return None
    summed, batch = dimension_numbers
    stacks, frees = [], []
    for x, across, along in zip((a, b), summed, batch, strict=True):
        free = [axis for axis in range(x.ndim) if axis not in (*across, *along)]
        sizes = [math.prod(x.shape[axis] for axis in axes) for axes in (along, free, across)]
        stacks.append(x.transpose([*along, *free, *across]).reshape(sizes))
        frees += [x.shape[axis] for axis in free]
    product: Array = stacks[0] @ stacks[1].swapaxes(1, 2)
    return product.reshape([*(a.shape[axis] for axis in batch[0]), *frees])


def _pad(x: Array, value: Array, *, padding_config: Any) -> Array | None:
    is_plain = x.ndim and all(min(low, high) >= 0 == gap for low, high, gap in padding_config)
    return (
        np.pad(x, [pad[:2] for pad in padding_config], constant_values=value) if is_plain else None
    )


def _slice(x: Array, *, start_indices: Any, limit_indices: Any, strides: Any) -> Any:
    return x[tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))]


def _sum(x: Array, *, axes: Any, **_: Any) -> Any:
    return x.sum(axes, np.float64 if x.dtype.kind == "f" else None)


def _each(fn: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *xs, **_: fn(*xs)


_FOR_FLOATS: dict[str, Callable[..., Any]] = {
    **{
        name: _each(getattr(np, name))
        for name in ("exp", "log", "log1p", "expm1", "sqrt", "tanh", "sin", "cos")
    },
    "div": np.divide,
    "rsqrt": _each(lambda x: 1 / np.sqrt(x)),
    "logistic": _each(special.expit),
    "erf": _each(special.erf),
    "erfc": _each(special.erfc),
    "pow": np.power,
    "integer_pow": lambda x, y: x**y,
    "dot_general": _dot,
}
_OPERATORS = {"add_any": "add", "and": "and_", "or": "or_", "not": "invert"}
_OPERATORS |= {
    x: x for x in ("add", "sub", "mul", "neg", "abs", "eq", "ne", "lt", "le", "gt", "ge")
}
_RULES: dict[str, Callable[..., Any]] = {
    **_FOR_FLOATS,
    **{name: _each(getattr(operator, own)) for name, own in _OPERATORS.items()},
    **dict.fromkeys(("convert_element_type", "stop_gradient", "copy", "name"), _each(np.asarray)),
    "max": np.maximum,
    "min": np.minimum,
    "square": np.square,
    "is_finite": np.isfinite,
    "select_n": lambda k, *xs: np.where(k, xs[1], xs[0]) if len(xs) == 2 else None,
    "broadcast_in_dim": _broadcast,
    "reshape": lambda x, new_sizes, dimensions, **_: None if dimensions else x.reshape(new_sizes),
    "squeeze": lambda x, dimensions: x.squeeze(dimensions),
    "transpose": lambda x, permutation: x.transpose(permutation),
    "rev": lambda x, dimensions: np.flip(x, dimensions),
    "concatenate": lambda *xs, dimension: np.concatenate(xs, dimension),
    "split": lambda x, sizes, axis: np.split(x, np.cumsum(sizes)[:-1], axis),
    "slice": _slice,
    "pad": _pad,
    "iota": lambda shape, dimension, **_: _broadcast(
        np.arange(shape[dimension]), shape=shape, broadcast_dimensions=[dimension]
    ),
    "reduce_sum": _sum,
    "reduce_max": lambda x, axes, **_: x.max(axes) if x.size else None,
}
