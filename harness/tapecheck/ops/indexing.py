"""Ops that read or write entries by their indices."""

import operator
from functools import partial
from typing import Any

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.ops.arguments import ABSENT, int32, int64, plain
from tapecheck.ops.balls import Balls, squared_modulus
from tapecheck.ops.drawing import moves
from tapecheck.ops.drawing.indices import gather_nd, lookup, scatter_nd
from tapecheck.ops.row import ANY, Argument, Definition, Op, Operand, X, call, grid, linear

_UPDATES = Operand("updates")
_JAX_INDEX = "tuple(np.moveaxis(indices, -1, 0))"


def _index(indices: Array) -> tuple[Array, ...]:
    return tuple(np.moveaxis(indices, -1, 0))


def _gather_nd(x: Balls, indices: Array, batch_dims: int = 0) -> Balls:
    if not batch_dims:
        return x[_index(indices)]
    pairs = zip(x, indices, strict=True)
    return np.array([_gather_nd(row, at, batch_dims - 1) for row, at in pairs], object)


def _scatter(combine: Definition, x: Balls, updates: Balls, indices: Array) -> Balls:
    result = x.copy()
    np.frompyfunc(combine, 2, 1).at(result, _index(indices), updates)
    return result


def _repeats_an_index(x: Array, updates: Array, indices: Array) -> bool:
    rows = indices.reshape(-1, indices.shape[-1])
    return len(np.unique(rows, axis=0)) < len(rows)


def _scatter_row(name: str, combine: Definition, method: str, **rest: Any) -> Op:
    return Op(
        f"tensor_scatter_nd_{name}",
        [X, _UPDATES],
        partial(_scatter, combine),
        grid((3,), (2,), indices=[int32([[2], [0]]), int32([[1], [1]])])
        + call((2, 2), (2,), indices=int64([[0, 1], [1, 0]]))
        + call((3, 2), (2, 2), indices=int32([[2], [1]]))
        + call((3,), (2, 1), indices=int32([[[2]], [[0]]]))
        + call((2,), (0,), indices=np.zeros((0, 1), "int32")),
        tf=f"tf.tensor_scatter_nd_{name}(x, indices, updates)",
        jax=f"x.at[{_JAX_INDEX}].{method}(updates)",
        rule=scatter_nd,
        **rest,
    )


def _stitch(x: Balls, y: Balls, indices: list[Array]) -> Balls:
    """Of two entries with one index, the later is kept."""
    count = max(at.max(initial=-1) for at in indices) + 1
    merged = np.empty((count, *x.shape[indices[0].ndim :]), object)
    for data, at in zip((x, y), indices, strict=True):
        for position in np.ndindex(at.shape):
            merged[at[position]] = data[position]
    return merged


def _slice(x: Balls, begin: Argument, size: Argument) -> Balls:
    spans = zip(plain(begin), plain(size), strict=True)
    return x[tuple(slice(at, None if length < 0 else at + length) for at, length in spans)]


def subscript(begin: Argument, end: Argument, strides: Argument, **masks: int) -> tuple[Any, ...]:
    """What goes between Python's brackets. Bit k of a mask speaks of the k-th subscript."""

    def part(k: int, start: int, stop: int, step: int) -> Any:
        marked = {name for name, mask in masks.items() if mask >> k & 1}
        if "ellipsis_mask" in marked:
            return ...
        if "new_axis_mask" in marked:
            return None
        if "shrink_axis_mask" in marked:
            return start
        return slice(
            None if "begin_mask" in marked else start, None if "end_mask" in marked else stop, step
        )

    spans = zip(plain(begin), plain(end), plain(strides), strict=True)
    return tuple(part(k, *span) for k, span in enumerate(spans))


def _lookup(x: Balls, max_norm: Balls, ids: Array, given: str = "") -> Balls:
    rows = x[ids]
    if not given:
        return rows
    lengths = np.sqrt(squared_modulus(rows).sum(-1, keepdims=True))
    return rows * max_norm / np.maximum(lengths, max_norm)


