"""Reductions, scans, norms and orderings."""

from functools import partial
from typing import Any

import numpy as np
from flint import arb

from tapecheck.ops.arguments import Args, int32, int64, plain, with_keywords
from tapecheck.ops.balls import Ball, Balls, each, squared_modulus
from tapecheck.ops.drawing import axes
from tapecheck.ops.exact.spectral import spectral_norm
from tapecheck.ops.row import ANY, Argument, Code, Definition, Op, Operand, X, call, grid

_INFINITY = Code("np.inf")
_root = each(lambda x: arb(x).sqrt())


def _reduce(
    of_entries: Definition, x: Balls, axis: Argument = None, keepdims: bool = False
) -> Balls:
    """A reduction along any axes, from its value on a vector."""
    gone = range(x.ndim) if axis is None else [k % x.ndim for k in np.ravel(axis).tolist()]
    kept = [k for k in range(x.ndim) if k not in gone]
    moved = x.transpose(*kept, *gone) if x.ndim else x
    result = np.empty(moved.shape[: len(kept)], object)
    for at in np.ndindex(result.shape):
        result[at] = of_entries(moved[(*at, ...)].ravel())
    return np.expand_dims(result, tuple(gone)) if keepdims else result


def _scan(
    of_entries: Definition,
    x: Balls,
    axis: Argument = 0,
    exclusive: bool = False,
    reverse: bool = False,
) -> Balls:
    """The reduction of each prefix, or of each suffix."""
    result, step = np.empty_like(x), -1 if reverse else 1
    lines, results = (np.moveaxis(a, int(axis), -1)[..., ::step] for a in (x, result))
    for *line, k in np.ndindex(lines.shape):
        results[(*line, k)] = of_entries(lines[(*line, slice(k if exclusive else k + 1))])
    return result


def _logsumexp(x: Balls) -> Ball:
    """Of a vector. The largest term is kept apart, so that the others keep all their bits."""
    if not x.size:
        return arb.neg_inf()
    *rest, top = sorted(x)
    return top + sum(((entry - top).exp() for entry in rest), arb(0)).log1p()


def _variance(x: Balls) -> Ball:
    return squared_modulus(x - x.sum() / x.size).sum() / x.size


def _length(x: Balls) -> Ball:
    return _root(squared_modulus(x).sum())


def _vector_norm(x: Balls, order: Argument) -> Ball:
    if order in ("euclidean", "fro", 2):
        return _length(x)
    if order == _INFINITY:
        return max(np.abs(x))
    return arb((np.abs(x) ** order).sum()) ** (1 / arb(order))


def _norm(
    x: Balls, ord: Argument = "euclidean", axis: Argument = None, keepdims: bool = False
) -> Balls:
    if not isinstance(axis, tuple) or ord in ("euclidean", "fro"):
        return _reduce(lambda entries: _vector_norm(entries, ord), x, axis, keepdims)
    matrices = np.moveaxis(x, axis, (-2, -1))
    if ord == 2:
        norms = spectral_norm(matrices)
    else:
        norms = np.abs(matrices).sum(-2 if ord == 1 else -1).max(-1)
    return np.expand_dims(norms, axis) if keepdims else norms


def _jax_norm(args: Args) -> str:
    axis = args.get("axis")
    order = "" if args.get("ord", "euclidean") == "euclidean" else ", ord=ord"
    options = f"keepdims={args.get('keepdims', False)}{order}"
    if isinstance(axis, tuple):
        return f"jnp.linalg.norm(x, axis=axis, {options})"
    return f"jnp.linalg.vector_norm(x, axis={axis}, {options})"


def _sort(x: Balls, axis: int = -1, direction: str = "ASCENDING") -> Balls:
    return np.sort(x, axis) if direction == "ASCENDING" else np.flip(np.sort(x, axis), axis)


def _jax_scan(function: str, args: Args) -> str | None:
    if args.get("exclusive"):
        return None
    # `jax.lax` takes no negative axis.
    axis = f"{plain(args.get('axis', 0))} % x.ndim"
    return f"{function}(x, {axis}, reverse={args.get('reverse', False)})"


_AXES = (
    call((3,))
    + call((2, 3), axis=-1)
    + call((2, 3), axis=0, keepdims=True)
    + call((2, 3), axis=int64(1))
    + call((2, 2, 2), axis=(0, -1))
    + call((3, 2), axis=int64([-2]))
    + call((2, 1), axis=1)
    + call((0, 2), axis=1)
    + call((2, 2), axis=())
    + call(())
)
_OF_NOTHING = call((0, 2), axis=0)
_LARGE_AXES = grid((40, 130), axis=[None, 0, 1])
# Many short lines, since a long product overflows.
_MANY_LINES = call((900, 6), axis=1) + call((6, 900), axis=0)
_SCANS = (
    grid((3,), exclusive=[False, True], reverse=[False, True])
    + grid((2, 3), axis=[-1, int64(0)])
    + call((2, 2, 2), axis=-2, exclusive=True)
    + call((5,))
    + call((0,))
)


