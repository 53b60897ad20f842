"""Smooth functions, entry by entry."""

import numpy as np

from reftape.door import Primitive, matching
from reftape.ops.arithmetic import reciprocal, scale_cotangent
from reftape.ops.arrays import stop_gradient
from reftape.ops.casts import conj, widened
from reftape.ops.kernels import Unary, binary, broadcasting, fitting, numeric, unary
from reftape.ops.piecewise import maximum, not_equal, where
from reftape.tensor import Array, Tensor, TensorLike

exp = unary(Primitive("exp", numeric(np.exp), lambda g, y: g * conj(y), saves="output"))
expm1 = unary(Primitive("expm1", numeric(np.expm1), lambda g, x: g * conj(exp(x))))
log = unary(Primitive("log", numeric(np.log), lambda g, x: g * conj(reciprocal(x))))
sin: Unary = unary(Primitive("sin", numeric(np.sin), lambda g, x: g * conj(cos(x))))
cos: Unary = unary(Primitive("cos", numeric(np.cos), lambda g, x: -g * conj(sin(x))))
sqrt: Unary = unary(
    Primitive(
        "sqrt",
        numeric(np.sqrt),
        lambda g, y: scale_cotangent(fitting(g, y), conj(0.5 / y)),
        saves="output",
    )
)
rsqrt = unary(
    Primitive(
        "rsqrt",
        numeric(lambda x: 1 / np.sqrt(x)),
        lambda g, y: scale_cotangent(fitting(g, y), conj(-0.5 * y * y * y)),
        saves="output",
    )
)


def sigmoid_kernel(x: Array) -> Array:
    # Each form is taken on the side where its exponential cannot overflow.
    y: Array = np.where(x.real < 0, np.exp(x) / (1 + np.exp(x)), 1 / (1 + np.exp(-x)))
    return y


# These two read only their output, so their slope is 0 once that has rounded to 1 (KINK-16).
tanh = unary(
    Primitive(
        "tanh", numeric(np.tanh), lambda g, y: fitting(g, y) * conj(1 - y * y), saves="output"
    )
)
sigmoid = unary(
    Primitive(
        "sigmoid",
        numeric(sigmoid_kernel),
        lambda g, y: fitting(g, y) * conj(y * (1 - y)),
        saves="output",
    )
)


def _slope_in_base(x: Tensor, y: Tensor) -> Tensor:
    return y * x ** (y - 1)  # KINK-11: NaN at 0 ** 0.


def _slope_in_exponent(x: Tensor, y: Tensor) -> Tensor:
    """KINK-12: where the base has no logarithm, 0 stands in for it."""
    has_log = not_equal(x, 0) if x.dtype.is_complex else x > 0
    return x**y * log(where(has_log, x, 1))


_pow = broadcasting(
    "pow",
    numeric(np.power, "ifc"),
    lambda g, x, y: widened(lambda g, x, y: g * conj(_slope_in_base(x, y)), g, x, y),
    lambda g, x, y: widened(lambda g, x, y: g * conj(_slope_in_exponent(x, y)), g, x, y),
    trusts_scalar=True,
)
pow = binary(_pow)


def _over_squared_radius(g: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """`g * a / (a * a + b * b)`, scaled so that the squares stay in range. NaN at 0 (KINK-13)."""
    scale: Tensor = stop_gradient(maximum(abs(a), abs(b)))
    a, b = a / scale, b / scale
    return g * (a / (a * a + b * b) / scale)


_atan2 = broadcasting(
    "atan2",
    numeric(np.arctan2, "f"),
    lambda g, y, x: widened(_over_squared_radius, g, x, y),
    lambda g, y, x: widened(_over_squared_radius, -g, y, x),
)


def atan2(y: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    return _atan2(*matching(y, x))