ROWS = [
    linear(
        "boolean_mask",
        lambda x, mask, axis=0: x[(*[slice(None)] * axis, mask)],
        grid((3,), mask=[np.array([True, False, True]), np.zeros(3, bool)])
        + call((2, 3), mask=np.array([False, True, True]), axis=1)
        + call((2, 2, 2), mask=np.array([[True, False], [True, True]]))
        + call((2, 0), mask=np.array([True, False])),
        jax=lambda args: f"x[{':, ' * args.get('axis', 0)}mask]",
    ),
    linear(
        "dynamic_partition",
        lambda x, partitions, num_partitions: tuple(
            x[partitions == k] for k in range(num_partitions)
        ),
        grid((3,), partitions=[int32([1, 0, 1])], num_partitions=[2, 3])
        + call((3, 2), partitions=int32([1, 1, 0]), num_partitions=2)
        + call((2, 2), partitions=int32([[1, 0], [0, 0]]), num_partitions=2)
        + call((2,), partitions=int32(1), num_partitions=2)
        + call((0, 2), partitions=int32([]), num_partitions=2),
    ),
    linear(
        "dynamic_stitch",
        _stitch,
        call((2,), (1,), indices=[int32([2, 0]), int32([1])])
        + call((2,), (1,), indices=[int32([1, 0]), int32([1])])
        + call((2,), (1,), indices=[int32([1, 1]), int32([0])])
        + call((2, 1, 2), (2,), indices=[int32([[2], [0]]), int32(1)])
        + call((0, 2), (2, 2), indices=[int32([]), int32([1, 0])]),
        tf="tf.dynamic_stitch(indices, [x, y])",
    ),
    linear(
        "gather_nd",
        _gather_nd,
        call((2, 2), indices=int32([[0, 1], [1, 0], [0, 1]]))
        + grid((3, 2), indices=[int64([[2], [0], [2]]), int32([[[1]], [[1]]]), int32([2, 1])])
        + call((2, 3), indices=int32([[[2], [2]], [[0], [1]]]), batch_dims=1)
        + call((2, 2, 2), indices=int64([[1], [0]]), batch_dims=1)
        + call((2, 2), indices=np.zeros((0, 2), "int32")),
        jax=lambda args: None if "batch_dims" in args else f"x[{_JAX_INDEX}]",
        rule=gather_nd,
    ),
    linear(
        "scatter_nd",
        lambda x, indices, shape: _scatter(operator.add, np.zeros(shape, object), x, indices),
        grid((2,), indices=[int32([[2], [0]]), int32([[1], [1]])], shape=[[3]])
        + call((3,), indices=int64([[0, 1], [1, 0], [0, 1]]), shape=int64([2, 2]))
        + call((2, 1, 2), indices=int32([[[2]], [[0]]]), shape=[3, 2])
        + call((0,), indices=np.zeros((0, 1), "int32"), shape=[2]),
        operands=[_UPDATES],
        tf="tf.scatter_nd(indices, updates, shape)",
    ),
    _scatter_row("add", operator.add, "add", dtypes=ANY),
    _scatter_row("sub", operator.sub, "subtract", dtypes=ANY),
    _scatter_row("max", max, "max"),
    _scatter_row("min", min, "min"),
    _scatter_row("update", lambda _, new: new, "set", dtypes=ANY, disputed=_repeats_an_index),
    linear(
        "slice",
        _slice,
        grid((3,), begin=[[1]], size=[[1], [-1], [0]])
        + call((2, 3), begin=[1, 0], size=[-1, 2])
        + call((2, 3), begin=int64([0, 1]), size=int64([2, 1]))
        + call((0, 2), begin=[0, 1], size=[0, 1]),
        jax=lambda args: (
            None
            if -1 in args["size"]
            else f"jax.lax.dynamic_slice(x, {plain(args['begin'])}, {plain(args['size'])})"
        ),
        rule=moves.block,
    ),
    linear(
        "strided_slice",
        lambda x, **args: x[subscript(**args)],
        call((4,), begin=[0], end=[3], strides=[2])
        + call((4,), begin=[-1], end=[-9], strides=[-2])
        + call((2, 3), begin=int64([0, 2]), end=int64([1, 0]), strides=int64([1, -1]))
        + call((2, 3), begin=[1, 1], end=[1, 1], strides=[1, -1], begin_mask=1, end_mask=2)
        + call((2, 3), begin=[-1, 1], end=[0, 3], strides=[1, 1], shrink_axis_mask=1)
        + call(
            (2, 1, 3),
            begin=[0, 0, 1],
            end=[0, 0, 3],
            strides=[1, 1, 1],
            ellipsis_mask=1,
            new_axis_mask=2,
        )
        + call((3,), begin=[2], end=[1], strides=[1]),
        jax=lambda args: f"x[{subscript(**args)}]",
        rule=moves.strided_slice,
    ),
    Op(
        "nn.embedding_lookup",
        [X, Operand("max_norm", low=0)],
        _lookup,
        call((3, 2), ABSENT, ids=int32([2, 0, 2]))
        + call((2, 2), (), ids=int32([1, 0, 1]), given="max_norm")
        + grid((3, 2), ABSENT, ids=[int64([[1, 1], [0, 1]]), int32(1), int32([])])
        + call((2, 2), (), ids=int64([[1], [0]]), given="max_norm"),
        tf=lambda args: f"tf.nn.embedding_lookup(x, ids, {args.get('given')})",
        jax=lambda args: None if "given" in args else "jnp.take(x, ids, 0)",
        rule=lookup.beside(ABSENT),
        accumulates=True,
    ),
]
