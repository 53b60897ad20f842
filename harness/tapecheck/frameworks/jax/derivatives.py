"""Where JAX's derivatives differ from the usual ones: at kinks, and in how they round."""

import reftape as tf
from reftape.tensor import Tensor
from tapecheck.judge.bound.derivatives import (
    USUAL,
    Table,
    broadcasting,
    if_larger,
    in_base,
    in_exponent,
    over,
    product,
    recomputed,
)


def _if_smaller(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return if_larger(g, y, x)


def _softmax(g: Tensor, y: Tensor, *, axis: int) -> Tensor:
    """JAX differentiates the quotient of exponentials, and never reads the result itself."""
    y = recomputed(y)
    weighted = g * y
    return weighted - tf.reduce_sum(weighted, axis, keepdims=True) * y


DERIVATIVES: Table = {
    **USUAL,
    "abs": [lambda g, x: tf.where(x >= 0, g, -g)],  # KINK-01
    "relu": [lambda g, y: tf.where(y > 0, g, 0)],  # KINK-10
    "maximum": broadcasting(if_larger, _if_smaller),
    "minimum": broadcasting(_if_smaller, if_larger),
    "divide": broadcasting(over, lambda g, x, y: product(-g, x, tf.math.reciprocal(y * y))),
    "pow": broadcasting(in_base, lambda g, x, y: in_exponent(g, x, y, x != 0)),  # KINK-12
    "softplus": [lambda g, x: g * tf.exp(x - tf.nn.softplus(x))],
    "softmax": [_softmax],
}
