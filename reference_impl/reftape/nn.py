"""`tf.nn`: activations, and `top_k` under its other name."""

from typing import Any

import numpy as np

from reftape.door import Primitive, convert_to_tensor
from reftape.ops.casts import widened
from reftape.ops.functions import expm1, sigmoid, tanh
from reftape.ops.indexing import top_k
from reftape.ops.kernels import axis_in, fitting, numeric
from reftape.ops.piecewise import minimum, step, where
from reftape.ops.reductions import reduce_sum
from reftape.tensor import Array, Tensor, TensorLike

__all__ = ["leaky_relu", "relu", "relu6", "selu", "sigmoid", "softmax", "softplus", "tanh", "top_k"]

# At a kink these take the flatter side's slope (KINK-02). It is multiplied in, not selected, so
# an infinite cotangent gives NaN where the unit is off (KINK-10).
_relu = Primitive(
    "relu",
    numeric(lambda x: np.maximum(x, 0), "if"),
    lambda g, y: fitting(g, y) * step(y),
    saves="output",
)
_relu6 = Primitive(
    "relu6",
    numeric(lambda x: np.clip(x, 0, 6), "if"),
    lambda g, y: fitting(g, y) * (step(y) * step(6 - y)),
    saves="output",
)
_leaky_relu = Primitive(
    "leaky_relu",
    numeric(lambda x, alpha: np.where(x > 0, x, alpha * x), "f"),
    lambda g, x, alpha: fitting(g, x) * (step(x) + alpha * (1 - step(x))),
)
_softplus = Primitive(
    "softplus", numeric(lambda x: np.logaddexp(x, 0), "f"), lambda g, x: g * sigmoid(x)
)


def relu(features: TensorLike, name: str | None = None) -> Tensor:
    return _relu(convert_to_tensor(features))


def relu6(features: TensorLike, name: str | None = None) -> Tensor:
    return _relu6(convert_to_tensor(features))


def leaky_relu(features: TensorLike, alpha: float = 0.2, name: str | None = None) -> Tensor:
    return _leaky_relu(convert_to_tensor(features), alpha=float(alpha))


def softplus(features: TensorLike, name: str | None = None) -> Tensor:
    return _softplus(convert_to_tensor(features))


# The values for which a unit keeps mean 0 and variance 1.
_SELU_SCALE = 1.0507009873554805
_SELU_ALPHA = 1.6732632423543772


def selu(features: TensorLike, name: str | None = None) -> Tensor:
    """At 0 it has the slope of its linear side (KINK-02)."""
    return widened(
        lambda x: _SELU_SCALE * where(x < 0, _SELU_ALPHA * expm1(minimum(x, 0)), x),
        convert_to_tensor(features),
    )


def softmax_kernel(x: Array, *, axis: int) -> Any:
    weights = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return weights / weights.sum(axis, keepdims=True)


_softmax = Primitive(
    "softmax",
    numeric(softmax_kernel, "f"),
    lambda g, y, axis: (g - reduce_sum(g * y, axis, keepdims=True)) * y,
    saves="output",
)


def softmax(logits: TensorLike, axis: TensorLike = None, name: str | None = None) -> Tensor:
    x = convert_to_tensor(logits)
    return _softmax(x, axis=axis_in(-1 if axis is None else axis, x.ndim))
