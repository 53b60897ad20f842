"""The ops that every model uses."""

from typing import Any

import numpy as np
from flint import arb

from tapecheck.ops.arguments import Args, int32, int64, plain
from tapecheck.ops.balls import NAN, Ball, Balls, conj, is_complex, matmul, real, sigmoid
from tapecheck.ops.drawing import axes, indices, moves, products
from tapecheck.ops.row import (
    ANY,
    NONNEGATIVE,
    Argument,
    Code,
    Definition,
    Op,
    Operand,
    Spelling,
    X,
    Y,
    call,
    elementwise,
    grid,
    linear,
)


def _power(x: Ball, y: Ball) -> Ball:
    if is_complex(x) and x.is_zero() and not y.real > 0:
        return NAN
    return x**y


def _transpose(x: Balls, perm: list[int] | None = None, conjugate: bool = False) -> Balls:
    moved = np.transpose(x, perm)
    return conj(moved) if conjugate else moved


def _gather(x: Balls, indices: Argument, axis: int = 0, batch_dims: int = 0) -> Balls:
    if batch_dims:
        pairs = zip(x, indices, strict=True)
        return np.stack([np.take(row, at, axis % x.ndim - 1) for row, at in pairs])
    return np.take(x, indices, axis)


def _sum(x: Balls, axis: Argument = None, keepdims: Argument = False) -> Balls:
    return np.sum(x, plain(axis), keepdims=keepdims)


