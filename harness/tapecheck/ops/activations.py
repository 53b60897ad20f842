"""Activations, losses and normalisation."""

import numpy as np
from flint import arb

from tapecheck.ops.arguments import ABSENT, Args, int32, int64, keywords, plain
from tapecheck.ops.balls import Ball, Balls, each, sigmoid, squared_modulus
from tapecheck.ops.drawing import axes
from tapecheck.ops.row import ANY, Argument, Call, Op, Operand, X, call, elementwise, grid, linear
from tapecheck.ops.shape_rule import unchanged

# These make a standard normal variable keep its mean and variance through `selu`.
_SELU_SCALE = 1.0507009873554805
_SELU_ALPHA = 1.6732632423543772

_LOGITS = Operand("logits")
_VARIANCE, _EPSILON = Operand("variance", low=0), Operand("epsilon", low=0)
_PROBABILITIES = Operand("labels", 0, 1)


def _elu(x: Ball, alpha: float = 1.0) -> Ball:
    return x if x > 0 else alpha * x.expm1()


def _softplus(x: Ball) -> Ball:
    return x.exp().log1p() if x < 0 else x + (-x).exp().log1p()


def _gelu(x: Ball, approximate: bool = False) -> Ball:
    if approximate:
        # (1 + tanh(u)) / 2 is sigmoid(2u).
        return x * sigmoid(2 * (2 / arb.pi()).sqrt() * (x + 0.044715 * x * x * x))
    return x * (-x / arb(2).sqrt()).erfc() / 2


def _log_softmax(x: Balls, axis: int = -1) -> Balls:
    if not x.size:
        return x
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _bias_add(x: Balls, bias: Balls, data_format: str = "NHWC") -> Balls:
    return x + (bias.reshape(-1, *[1] * (x.ndim - 2)) if data_format.startswith("NC") else bias)


def _l2_normalize(x: Balls, epsilon: Balls, axis: Argument = None, given: str = "") -> Balls:
    if not x.size:
        return x
    square = squared_modulus(x).sum(plain(axis), keepdims=True)
    return x / np.sqrt(np.maximum(square, epsilon if given else arb(1e-12)))


def _tf_l2_normalize(args: Args) -> str:
    epsilon = ", epsilon" if "given" in args else ""
    return f"tf.nn.l2_normalize(x, {'axis' if 'axis' in args else None}{epsilon})"


def _moments(x: Balls, weights: Balls, axes: Argument, keepdims: bool = False) -> Balls:
    axes = plain(axes)
    weights = np.broadcast_to(weights, x.shape)

    def average(values: Balls) -> Balls:
        return (weights * values).sum(axes, keepdims=True) / weights.sum(axes, keepdims=True)

    mean = average(x)
    variance = average((x - mean) * (x - mean))
    return (mean, variance) if keepdims else (mean.squeeze(axes), variance.squeeze(axes))


def _batch_normalization(*operands: Balls, given: str = "") -> Balls:
    x, mean, variance, offset, scale, epsilon = operands
    standard = (x - mean) / np.sqrt(variance + epsilon)
    return standard * (scale if "scale" in given else 1) + (offset if "offset" in given else 0)


def _tf_batch_normalization(args: Args) -> str:
    offset, scale = (x if x in args.get("given", "") else None for x in ("offset", "scale"))
    return f"tf.nn.batch_normalization(x, mean, variance, {offset}, {scale}, epsilon)"


def _local_response(
    x: Balls, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5
) -> Balls:
    channel = np.arange(x.shape[-1])
    near = (abs(channel[:, None] - channel) <= depth_radius).astype(int).astype(object)
    return x / (bias + alpha * ((x * x) @ near)) ** beta


def _log_poisson(target: Ball, log_rate: Ball, compute_full_loss: bool = False) -> Ball:
    loss = log_rate.exp() - target * log_rate
    if compute_full_loss and target > 1:
        # Stirling's approximation of log(target!).
        loss += target * target.log() - target + (2 * arb.pi() * target).log() / 2
    return loss


def _weighted_cross_entropy(label: Ball, logit: Ball, pos_weight: Ball | int = 1) -> Ball:
    return pos_weight * label * _softplus(-logit) + (1 - label) * _softplus(logit)