def _reduction(name: str, of_entries: Definition, jax: str, **rest: Any) -> Op:
    """None of these is linear: one that does not select is curved."""
    usual: dict[str, Any] = {"calls": _AXES, "large": _LARGE_AXES, "jax": with_keywords(jax)}
    exact = partial(_reduce, of_entries)
    usual |= {"curved": not rest.get("selects"), "rule": axes.reduction}
    return Op(f"math.reduce_{name}", [X], exact, **usual | rest)


def _cumulative(name: str, of_entries: Definition, jax: str, **rest: Any) -> Op:
    exact, spelling = partial(_scan, of_entries), partial(_jax_scan, jax)
    rest |= {"large": _MANY_LINES, "curved": True, "rule": axes.scan}
    return Op(name, [X], exact, _SCANS, jax=spelling, **rest)


ROWS = [
    _reduction(
        "min",
        lambda x: x.min() if x.size else arb.pos_inf(),
        "jnp.min",
        large=grid((96, 257), axis=[None, 0, 1]),
        selects=True,
    ),
    _reduction(
        "prod",
        np.prod,
        "jnp.prod",
        calls=_AXES + _OF_NOTHING + call((5,)),
        large=_MANY_LINES,
        dtypes=ANY,
    ),
    _reduction("logsumexp", _logsumexp, "jax.nn.logsumexp", accumulates=True),
    _reduction("std", lambda x: _root(_variance(x)), "jnp.std", dtypes=ANY),
    _reduction("variance", _variance, "jnp.var", dtypes=ANY, accumulates=True),
    # TensorFlow gives the norms of complex tensors a complex dtype.
    _reduction(
        "euclidean_norm",
        _length,
        "jnp.linalg.vector_norm",
        calls=_AXES + _OF_NOTHING,
        tf="tf.math.real(tf.math.reduce_euclidean_norm(x, **args))",
        dtypes=ANY,
        accumulates=True,
    ),
    Op(
        "norm",
        [Operand("x", structure="matrix")],
        _norm,
        call((2, 2))
        + grid((2, 2), ord=[1, 3, _INFINITY, 0.5, 2])
        + grid((2, 2), ord=[2, 1, _INFINITY, "fro"], axis=[(0, 1)])
        + call((2, 3), axis=-1, keepdims=True)
        + call((2, 3), ord=1.5, axis=0)
        + call((3, 3), ord=2, axis=(-2, -1))
        + call((2, 2, 3), ord=2, axis=(2, 0), keepdims=True)
        + call((0, 2), axis=1),
        tf="tf.math.real(tf.norm(x, **args))",
        jax=_jax_norm,
        rule=axes.reduction_of_lines.having(ord=(None, 1, 2, 3, _INFINITY)),
        dtypes=ANY,
    ),
    _cumulative("math.cumprod", np.prod, "jax.lax.cumprod", dtypes=ANY),
    _cumulative("math.cumulative_logsumexp", _logsumexp, "jax.lax.cumlogsumexp"),
    Op(
        "math.top_k",
        [X],
        lambda x, k, **_: np.flip(np.sort(x), -1)[..., : int(k)],
        call((3,), k=2)
        + grid((3,), k=2, index_type=[Code("tf.int64"), Code("tf.int16")])
        + grid((2, 3), k=[1, 3, int64(2), 0])
        + call((2, 1, 3), k=int32(1), sorted=False)
        + call((0, 3), k=2),
        tf="tf.math.top_k(x, **args).values",
        jax=lambda args: None if "index_type" in args else f"jax.lax.top_k(x, {args['k']})[0]",
        large=call((48, 300), k=17),
        rule=axes.top_k,
        selects=True,
    ),
    Op(
        "sort",
        [X],
        _sort,
        grid((3,), direction=["ASCENDING", "DESCENDING"])
        + grid((2, 3), axis=[0, -1])
        + call((2, 2, 2), axis=-2, direction="DESCENDING")
        + call((0, 2)),
        jax=lambda args: (
            f"jnp.sort(x, {args.get('axis', -1)}, "
            f"descending={args.get('direction') == 'DESCENDING'})"
        ),
        large=call((300, 48), axis=0),
        rule=axes.along_an_axis.having(direction=(None, "DESCENDING")),
        selects=True,
    ),
]
