"""Where a subject's derivatives differ from the reference's: at kinks, and in how they round.

A table maps an op's name to one VJP for each input, in place of the reference's own. The radius
then follows the formula that the subject evaluates, with its cancellations and its overflows.
Where subjects disagree on whether zero times infinity is 0, it is NaN here, and so is not judged.
"""

import math
from collections.abc import Sequence

import reftape as tf
from reftape.door import Primitive, Vjp
from reftape.ops.kernels import fitting, unbroadcast
from reftape.ops.reductions import Axes, kept_shape
from reftape.tensor import Tensor
from tapecheck.core.script import Dialect

Table = dict[str, Sequence[Vjp]]


def _product_vjp(g: Tensor, *factors: Tensor, index: int) -> Tensor:
    others = factors[:index] + factors[index + 1 :]
    return unbroadcast(_product(g, *others), factors[index], *others)


# These four exist only under the bound, which asks their kernels for no more than a shape.
_product: Primitive = Primitive(
    "product",
    lambda *factors: math.prod(factors[1:], start=factors[0]),
    _product_vjp,
    variadic=True,
)
_decrement = Primitive("decrement", lambda x: x, lambda g: g, saves="nothing")
_shares = Primitive("shares", lambda x, axis: x)
# A value that the subject computes anew, and may round otherwise than the one that it reported.
_recomputed = Primitive("recomputed", lambda x: x, lambda g: g, saves="nothing")


def _broadcasting(dx: Vjp, dy: Vjp) -> Sequence[Vjp]:
    return (
        lambda g, x, y: unbroadcast(dx(g, x, y), x, y),
        lambda g, x, y: unbroadcast(dy(g, x, y), y, x),
    )


def _over(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return g * tf.math.reciprocal(y)


def _in_divisor(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    inverse = tf.math.reciprocal(y)
    return _product(-g, x, inverse, inverse)


def _in_base(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return _product(g, y, x ** _decrement(y))


def _in_exponent(g: Tensor, x: Tensor, y: Tensor, has_log: Tensor) -> Tensor:
    return _product(g, x**y, tf.math.log(tf.where(has_log, x, 1)))


def _among_ties(g: Tensor, x: Tensor, *, axis: Axes) -> Tensor:
    return tf.multiply(tf.stop_gradient(_shares(x, axis=axis)), tf.reshape(g, kept_shape(x, axis)))


def _tanh(g: Tensor, y: Tensor) -> Tensor:
    """Some subjects read `y` and some start again from `x`; this form cancels wherever any does."""
    y = _recomputed(y)
    return g * _recomputed(1 - y) * (1 + y)


def _sigmoid(g: Tensor, y: Tensor) -> Tensor:
    y = _recomputed(y)
    return g * y * (1 - y)


def _softmax(g: Tensor, y: Tensor, *, axis: int) -> Tensor:
    """In float64 some subjects make the entries add up to 0, by changing the heaviest one.

    At higher orders each formula is exact in places where the other rounds. Twice one less the
    other has the value of both, and a radius that holds for either.
    """

    def textbook() -> Tensor:
        return (g - tf.reduce_sum(g * y, axis, keepdims=True)) * y

    if y.dtype is not tf.float64:
        return textbook()
    gradient = textbook()
    residue = tf.reduce_sum(gradient, axis, keepdims=True)
    balanced = gradient - tf.where(y >= tf.reduce_max(y, axis, keepdims=True), residue, 0)
    return 2 * balanced - textbook()


_TF: Table = {
    "tanh": [_tanh],
    "sigmoid": [_sigmoid],
    "softmax": [_softmax],
    "divide": _broadcasting(_over, _in_divisor),
    "pow": _broadcasting(_in_base, lambda g, x, y: _in_exponent(g, x, y, x > 0)),
    "reciprocal": [lambda g, y: _product(-fitting(g, y), y, y)],
    "sqrt": [lambda g, y: _product(fitting(g, y), 0.5 / y)],
    "reduce_max": [lambda g, x, y, axis, keepdims: _among_ties(g, x, axis=axis)],
    "reduce_min": [lambda g, x, y, axis, keepdims: _among_ties(g, -x, axis=axis)],
}


def _if_larger(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """JAX halves a tie (KINK-03), and multiplies by the weight (KINK-10)."""
    return g * (tf.cast(x > y, g.dtype) + 0.5 * tf.cast(tf.equal(x, y), g.dtype))


def _if_smaller(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return _if_larger(g, y, x)


def _jax_softmax(g: Tensor, y: Tensor, *, axis: int) -> Tensor:
    """JAX differentiates the quotient of exponentials, and never reads the result itself."""
    y = _recomputed(y)
    weighted = g * y
    return weighted - tf.reduce_sum(weighted, axis, keepdims=True) * y


_JAX: Table = {
    **_TF,
    "abs": [lambda g, x: tf.where(x >= 0, g, -g)],  # KINK-01
    "relu": [lambda g, y: tf.where(y > 0, g, 0)],  # KINK-10
    "maximum": _broadcasting(_if_larger, _if_smaller),
    "minimum": _broadcasting(_if_smaller, _if_larger),
    "divide": _broadcasting(_over, lambda g, x, y: _product(-g, x, tf.math.reciprocal(y * y))),
    "pow": _broadcasting(_in_base, lambda g, x, y: _in_exponent(g, x, y, x != 0)),  # KINK-12
    "softplus": [lambda g, x: g * tf.exp(x - tf.nn.softplus(x))],
    "softmax": [_jax_softmax],
}

DERIVATIVES: dict[Dialect, Table] = {"tf": _TF, "jax": _JAX}