def _same_shapes(count: int) -> list[Call]:
    """For the losses that do not broadcast."""
    return [Call((shape,) * count) for shape in [(), (3,), (2, 1), (0,)]]


ROWS = [
    elementwise("nn.elu", [X], _elu, "jax.nn.elu(x)"),
    elementwise("nn.selu", [X], lambda x: _SELU_SCALE * _elu(x, _SELU_ALPHA), "jax.nn.selu(x)"),
    elementwise(
        "nn.gelu",
        [X],
        _gelu,
        "jax.nn.gelu(x, approximate)",
        calls=grid((), approximate=[False, True])
        + grid((3,), approximate=[False, True])
        + call((0,), approximate=False),
    ),
    Op(
        "nn.silu",
        [X, Operand("beta")],
        lambda x, beta, given="": x * each(sigmoid)(beta * x if given else x),
        call((), ABSENT)
        + call((), (), given="beta")
        + call((2,), (2,), given="beta")
        + call((2,), (), given="beta")
        + call((3,), ABSENT)
        + call((0,), ABSENT),
        tf=lambda args: "tf.nn.silu(x, beta)" if args else "tf.nn.silu(x)",
        jax=lambda args: None if args else "jax.nn.silu(x)",
        dtypes=ANY,
        rule=unchanged.beside(ABSENT),
    ),
    # TensorFlow stores `alpha` as a float32 whatever the dtype, so these are exact in one.
    elementwise(
        "nn.leaky_relu",
        [X],
        lambda x, alpha: x if x > 0 else alpha * x,
        "jax.nn.leaky_relu(x, alpha)",
        calls=call((), alpha=0.25)
        + grid((3,), alpha=[0.25, 2.0, -0.5, 0.0, 1.0])
        + call((0,), alpha=0.25),
    ),
    elementwise(
        "nn.relu6",
        [Operand("x", points=(6, 7))],
        lambda x: min(max(x, arb(0)), arb(6)),
        "jax.nn.relu6(x)",
    ),
    elementwise("nn.softsign", [X], lambda x: x / (1 + abs(x)), "jax.nn.soft_sign(x)"),
    Op(
        "nn.log_softmax",
        [X],
        _log_softmax,
        call((3,))
        + grid((2, 2), axis=[0, -1])
        + call((2, 2, 2), axis=-2)
        + call((1,))
        + call((0, 2)),
        jax="jax.nn.log_softmax(x, **args)",
        large=call((40, 130)),
        rule=axes.along_an_axis,
        accumulates=True,
        curved=True,
    ),
    linear(
        "nn.bias_add",
        _bias_add,
        call((2, 2), (2,))
        + grid((1, 2, 2, 2), (2,), data_format=["NHWC", "NCHW"])
        + call((2, 2, 3), (2,), data_format="NCW")
        + call((1, 2, 1, 2, 2), (2,), data_format="NCDHW")
        + call((0, 2), (2,)),
        operands=[X, Operand("bias")],
        large=grid((3, 20, 21, 20), (20,), data_format=["NHWC", "NCHW"]),
        rule=axes.bias,
        accumulates=True,
    ),
    Op(
        "nn.l2_loss",
        [X],
        lambda x: np.sum(x * x) / 2,
        call((3,)) + call((2, 2)) + call(()) + call((0,)),
    ),
    Op(
        "nn.l2_normalize",
        [X, Operand("epsilon", low=0, real=True)],
        _l2_normalize,
        call((2,), ABSENT)
        + call((2,), (), given="epsilon")
        + grid((2, 3), ABSENT, axis=[-1, 0, int64([0, 1])])
        + call((1,), ABSENT)
        + call((0, 2), ABSENT, axis=1),
        tf=_tf_l2_normalize,
        rule=axes.along_axes.beside(ABSENT),
        accumulates=True,
        curved=True,
        dtypes=ANY,
    ),
    Op(
        "nn.moments",
        [X],
        lambda x, **args: _moments(x, np.array(arb(1)), **args),
        call((3,), axes=[0])
        + grid((2, 3), axes=[[-1], [0, 1]])
        + call((2, 2, 2), axes=int64([0, 2]), keepdims=True)
        + call((1, 2), axes=[0])
        + call((0, 2), axes=[1]),
        large=call((130, 40), axes=[0]),
        rule=axes.moments,
        accumulates=True,
        curved=True,
    ),
    Op(
        "nn.weighted_moments",
        [X, Operand("weights", low=0)],
        _moments,
        call((3,), (3,), axes=[0])
        + grid((2, 2), (2, 2), axes=[[-1], [0, 1]])
        + call((2, 3), (2, 1), axes=int64([0]), keepdims=True)
        + call((2, 2), (), axes=[1]),
        tf=lambda args: f"tf.nn.weighted_moments(x, axes, weights, {keywords(args, 'axes')})",
    ),
    Op(
        "nn.batch_normalization",
        [X, Operand("mean"), _VARIANCE, Operand("offset"), Operand("scale"), _EPSILON],
        _batch_normalization,
        call((1,), (1,), (1,), ABSENT, ABSENT, ())
        + call((2, 2), (2,), (2,), (2,), (2,), (), given="offset, scale")
        + call((2, 2), (2, 1), (2, 1), ABSENT, ABSENT, ())
        + call((2,), (), (), ABSENT, (2,), (), given="scale")
        + call((2,), (), (), (), ABSENT, (), given="offset")
        + call((0, 2), (2,), (2,), ABSENT, ABSENT, ()),
        tf=_tf_batch_normalization,
        rule=axes.batch_normalization,
        jax=lambda args: (
            None if args else "jax.nn.standardize(x, mean=mean, variance=variance, epsilon=epsilon)"
        ),
    ),
    Op(
        "nn.local_response_normalization",
        [X],
        _local_response,
        call((1, 1, 1, 3))
        + grid((1, 1, 2, 4), depth_radius=[1, 0])
        + grid((2, 1, 1, 3), depth_radius=1, bias=2.0, alpha=0.25, beta=[0.75, 1.0, 0.0])
        + call((1, 1, 1, 3), bias=0.0)
        + call((0, 1, 1, 2)),
        dtypes=("float32", "float16"),
        rule=unchanged.of_rank(4, 4).having(depth_radius=(1, 0, 2), beta=(None, 0.75)),
    ),
    elementwise(
        "nn.log_poisson_loss",
        [Operand("targets", low=0), Operand("log_input")],
        _log_poisson,
        calls=grid((), (), compute_full_loss=[False, True])
        + grid((3,), (3,), compute_full_loss=[False, True])
        + call((0,), (0,)),
    ),
    elementwise(
        "nn.sigmoid_cross_entropy_with_logits",
        [_PROBABILITIES, _LOGITS],
        _weighted_cross_entropy,
        calls=_same_shapes(2),
    ),
    elementwise(
        "nn.weighted_cross_entropy_with_logits",
        [_PROBABILITIES, _LOGITS, Operand("pos_weight", low=0)],
        _weighted_cross_entropy,
        calls=_same_shapes(3) + call((2, 2), (2, 2), (2,)) + call((2,), (2,), ()),
    ),
    Op(
        "nn.softmax_cross_entropy_with_logits",
        [Operand("labels", 0, 1, structure="distribution"), _LOGITS],
        lambda labels, x, axis=-1: -(labels * _log_softmax(np.moveaxis(x, axis, -1))).sum(-1),
        call((2,), (2,))
        + call((2, 3), (2, 3))
        + call((2, 3), (3, 2), axis=0)
        + call((2, 1, 2), (2, 1, 2))
        + call((2, 1), (2, 1))
        + call((0, 2), (0, 2)),
        # The labels are drawn as distributions along their last axis.
        tf=lambda args: (
            "tf.nn.softmax_cross_entropy_with_logits("
            f"{'tf.transpose(labels)' if args else 'labels'}, logits, **args)"
        ),
        rule=axes.dense_labels,
    ),
    Op(
        "nn.sparse_softmax_cross_entropy_with_logits",
        [_LOGITS],
        lambda x, labels: -np.take_along_axis(_log_softmax(x), labels[..., None], -1)[..., 0],
        call((1, 3), labels=int32([1]))
        + call((2, 3), labels=int64([2, 0]))
        + call((3,), labels=int32(2))
        + call((2, 2, 2), labels=int32([[1, 1], [0, 1]]))
        + call((2, 1), labels=int32([0, 0]))
        + call((0, 2), labels=int32([])),
        tf="tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)",
        rule=axes.sparse_labels,
        accumulates=True,
        curved=True,
    ),
]
