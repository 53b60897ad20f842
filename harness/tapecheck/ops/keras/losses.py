"""The losses. A cross-entropy has rows for probabilities, logits and a last activation."""

from collections.abc import Callable

import numpy as np

from tapecheck.ops.arguments import Args, int32, keywords
from tapecheck.ops.balls import Balls, each
from tapecheck.ops.keras.making import row
from tapecheck.ops.row import HALF, Argument, Call, Definition, Op, Operand, call, grid

_LABELS, _LOGITS = Operand("labels"), Operand("logits")
_SHARES = Operand("labels", low=0, high=1, hard=True)
_CLASSES = Operand("labels", low=0, high=1, structure="distribution")
_PREDICTED = Operand("predicted")
# Keras clips a probability that is nearer than 1e-7 to an end.
_CHANCES = Operand("predicted", low=2**-20, high=1 - 2**-6)
_PAIR = call((2,), (2,))
_CLASS = {"labels": int32([1])}

_softplus = each(lambda x: x.exp().log1p())


def _binary(labels: Balls, log_yes: Balls, log_no: Balls, gamma: float = 0.0) -> Balls:
    missed = labels * np.exp(log_no) + (1 - labels) * np.exp(log_yes)
    return -(labels * log_yes + (1 - labels) * log_no) * (missed**gamma if gamma else 1)


def _categorical(labels: Balls, logs: Balls, alpha: float = 1.0, gamma: float = 0.0) -> Balls:
    return -np.sum(alpha * labels * logs * ((1 - np.exp(logs)) ** gamma if gamma else 1), -1)


def _log_shares(weights: Balls) -> Balls:
    return np.log(weights / np.sum(weights, -1, keepdims=True))


def _three_ways(
    path: str,
    labels: list[Operand],
    calls: list[Call],
    activation: str,
    of_chances: Definition,
    of_logits: Definition,
) -> list[Op]:
    """A model that ends in the activation should train as one that gives the logits does."""

    def way(suffix: str, operand: Operand, exact: Definition, given: str) -> Op:
        def spelling(args: Args) -> str:
            return f"keras.{path}(labels, {given}, {keywords(args, 'labels')})"

        return row(path + suffix, [*labels, operand], calls, exact, spelling)

    return [
        way("", _CHANCES, of_chances, "predicted"),
        way(".from_logits", _LOGITS, of_logits, "logits, from_logits=True"),
        way(f".of_{activation}", _LOGITS, of_logits, f"keras.activations.{activation}(logits)"),
    ]


def _binaries(path: str, calls: list[Call], reduce: Callable[[Balls], Balls]) -> list[Op]:
    return _three_ways(
        path,
        [_SHARES],
        calls,
        "sigmoid",
        lambda labels, p, **args: reduce(_binary(labels, np.log(p), np.log(1 - p), **args)),
        lambda labels, z, **args: reduce(_binary(labels, -_softplus(-z), -_softplus(z), **args)),
    )


def _categoricals(path: str, **args: Argument) -> list[Op]:
    return _three_ways(
        path,
        [_CLASSES],
        call((1, 3), (1, 3), **args),
        "softmax",
        lambda labels, p, **args: _categorical(labels, _log_shares(p), **args),
        lambda labels, z, **args: _categorical(labels, _log_shares(np.exp(z)), **args),
    )


def _sparse_categoricals(path: str, **args: Argument) -> list[Op]:
    def exact(weights: Balls, labels: Argument, **args: Argument) -> Balls:
        return _categorical(np.eye(3, dtype=object)[labels], _log_shares(weights), **args)

    calls = call((1, 3), **_CLASS, **args)
    return _three_ways(path, [], calls, "softmax", exact, lambda z, **a: exact(np.exp(z), **a))


