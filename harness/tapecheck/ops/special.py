"""Special functions. Shape parameters stop at 1,000, beyond which kernels can iterate for ever."""

from typing import Any

import numpy as np
from flint import acb, arb, ctx

from tapecheck.ops.balls import NAN, Ball, Balls, each
from tapecheck.ops.row import NONNEGATIVE, Definition, Op, Operand, X, call, elementwise, grid

_A, _B = Operand("a", 0, 1000), Operand("b", 0, 1000)
# Below this, every float32 is an integer, and so a pole.
_GAMMA = Operand("x", low=-1000, points=(-0.5,))
_FRESNEL = "jax.scipy.special.fresnel(x)"


def _log_gamma(x: Ball) -> Ball:
    """Of the absolute value, by the reflection formula on the left."""
    if x > 0:
        return x.lgamma()
    return (arb.pi() / abs(x.sin_pi())).log() - (1 - x).lgamma()


def _log_beta(x: Balls) -> Balls:
    log_gamma = each(_log_gamma)
    return np.sum(log_gamma(x), -1) - log_gamma(np.sum(x, -1))


def _lower_gamma(a: Ball, x: Ball) -> Ball:
    if not (a > 0 and x >= 0):
        return NAN
    if a > 100 and x > a / 4:
        # FLINT's own takes seconds here, and keeps no digit. This cancels fewer than `a` bits.
        with ctx.workprec(ctx.prec + int(float(a))):
            return 1 - x.gamma_upper(a, regularized=1)
    return x if x.is_zero() else x.gamma_lower(a, regularized=1)


def _upper_gamma(a: Ball, x: Ball) -> Ball:
    return x.gamma_upper(a, regularized=1) if a > 0 and x > a else 1 - _lower_gamma(a, x)


def _beta(a: Ball, b: Ball, x: Ball) -> Ball:
    """By the series of positive terms about the nearer end."""
    if not (a > 0 and b > 0 and 0 <= x <= 1):
        return NAN
    if x > 0.5:
        return 1 - _beta(b, a, 1 - x)
    if x.is_zero():
        return x
    log_beta = a.lgamma() + b.lgamma() - (a + b).lgamma()
    return (a * x.log() + b * (-x).log1p() - log_beta).exp() / a * x.hypgeom([a + b, 1], [a + 1])


def _hurwitz_zeta(x: Ball, q: Ball) -> Ball:
    return x.zeta(q) if x > 1 and q > 0 else NAN


def _spence(x: Ball) -> Ball:
    """The dilogarithm of 1 - x, which has a closed form at the slow end of its series."""
    if not x >= 0:
        return NAN
    if x > 2:
        return -_spence(1 / x) - x.log() ** 2 / 2
    if x < 0.5:
        product = x if x.is_zero() else x.log() * (-x).log1p()
        return arb.pi() ** 2 / 6 - product - _spence(1 - x)
    return (1 - x).polylog(2)


def _bessel(name: str, function: Definition, jax: str | None = None) -> Op:
    """The functions of the second kind are real only on the right."""
    operand = NONNEGATIVE if name[0] in "ky" else X
    path = "math" if name[0] == "i" else "math.special"
    return elementwise(f"{path}.bessel_{name}", [operand], function, jax)


def _scaled_i(x: Ball, order: int) -> Ball:
    value = abs(x).bessel_i(order, scaled=True)
    return -value if order and x < 0 else value


def _k(x: Ball, order: int, scaled: bool = False) -> Ball:
    """The series cancels 3x bits. Without twice that to spare, FLINT integrates, for seconds."""
    is_series = 0 < x < ctx.prec / 2
    with ctx.workprec(ctx.prec + (6 * int(float(x)) if is_series else 0)):
        return x.bessel_k(order, scaled=scaled)


def _scipy(name: str, operands: str = "x") -> str:
    return f"jax.scipy.special.{name}({operands})"


def _twin(path: str, operands: list[Operand], exact: Definition, jax: str = "", **rest: Any) -> Op:
    """JAX's SciPy has it too: by the same name, or else as `jax`."""
    spelling = _scipy(jax or path.rpartition(".")[2], ", ".join(one.name for one in operands))
    return elementwise(f"math.{path}", operands, exact, spelling, **rest)


ROWS = [
    _bessel("i0", lambda x: x.bessel_i(0), "jnp.i0(x)"),
    _bessel("i0e", lambda x: _scaled_i(x, 0), _scipy("i0e")),
    _bessel("i1", lambda x: x.bessel_i(1), _scipy("i1")),
    _bessel("i1e", lambda x: _scaled_i(x, 1), _scipy("i1e")),
    _twin(
        "betainc",
        [_A, _B, Operand("x", 0, 1)],
        _beta,
        slowness=3,
        calls=call((), (), ()) + call((2,), (), ()) + call((), (), (2,)) + call((0,), (0,), (0,)),
    ),
    _twin("digamma", [_GAMMA], lambda x: x.digamma()),
    _twin("erf", [X], lambda x: x.erf()),
    _twin("erfc", [X], lambda x: x.erfc()),
    elementwise("math.erfcinv", [Operand("x", 0, 2)], lambda x: x.erfcinv()),
    _twin("erfinv", [Operand("x", -1, 1)], lambda x: x.erfinv()),
    _twin("igamma", [_A, NONNEGATIVE], _lower_gamma, "gammainc"),
    _twin("igammac", [_A, NONNEGATIVE], _upper_gamma, "gammaincc"),
    Op(
        "math.lbeta",
        [NONNEGATIVE],
        _log_beta,
        call((2,)) + call((2, 3)) + call((1,)),
        # It takes two numbers, and rejects the other calls.
        jax=_scipy("betaln", "*jnp.unstack(x, axis=-1)"),
    ),
    _twin("lgamma", [_GAMMA], _log_gamma, "gammaln"),
    _twin("ndtri", [Operand("x", 0, 1)], lambda x: -arb(2).sqrt() * (2 * x).erfcinv()),
    elementwise(
        "math.polygamma",
        [NONNEGATIVE],
        lambda x, n: acb(x).polygamma(n).real if x > 0 else NAN,
        _scipy("polygamma", "n, x"),
        tf="tf.math.polygamma(tf.constant(n, x.dtype), x)",
        calls=grid((), n=[1, 0, 3]) + call((3,), n=1) + call((0,), n=1),
    ),
    _twin("zeta", [Operand("x", 1, 50), Operand("q", 0)], _hurwitz_zeta, slowness=12),
    _bessel("j0", lambda x: x.bessel_j(0)),
    _bessel("j1", lambda x: x.bessel_j(1)),
    _bessel("k0", lambda x: _k(x, 0)),
    _bessel("k0e", lambda x: _k(x, 0, scaled=True)),
    _bessel("k1", lambda x: _k(x, 1)),
    _bessel("k1e", lambda x: _k(x, 1, scaled=True)),
    _bessel("y0", lambda x: x.bessel_y(0)),
    _bessel("y1", lambda x: x.bessel_y(1)),
    _twin("special.dawsn", [X], lambda x: arb.const_sqrt_pi() / 2 * (-x * x).exp() * x.erfi()),
    _twin("special.expint", [NONNEGATIVE], lambda x: x.ei(), "expi"),
    elementwise("math.special.fresnel_cos", [X], lambda x: x.fresnel_c(), f"{_FRESNEL}[1]"),
    elementwise("math.special.fresnel_sin", [X], lambda x: x.fresnel_s(), f"{_FRESNEL}[0]"),
    _twin("special.spence", [NONNEGATIVE], _spence),
]
