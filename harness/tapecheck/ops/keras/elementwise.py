"""The activations, and the functions of `keras.ops` that act on each entry."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from flint import arb

from tapecheck.ops import activations, core, elementary, special
from tapecheck.ops.balls import Ball, Balls, sigmoid, truncated
from tapecheck.ops.keras.making import like, row
from tapecheck.ops.row import Definition, Op, Operand, X, Y, call, elementwise, grid

_TWINS = core.ROWS + elementary.ROWS + elementary.COMPLEX_ROWS + special.ROWS + activations.ROWS
_SHARED = {op.name.rpartition(".")[2]: op for op in _TWINS}
_SAME_NAME = (
    "abs", "add", "subtract", "multiply", "divide", "divide_no_nan", "negative", "square", "sqrt",
    "rsqrt", "cbrt", "reciprocal", "exp", "expm1", "log", "log1p", "log2", "log10", "logaddexp",
    "sin", "cos", "tan", "sinh", "cosh", "sinc", "hypot", "maximum", "minimum", "sign", "floor",
    "ceil", "round", "nextafter", "erf", "erfc", "erfinv", "lgamma", "real", "conj",
)  # fmt: skip
_RENAMED = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **dict.fromkeys(["absolute", "fabs"], "abs"),
    **dict.fromkeys(["power", "float_power"], "pow"),
    "true_divide": "divide",
    "floor_divide": "floordiv",
    "mod": "floormod",
    "fmax": "maximum",
    "fmin": "minimum",
    "conjugate": "conj",
    "clip": "clip_by_value",
    "i0": "bessel_i0",
    "gammainc": "igamma",
}
_SHARED_ACTIVATIONS = (
    "elu", "selu", "relu6", "sigmoid", "log_sigmoid", "softplus", "softsign", "tanh", "softmax",
    "log_softmax",
)  # fmt: skip


def _clamp(x: Ball, low: float, high: float) -> Ball:
    return min(max(x, arb(low)), arb(high))


def _relu(
    x: Ball, negative_slope: float = 0.0, max_value: float = np.inf, threshold: float = 0.0
) -> Ball:
    return min(x, arb(max_value)) if x > threshold else negative_slope * (x - threshold)


def _sparsemax(x: Balls) -> Balls:
    """The nearest point of the simplex: each entry less the level that leaves a sum of 1."""
    descending = sorted(x, reverse=True)
    level = max((sum(descending[:k]) - 1) / k for k in range(1, len(x) + 1))
    return np.array([max(entry - level, arb(0)) for entry in x])


def _each(path: str, exact: Definition, *points: float, **choices: Any) -> Op:
    """`points` are its kinks, and `choices` its arguments."""
    calls = grid((), **choices) + grid((3,), **choices)
    return _from(path, elementwise(path, [Operand("x", points=points)], exact, calls=calls))


def _of_two(path: str, exact: Definition, disputed: Definition | None = None) -> Op:
    return like(path, elementwise(path, [X, Y], exact, disputed=disputed))


def _from(path: str, model: Op) -> Op:
    same: dict[str, Any] = {"elementwise": model.elementwise, "rule": model.rule}
    return row(path, model.operands, model.calls, model.exact, **same)


def _activations(module: str) -> list[Op]:
    """`keras.ops` and `keras.activations` each have these."""
    unary: Mapping[str, tuple[Any, ...]] = {
        "silu": (lambda x: x * sigmoid(x),),
        "swish": (lambda x: x * sigmoid(x),),
        "hard_sigmoid": (lambda x: _clamp(x + 3, 0, 6) / 6, -3, 3),
        "hard_silu": (lambda x: x * _clamp(x + 3, 0, 6) / 6, -3, 3),
        "hard_swish": (lambda x: x * _clamp(x + 3, 0, 6) / 6, -3, 3),
        "hard_tanh": (lambda x: _clamp(x, -1, 1),),
        "hard_shrink": (lambda x: x if abs(x) > 0.5 else arb(0), -0.5),
        "soft_shrink": (lambda x: x - _clamp(x, -0.5, 0.5), -0.5),
        "tanh_shrink": (lambda x: x - x.tanh(),),
        "sparse_plus": (lambda x: x if x > 1 else _clamp(x + 1, 0, 2) ** 2 / 4,),
        "sparse_sigmoid": (lambda x: _clamp(x + 1, 0, 2) / 2,),
        "squareplus": (lambda x: (x + (x * x + 4).sqrt()) / 2,),
    }
    return [
        *(like(f"{module}.{name}", _SHARED[name]) for name in _SHARED_ACTIVATIONS),
        *(_each(f"{module}.{name}", *rest) for name, rest in unary.items()),
        _from(f"{module}.gelu", _SHARED["gelu"]),
        _each(f"{module}.leaky_relu", _relu, negative_slope=[0.25]),
        _each(
            f"{module}.celu",
            lambda x, alpha: x if x > 0 else alpha * (x / alpha).expm1(),
            alpha=[1.0, 0.5],
        ),
        _each(
            f"{module}.threshold",
            lambda x, threshold, default_value: x if x > threshold else arb(default_value),
            threshold=[0.5],
            default_value=[0.25],
        ),
        row(f"{module}.glu", [X], call((2,)), lambda x: x[:1] * sigmoid(x[1])),
        row(f"{module}.sparsemax", [X], call((3,)), _sparsemax),
    ]


ROWS = [
    *(like(f"ops.{name}", _SHARED[name]) for name in _SAME_NAME),
    *(like(f"ops.{name}", _SHARED[twin]) for name, twin in _RENAMED.items()),
    *_activations("ops"),
    *_activations("activations"),
    _each("ops.relu", _relu),
    _each("ops.exp2", lambda x: 2**x),
    _each("ops.deg2rad", lambda x: x * arb.pi() / 180),
    _each("ops.rad2deg", lambda x: x * 180 / arb.pi()),
    _each("ops.trunc", truncated),
    *(_each(f"ops.{name}", lambda x: x) for name in ("copy", "nan_to_num", "convert_to_tensor")),
    *(
        _each(f"ops.{name}", lambda x, dtype: x, dtype=["float32"])
        for name in ("cast", "saturate_cast")
    ),
    _of_two("ops.logaddexp2", lambda x, y: (2**x + 2**y).log_base(2)),
    _of_two("ops.copysign", lambda x, y: -abs(x) if y < 0 else abs(x), lambda x, y: not np.all(y)),
    _of_two("ops.fmod", lambda x, y: x - y * truncated(x / y)),
    _each("activations.relu", _relu, negative_slope=[0.0, 0.25], max_value=[6.0, 2.0]),
    _each("activations.mish", lambda x: x * x.exp().log1p().tanh()),
    _each("activations.linear", lambda x: x),
    like("activations.exponential", _SHARED["exp"]),
]