def _after_mixed_layer(name: str, function: Op) -> Op:
    """A class of loss computes in float32, from probabilities that a last layer has rounded."""
    activation = function.name.rpartition(".of_")[2]

    def spelling(args: Args) -> str:
        loss = f"keras.losses.{name}(reduction=None, {keywords(args, 'labels')})"
        return f"{loss}(labels, keras.activations.{activation}(logits))"

    path = f"losses.{name}.of_{activation}"
    # There a probability rounds to 1 in bfloat16.
    operands = [*function.operands[:-1], Operand("logits", points=(7, -7))]
    return row(path, operands, function.calls, function.exact, spelling, dtypes=HALF)


def _of_errors(name: str, penalty: Callable[[Balls], Balls]) -> Op:
    def exact(labels: Balls, predicted: Balls) -> Balls:
        return np.mean(each(penalty)(predicted - labels), -1)

    return row(f"losses.{name}", [_LABELS, _PREDICTED], _PAIR, exact)


def _bare(operands: list[Operand], *names: str) -> list[Op]:
    return [row(f"losses.{name}", operands, _PAIR) for name in names]


def _given_labels(name: str, operand: Operand, calls: list[Call], labels: str) -> Op:
    spelling = f"keras.losses.{name}({labels}, {operand.name}, **args)"
    return row(f"losses.{name}", [operand], calls, spelling=spelling)


_POSITIVE = [Operand("labels", low=0), Operand("predicted", low=0)]
_FOCAL = {"alpha": 0.25, "gamma": 2.0}

_BY_CLASS = {
    "BinaryCrossentropy": _binaries("losses.binary_crossentropy", _PAIR, np.mean),
    "CategoricalCrossentropy": _categoricals("losses.categorical_crossentropy"),
    "SparseCategoricalCrossentropy": _sparse_categoricals("losses.sparse_categorical_crossentropy"),
}

ROWS = [
    *(op for ways in _BY_CLASS.values() for op in ways),
    *(_after_mixed_layer(name, ways[-1]) for name, ways in _BY_CLASS.items()),
    *_binaries("ops.binary_crossentropy", _PAIR, lambda losses: losses),
    *_binaries("losses.binary_focal_crossentropy", grid((2,), (2,), gamma=[2.0, 0.5]), np.mean),
    *_categoricals("ops.categorical_crossentropy"),
    *_categoricals("losses.categorical_focal_crossentropy", **_FOCAL),
    *_sparse_categoricals("ops.sparse_categorical_crossentropy"),
    *_sparse_categoricals("losses.sparse_categorical_focal_crossentropy", **_FOCAL),
    _of_errors("mean_squared_error", lambda error: error * error),
    _of_errors("mean_absolute_error", abs),
    _of_errors("huber", lambda error: abs(error) - 0.5 if abs(error) > 1 else error * error / 2),
    _of_errors("log_cosh", lambda error: error.cosh().log()),
    *_bare([_LABELS, _PREDICTED], "cosine_similarity", "mean_absolute_percentage_error"),
    *_bare(_POSITIVE, "mean_squared_logarithmic_error", "poisson"),
    *_bare([_SHARES, _CHANCES], "kl_divergence", "dice", "tversky"),
    *(
        _given_labels(name, _PREDICTED, call((3,)), "np.float32([0, 1, 0])")
        for name in ("hinge", "squared_hinge", "categorical_hinge")
    ),
    _given_labels(
        "categorical_generalized_cross_entropy", _CHANCES, call((1, 3), q=0.5), "np.int32([1])"
    ),
    _given_labels("circle", _PREDICTED, call((3, 2), gamma=1), "np.int32([0, 1, 0])"),
    _given_labels("ctc", _LOGITS, call((1, 3, 3)), "np.int32([[1, 2]])"),
    # Each class of loss is one of the functions above, and then this weighting.
    row(
        "losses.Loss",
        [_PREDICTED, Operand("weights", low=0)],
        grid((2, 2), (2,), reduction=["sum_over_batch_size", "sum", "mean_with_sample_weight"]),
        spelling="keras.losses.MeanSquaredError(**args)(0 * predicted, predicted, weights)",
    ),
]