def _mean(x: Balls, axis: Argument = None, keepdims: bool = False) -> Balls:
    total = _sum(x, axis, keepdims)
    return total / (x.size // np.size(total)) if x.size else total


def _cumsum(x: Balls, axis: Argument = 0, exclusive: bool = False, reverse: bool = False) -> Balls:
    axis = int(axis)
    total = np.flip(np.cumsum(np.flip(x, axis), axis), axis) if reverse else np.cumsum(x, axis)
    return total - x if exclusive else total


def _softmax(x: Balls, axis: int = -1) -> Balls:
    if not x.size:
        return x
    weights = np.exp(x - np.max(x, axis, keepdims=True))
    return weights / np.sum(weights, axis, keepdims=True)


def _without_arrays(spelling: str) -> Spelling:
    """JAX takes axes as Python numbers only."""
    return lambda args: None if isinstance(args.get("axis"), np.ndarray) else spelling


def _jax_gather(args: Args) -> str | None:
    axis = int(args.get("axis", 0))
    if "batch_dims" in args:
        return "jnp.take_along_axis(x, indices, axis)" if axis == 1 else None
    return f"jnp.take(x, indices, {axis})"


def _jax_cumsum(args: Args) -> str | None:
    axis = args.get("axis", 0)
    if args.get("exclusive") or isinstance(axis, np.ndarray):
        return None
    if args.get("reverse"):
        # `jax.lax` takes no negative axis.
        return f"jax.lax.cumsum(x, {'axis % x.ndim, ' if axis else ''}reverse=True)"
    return f"jnp.cumsum(x, {axis})"


def _jax_transpose(args: Args) -> str | None:
    return None if args.get("conjugate") else f"jnp.transpose(x{', perm' if args else ''})"


_REDUCTIONS = (
    call((3,))
    + call((2, 3), axis=-1)
    + call((2, 3), axis=0, keepdims=True)
    + call((2, 3), axis=int64(1))
    + call((2, 1, 2), axis=(0, -1))
    + call((0, 2), axis=1)
    + call((2, 2), axis=())
    + call(())
)
_MATRICES = (Operand("a", structure="matrix"), Operand("b", structure="matrix"))


def _reduction(name: str, exact: Definition, **rest: Any) -> Op:
    jax, large = _without_arrays(f"jnp.{name}(x, **args)"), grid((96, 257), axis=[None, 0, 1])
    rest |= {"jax": jax, "large": large, "rule": axes.reduction}
    return Op(f"reduce_{name}", [X], exact, _REDUCTIONS, **rest)


ROWS = [
    elementwise(
        "add",
        [X, Y],
        lambda x, y: x + y,
        "jnp.add(x, y)",
        dtypes=ANY,
        large=call((1600, 16), (16,)),
        accumulates=True,
    ),
    elementwise("subtract", [X, Y], lambda x, y: x - y, "jnp.subtract(x, y)", dtypes=ANY),
    elementwise("multiply", [X, Y], lambda x, y: x * y, "jnp.multiply(x, y)", dtypes=ANY),
    elementwise("divide", [X, Y], lambda x, y: x / y, "jnp.divide(x, y)", dtypes=ANY),
    elementwise("negative", [X], lambda x: -x, "jnp.negative(x)", dtypes=ANY),
    elementwise(
        "pow",
        [X, Operand("y", -1000, 1000, points=(3,))],
        _power,
        "jnp.power(x, y)",
        dtypes=ANY,
        # A third plain base would be negative, where few powers are real.
        calls=call((), ()) + call((2,), (2,)) + call((2,), ()) + call((2, 1), (1, 2)),
        disputed=lambda x, y: bool(np.any(x == 0)),
    ),
    elementwise("square", [X], lambda x: x * x, "jnp.square(x)", dtypes=ANY),
    elementwise("sqrt", [NONNEGATIVE], lambda x: x.sqrt(), "jnp.sqrt(x)", dtypes=ANY),
    elementwise("exp", [X], lambda x: x.exp(), "jnp.exp(x)", dtypes=ANY),
    elementwise("sin", [X], lambda x: x.sin(), "jnp.sin(x)", dtypes=ANY),
    elementwise("cos", [X], lambda x: x.cos(), "jnp.cos(x)", dtypes=ANY),
    elementwise("tanh", [X], lambda x: x.tanh(), "jnp.tanh(x)", dtypes=ANY),
    elementwise("abs", [X], abs, "jnp.abs(x)", dtypes=ANY),
    elementwise("sign", [X], lambda x: x if x.is_zero() else x / abs(x), "jnp.sign(x)", dtypes=ANY),
    elementwise("floor", [X], lambda x: x.floor(), "jnp.floor(x)"),
    elementwise("maximum", [X, Y], max, "jnp.maximum(x, y)"),
    elementwise("minimum", [X, Y], min, "jnp.minimum(x, y)"),
    linear(
        "where",
        lambda x, y, condition: np.where(condition, x, y),
        call((2,), (2,), condition=np.array([True, False]))
        + call((), (2,), condition=np.array([[True], [False]]))
        + call((2, 1), (), condition=np.array([False, True]))
        + call((0,), (0,), condition=np.array(True)),
        tf="tf.where(condition, x, y)",
        jax="jnp.where(condition, x, y)",
    ),
    linear(
        "cast",
        lambda x, dtype: x if "complex" in dtype.text else real(x),
        grid((2,), dtype=[Code(f"tf.{name}") for name in ANY]),
        jax=lambda args: f"jax.lax.convert_element_type(x, jnp{args['dtype'].text[2:]})",
    ),
    elementwise("identity", [X], lambda x: x, "jnp.copy(x)", dtypes=ANY),
    elementwise(
        "stop_gradient",
        [Operand("x", stopped=True)],
        lambda x: x,
        "jax.lax.stop_gradient(x)",
        dtypes=ANY,
    ),
    linear(
        "matmul",
        matmul,
        call((2, 2), (2, 2))
        + grid((2, 2), (2, 2), adjoint_a=[False, True], adjoint_b=[True, False])
        + call((2, 1, 2), (2, 3))
        + grid((2, 2), (2, 2), transpose_a=[True, False], transpose_b=[True, False])
        + call((2, 1), (2, 2, 2), transpose_a=True, adjoint_b=True)
        + call((2, 0), (0, 2)),
        operands=_MATRICES,
        jax=lambda args: None if args else "jnp.matmul(a, b)",
        large=call((130, 257), (257, 70)) + call((3, 65, 40), (65, 33), transpose_a=True),
        rule=products.matmul,
        accumulates=True,
    ),
    linear(
        "reshape",
        lambda x, shape: np.reshape(x, shape),
        grid((2, 2), shape=[(4,), (-1, 1), int64([1, 4])]) + call((0, 2), shape=(0,)),
        jax="jnp.reshape(x, shape)",
        rule=moves.reshape,
    ),
    linear(
        "transpose",
        _transpose,
        call((2, 3))
        + grid((2, 1, 3), perm=[[1, 2, 0], int64([2, 0, 1])], conjugate=[False, True])
        + call((2, 1, 3), perm=[-1, 0, 1])
        + call((0, 2)),
        jax=_jax_transpose,
        rule=moves.transpose,
    ),
    linear(
        "concat",
        lambda x, y, axis: np.concatenate([x, y], int(axis)),
        call((1,), (2,), axis=0)
        + grid((2, 1), (2, 2), axis=[-1, int64(1)])
        + call((0, 2), (1, 2), axis=0),
        tf="tf.concat([x, y], axis)",
        jax=_without_arrays("jnp.concatenate([x, y], axis)"),
        rule=moves.concat,
    ),
    linear(
        "stack",
        lambda x, y, axis: np.stack([x, y], axis),
        grid((2,), (2,), axis=[0, -1]) + call((), (), axis=0) + call((0,), (0,), axis=1),
        tf="tf.stack([x, y], axis)",
        jax="jnp.stack([x, y], axis)",
        rule=moves.stack,
    ),
    linear(
        "gather",
        _gather,
        call((3,), indices=int32([2, 0, 2]))
        + grid((2, 3), indices=[int64([[1, 1], [0, 1]])], axis=[-1, 0, -2])
        + grid((2, 3), indices=[int32([[2, 2], [0, 1]])], axis=1, batch_dims=1)
        + call((2, 3), indices=int32(1), axis=int64(1))
        + call((3,), indices=np.zeros(0, "int32"))
        + grid((2, 2, 2), indices=[int64([[1, 1], [1, 0]])], axis=[2, -1], batch_dims=1)
        + grid((2, 2), indices=[np.array([1, 1, 0], "int16")], axis=[0, 1]),
        jax=_jax_gather,
        # As the commonest tokens of a batch are looked up.
        large=call((3, 16), indices=np.resize(int32([0, 1, 0]), 1600)),
        rule=indices.any_gather,
        accumulates=True,
    ),
    _reduction("sum", _sum, dtypes=ANY, accumulates=True),
    _reduction("mean", _mean, dtypes=ANY, accumulates=True),
    _reduction("max", lambda x, axis=None, **args: np.max(x, plain(axis), **args), selects=True),
    linear(
        "cumsum",
        _cumsum,
        grid((3,), exclusive=[False, True], reverse=[False, True])
        + grid((2, 3), axis=[-1, int64(0)])
        + call((0,)),
        jax=_jax_cumsum,
        large=call((40, 300), axis=1),
        rule=axes.scan,
        accumulates=True,
    ),
    elementwise("math.log", [NONNEGATIVE], lambda x: x.log(), "jnp.log(x)", dtypes=ANY),
    elementwise("nn.relu", [X], lambda x: max(x, arb(0)), "jax.nn.relu(x)"),
    elementwise("nn.sigmoid", [X], sigmoid, "jax.nn.sigmoid(x)", dtypes=ANY),
    elementwise("nn.softplus", [X], lambda x: x.exp().log1p(), "jax.nn.softplus(x)"),
    Op(
        "nn.softmax",
        [X],
        _softmax,
        call((3,)) + grid((2, 2), axis=[0, -1]) + call((1,)) + call((0, 2)),
        jax="jax.nn.softmax(x, **args)",
        large=call((40, 130)),
        rule=axes.along_an_axis,
        accumulates=True,
        curved=True,
    ),
]
