"""Elementwise ops beyond the core, and those that take complex numbers apart."""

from typing import Any

import numpy as np
from flint import acb, arb

from tapecheck.ops.arguments import FULL_REAL, Args
from tapecheck.ops.balls import NAN, Ball, Balls, conj, is_complex, squared_modulus
from tapecheck.ops.row import (
    ANY,
    COMPLEX,
    NONNEGATIVE,
    Argument,
    Definition,
    Op,
    Operand,
    X,
    Y,
    call,
    elementwise,
    grid,
)

_UNIT = Operand("x", -1, 1)
_HALVES = Operand("x", points=(1.5,))


def _zero_if_x_is(name: str, y: Operand, otherwise: Definition, *, has_twin: bool = False) -> Op:
    def exact(x: Ball, y: Ball) -> Ball:
        return x if x.is_zero() else otherwise(x, y)

    jax = f"jax.scipy.special.{name}(x, y)" if has_twin else None
    return elementwise(f"math.{name}", [X, y], exact, jax, dtypes=ANY)


def _numpy(name: str, operands: list[Operand], exact: Definition, **rest: Any) -> Op:
    """Both frameworks have it under NumPy's name."""
    jax = f"jnp.{name}({', '.join(operand.name for operand in operands)})"
    return elementwise(f"experimental.numpy.{name}", operands, exact, jax, **rest)


def _part(name: str, exact: Definition) -> Op:
    return elementwise(f"math.{name}", [X], exact, f"jnp.{name}(x)", dtypes=(*COMPLEX, "float64"))


def _nearest(x: Ball) -> Ball:
    """Halves go to the even neighbour."""
    up = (x + 0.5).floor()
    return up - 1 if up - x == 0.5 and not (up / 2).is_integer() else up


def _angle(y: Ball, x: Ball) -> Ball:
    return NAN if x.is_zero() and y.is_zero() else arb.atan2(y, x)


def _squared_difference(x: Ball, y: Ball) -> Ball:
    square = squared_modulus(x - y)
    return acb(square) if is_complex(x) else square


def _shrinkage(squares: Balls, limit: Balls) -> Balls:
    """The factor that brings a vector with this squared norm within a positive limit."""
    if not np.all(limit > 0):
        return squares * arb.nan()
    return np.frompyfunc(lambda s, c: c / s.sqrt() if s > c * c else arb(1), 2, 1)(squares, limit)


def _clip_by_norm(x: Balls, limit: Balls, axes: Argument = None) -> Balls:
    axis = None if axes is None else tuple(axes)
    return x * _shrinkage(np.sum(x * x, axis, keepdims=True, initial=arb(0)), limit)


def _global_norm(x: Balls, y: Balls) -> Ball:
    return (np.sum(x * x) + np.sum(y * y)).sqrt()


def _clip_by_global_norm(
    x: Balls, y: Balls, limit: Balls, with_norm: bool = False
) -> tuple[Balls, ...]:
    factor = _shrinkage(np.sum(x * x) + np.sum(y * y), limit)
    return x * factor, y * factor, *([_global_norm(x, y)] if with_norm else [])


def _tf_clip_by_global_norm(args: Args) -> str:
    both = "tf.clip_by_global_norm([x, y], limit)"
    return f"tf.nest.flatten({both})" if args else f"{both}[0]"


