"""Arithmetic, entry by entry. Poles are not guarded (KINK-06), nor is zero times one (KINK-07)."""

from collections.abc import Sequence

import numpy as np

import reftape.dtypes as dtypes
from reftape.conversion import is_tensor
from reftape.door import Primitive, convert_to_tensor, matching
from reftape.ops.casts import cast, conj
from reftape.ops.kernels import (
    always,
    binary,
    broadcasting,
    fitting,
    no_gradient_defined,
    numeric,
    unary,
)
from reftape.tensor import Array, Tensor, TensorLike


def _only_shifted(saved: Sequence[Tensor], needed: Sequence[bool]) -> bool:
    """Adding an untracked scalar hands the cotangent on untouched, even a sparse one."""
    return not needed[1] and saved[1].ndim == 0


_add = broadcasting(
    "add",
    numeric(np.add, "ifcs"),
    lambda g, x, y: g,
    lambda g, x, y: g,
    trusts_scalar=True,
    keeps_slices=_only_shifted,
)
_subtract = broadcasting(
    "subtract",
    numeric(np.subtract, "ifc"),
    lambda g, x, y: g,
    lambda g, x, y: -g,
    trusts_scalar=True,
    keeps_slices=_only_shifted,
)
_negative = Primitive(
    "negative", numeric(np.negative, "ifc"), lambda g: -g, saves="nothing", keeps_slices=always
)
_PRODUCT_RULE = (lambda g, x, y: g * conj(y), lambda g, x, y: g * conj(x))
_multiply = broadcasting(
    "multiply", numeric(np.multiply, "ifc"), *_PRODUCT_RULE, trusts_scalar=True
)
# KINK-08: the derivatives of sqrt, rsqrt and reciprocal are 0 for a zero cotangent, even at a pole.
scale_cotangent = broadcasting(
    "scale_cotangent", numeric(lambda g, slope: np.where(g == 0, 0, g * slope)), *_PRODUCT_RULE
)
_divide: Primitive = broadcasting(
    "divide",
    numeric(np.divide),
    lambda g, x, y: _divide(g, conj(y)),
    lambda g, x, y: g * conj(-x / y / y),  # KINK-16: `y * y` would leave the range sooner.
)
_square = Primitive("square", numeric(np.square, "ifc"), lambda g, x: g * (conj(x) * 2))
_reciprocal = Primitive(
    "reciprocal",
    numeric(lambda x: 1 / x),
    lambda g, y: scale_cotangent(fitting(g, y), conj(-y * y)),
    saves="output",
)

subtract = binary(_subtract)
multiply = binary(_multiply)
negative = unary(_negative)
square = unary(_square)
reciprocal = unary(_reciprocal)


def add(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Unlike its fellows it converts `x` by itself, so `add(1.0, y)` needs a float32 `y`."""
    return _add(*matching(convert_to_tensor(x), y))


def divide(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """True division: integers become floats first (INT-11)."""
    if is_tensor(x) != is_tensor(y):
        dtype = x.dtype if is_tensor(x) else y.dtype
        x, y = convert_to_tensor(x, dtype), convert_to_tensor(y, dtype)
    x, y = matching(x, y)
    if x.dtype is not y.dtype:
        raise TypeError(f"Cannot divide {x.dtype.name} by {y.dtype.name}.")
    if x.dtype.is_integer:
        floating = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
        x, y = cast(x, floating), cast(y, floating)
    return _divide(x, y)


def _nonzero(divisor: Array) -> Array:
    if divisor.dtype.kind in "iu" and not divisor.all():
        raise ValueError("integer division by zero")
    return divisor


def _floordiv_kernel(x: Array, y: Array) -> Array:
    quotient: Array = np.floor(x / y) if x.dtype.kind == "f" else x // _nonzero(y)
    return quotient


floordiv = binary(Primitive("floordiv", numeric(_floordiv_kernel, "if")))  # NONE-08
floormod = binary(
    broadcasting(
        "floormod",
        numeric(lambda x, y: np.mod(x, _nonzero(y)), "if"),
        lambda g, x, y: g,
        lambda g, x, y: -g * (x // y),
    )
)
truncatemod = binary(
    Primitive(
        "truncatemod",
        numeric(lambda x, y: np.fmod(x, _nonzero(y)), "if"),
        no_gradient_defined,
        no_gradient_defined,
    )
)

_add_n = Primitive(
    "add_n",
    numeric(lambda *terms: np.stack(terms).sum(0), "ifc"),
    lambda g, index: g,
    saves="nothing",
    variadic=True,
    keeps_slices=always,
)


def add_n(inputs: Sequence[TensorLike], name: str | None = None) -> Tensor:
    if not isinstance(inputs, list | tuple) or not inputs:
        raise ValueError("add_n needs a list of at least one tensor.")
    terms = matching(*inputs)
    return terms[0] if len(terms) == 1 else _add_n(*terms)  # WATCH-23
