"""Where a subject's derivatives differ from the reference's: at kinks, and in how they round.

A table maps an op's name to one VJP for each input, in place of the reference's own. The radius
then follows the formula that the subject evaluates, with its cancellations and its overflows.
Where subjects disagree on whether zero times infinity is 0, it is NaN here, and so is not judged.
"""

import math
from collections.abc import Sequence

import reftape as tf
from reftape.door import Primitive, Vjp
from reftape.ops.kernels import Axes, fitting, kept_shape, unbroadcast
from reftape.tensor import Tensor

Table = dict[str, Sequence[Vjp]]


def _product_vjp(g: Tensor, *factors: Tensor, index: int) -> Tensor:
    others = factors[:index] + factors[index + 1 :]
    return unbroadcast(product(g, *others), factors[index], *others)


# These four exist only under the bound, which asks their kernels for no more than a shape.
product: Primitive = Primitive(
    "product",
    lambda *factors: math.prod(factors[1:], start=factors[0]),
    _product_vjp,
    variadic=True,
)
_decrement = Primitive("decrement", lambda x: x, lambda g: g, saves="nothing")
_shares = Primitive("shares", lambda x, axis: x)
# A value that the subject computes anew, and may round otherwise than the one that it reported.
recomputed = Primitive("recomputed", lambda x: x, lambda g: g, saves="nothing")


def broadcasting(dx: Vjp, dy: Vjp) -> Sequence[Vjp]:
    return (
        lambda g, x, y: unbroadcast(dx(g, x, y), x, y),
        lambda g, x, y: unbroadcast(dy(g, x, y), y, x),
    )


def over(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return g * tf.math.reciprocal(y)


def _in_divisor(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    inverse = tf.math.reciprocal(y)
    return product(-g, x, inverse, inverse)


def in_base(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return product(g, y, x ** _decrement(y))


def in_exponent(g: Tensor, x: Tensor, y: Tensor, has_log: Tensor) -> Tensor:
    return product(g, x**y, tf.math.log(tf.where(has_log, x, 1)))


def if_larger(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """For a subject that halves a tie (KINK-03), and multiplies by the weight (KINK-10)."""
    return g * (tf.cast(x > y, g.dtype) + 0.5 * tf.cast(tf.equal(x, y), g.dtype))


def _among_ties(g: Tensor, x: Tensor, *, axis: Axes) -> Tensor:
    return tf.multiply(tf.stop_gradient(_shares(x, axis=axis)), tf.reshape(g, kept_shape(x, axis)))


def _tanh(g: Tensor, y: Tensor) -> Tensor:
    """Some subjects read `y` and some start again from `x`; this form cancels wherever any does."""
    y = recomputed(y)
    return g * recomputed(1 - y) * (1 + y)


def _sigmoid(g: Tensor, y: Tensor) -> Tensor:
    y = recomputed(y)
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


USUAL: Table = {
    "tanh": [_tanh],
    "sigmoid": [_sigmoid],
    "softmax": [_softmax],
    "divide": broadcasting(over, _in_divisor),
    "pow": broadcasting(in_base, lambda g, x, y: in_exponent(g, x, y, x > 0)),
    "reciprocal": [lambda g, y: product(-fitting(g, y), y, y)],
    "sqrt": [lambda g, y: product(fitting(g, y), 0.5 / y)],
    "reduce_max": [lambda g, x, y, axis, keepdims: _among_ties(g, x, axis=axis)],
    "reduce_min": [lambda g, x, y, axis, keepdims: _among_ties(g, -x, axis=axis)],
}