ROWS = [
    Op(
        "math.add_n",
        [X, Y],
        lambda x, y: x + y + x,
        call((2,), (2,)) + call((), ()) + call((0,), (0,)),
        tf="tf.math.add_n([x, y, x])",
        dtypes=ANY,
    ),
    elementwise("math.acos", [_UNIT], lambda x: x.acos(), "jnp.arccos(x)", dtypes=ANY),
    elementwise("math.acosh", [Operand("x", 1)], lambda x: x.acosh(), "jnp.arccosh(x)", dtypes=ANY),
    elementwise("math.asin", [_UNIT], lambda x: x.asin(), "jnp.arcsin(x)", dtypes=ANY),
    elementwise("math.asinh", [X], lambda x: x.asinh(), "jnp.arcsinh(x)", dtypes=ANY),
    elementwise("math.atan", [X], lambda x: x.atan(), "jnp.arctan(x)", dtypes=ANY),
    elementwise("math.atan2", [Y, X], _angle, "jnp.arctan2(y, x)"),
    elementwise("math.atanh", [_UNIT], lambda x: x.atanh(), "jnp.arctanh(x)", dtypes=ANY),
    elementwise("math.ceil", [X], lambda x: x.ceil(), "jnp.ceil(x)"),
    elementwise("math.cosh", [X], lambda x: x.cosh(), "jnp.cosh(x)", dtypes=ANY),
    elementwise("math.divide_no_nan", [X, Y], lambda x, y: y if y.is_zero() else x / y, dtypes=ANY),
    elementwise("math.expm1", [X], lambda x: x.expm1(), "jnp.expm1(x)", dtypes=ANY),
    elementwise("math.floordiv", [X, Y], lambda x, y: (x / y).floor(), "jnp.floor_divide(x, y)"),
    elementwise("math.floormod", [X, Y], lambda x, y: x - y * (x / y).floor(), "jnp.mod(x, y)"),
    elementwise("math.log1p", [Operand("x", -1)], lambda x: x.log1p(), "jnp.log1p(x)", dtypes=ANY),
    elementwise("math.log_sigmoid", [X], lambda x: -(-x).exp().log1p(), "jax.nn.log_sigmoid(x)"),
    elementwise("math.multiply_no_nan", [X, Y], lambda x, y: x * y, dtypes=ANY),
    # As the spacing of floats goes to zero, the next one after x is x.
    elementwise("math.nextafter", [X, Y], lambda x, y: x, "jnp.nextafter(x, y)"),
    elementwise(
        "math.polyval",
        [X, Operand("a"), Operand("b"), Operand("c")],
        lambda x, a, b, c: (a * x + b) * x + c,
        "jnp.polyval(jnp.stack([a, b, c]), x)",
        tf="tf.math.polyval([a, b, c], x)",
        calls=call((), (), (), ()) + call((2,), (), (), ()) + call((), (2,), (2,), (2,)),
        dtypes=ANY,
    ),
    elementwise("math.reciprocal", [X], lambda x: 1 / x, "jnp.reciprocal(x)", dtypes=ANY),
    elementwise("math.reciprocal_no_nan", [X], lambda x: x if x.is_zero() else 1 / x, dtypes=ANY),
    elementwise("math.rint", [_HALVES], _nearest, "jnp.rint(x)"),
    elementwise("math.round", [_HALVES], _nearest, "jnp.round(x)"),
    elementwise("math.rsqrt", [NONNEGATIVE], lambda x: x.rsqrt(), "jax.lax.rsqrt(x)", dtypes=ANY),
    elementwise("math.sinh", [X], lambda x: x.sinh(), "jnp.sinh(x)", dtypes=ANY),
    elementwise("math.squared_difference", [X, Y], _squared_difference, dtypes=ANY),
    elementwise("math.tan", [X], lambda x: x.tan(), "jnp.tan(x)", dtypes=ANY),
    _zero_if_x_is("xdivy", Y, lambda x, y: x / y),
    _zero_if_x_is("xlog1py", Operand("y", -1), lambda x, y: x * y.log1p(), has_twin=True),
    _zero_if_x_is("xlogy", Operand("y", 0), lambda x, y: x * y.log(), has_twin=True),
    elementwise(
        "clip_by_value",
        [X, Operand("low", high=1), Operand("high", low=0)],
        lambda x, low, high: NAN if low > high else min(max(x, low), high),
        "jnp.clip(x, low, high)",
        # Frameworks extend it differently to crossed bounds, so equal ones are a kink to them.
        disputed=lambda x, low, high: bool(np.any(low == high)),
        calls=call((), (), ())
        + call((3,), (), ())
        + call((2, 2), (2,), (2, 1))
        + call((0,), (), ()),
    ),
    Op(
        "clip_by_norm",
        [X, Operand("limit", low=0)],
        _clip_by_norm,
        call((2,), ()) + grid((2, 2), (), axes=[[-1], [0]]) + call((0,), ()),
    ),
    Op(
        "clip_by_global_norm",
        [X, Y, Operand("limit", low=0)],
        _clip_by_global_norm,
        # Most calls leave out the norm that it returns too, whose kink at 0 would excuse a NaN.
        call((2,), (), ()) + call((2, 2), (0,), ()) + call((2,), (), (), with_norm=True),
        tf=_tf_clip_by_global_norm,
    ),
    Op(
        "linalg.global_norm",
        [X, Y],
        _global_norm,
        call((2,), ()) + call((2, 2), (0,)),
        tf="tf.linalg.global_norm([x, y])",
    ),
    _numpy("hypot", [X, Y], lambda x, y: (x * x + y * y).sqrt()),
    _numpy("logaddexp", [X, Y], lambda x, y: max(x, y) + (-abs(x - y)).exp().log1p()),
    _numpy("sinc", [X], lambda x: x.sinc_pi(), dtypes=ANY),
    _numpy("log2", [NONNEGATIVE], lambda x: x.log() / arb.const_log2(), dtypes=ANY),
    _numpy("log10", [NONNEGATIVE], lambda x: x.log() / arb.const_log10(), dtypes=ANY),
    _numpy("cbrt", [X], lambda x: x if x.is_zero() else x.sgn() * abs(x).root(3)),
]

COMPLEX_ROWS = [
    elementwise("complex", [X, Y], acb, "jax.lax.complex(x, y)", dtypes=FULL_REAL, rule=None),
    _part("real", lambda z: z.real),
    _part("imag", lambda z: z.imag),
    _part("conj", conj),
    _part("angle", lambda z: _angle(z.imag, z.real)),
]
