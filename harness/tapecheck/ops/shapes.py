"""Ops that rearrange, repeat or pad their operands."""

from math import prod
from typing import Any

import numpy as np
from flint import arb

from tapecheck.ops.arguments import ABSENT, Args, int32, int64, keywords, plain, with_keywords
from tapecheck.ops.balls import Balls
from tapecheck.ops.drawing import moves
from tapecheck.ops.row import Argument, Call, Op, Operand, X, call, grid, linear


def _space_to_batch(x: Balls, block_shape: Argument, paddings: Argument) -> Balls:
    """Each offset within a block becomes a batch of its own."""
    block = plain(block_shape)
    rest = [(0, 0)] * (x.ndim - 1 - len(block))
    padded = np.pad(x, [(0, 0), *plain(paddings), *rest], constant_values=arb(0))
    return np.concatenate([padded[_offset_cells(at, block)] for at in np.ndindex(block)])


def _batch_to_space(x: Balls, block_shape: Argument, crops: Argument) -> Balls:
    block = plain(block_shape)
    extent = [length * size for length, size in zip(x.shape[1:], block, strict=False)]
    whole = np.empty((len(x) // prod(block), *extent, *x.shape[1 + len(block) :]), x.dtype)
    for at, part in zip(np.ndindex(block), np.split(x, prod(block)), strict=True):
        whole[_offset_cells(at, block)] = part
    kept = [slice(low, n - high) for n, (low, high) in zip(extent, plain(crops), strict=True)]
    return whole[:, *kept]


def _offset_cells(offset: tuple[int, ...], block: tuple[int, ...]) -> tuple[slice, ...]:
    return slice(None), *(slice(at, None, size) for at, size in zip(offset, block, strict=True))


def _space_to_depth(x: Balls, block_size: int) -> Balls:
    block = (block_size, block_size)
    return np.concatenate([x[_offset_cells(at, block)] for at in np.ndindex(block)], -1)


def _depth_to_space(x: Balls, block_size: int) -> Balls:
    block = (block_size, block_size)
    batches = np.concatenate(np.split(x, prod(block), -1))
    return _batch_to_space(batches, block, [(0, 0), (0, 0)])


def _linspace(start: Balls, stop: Balls, num: Argument, axis: int = 0) -> Balls:
    steps = max(int(num) - 1, 1)
    points = [np.asarray(start + (stop - start) * k / steps) for k in range(int(num))]
    return np.stack(points, axis)


def _pad(
    x: Balls, value: Balls, paddings: Argument, mode: Argument = "CONSTANT", given: str = ""
) -> Balls:
    cells = np.arange(1, x.size + 1).reshape(x.shape)
    # Cell 0 holds the constant.
    entries = np.array([value[()] if given else 0, *x.flat], object)
    return entries[np.pad(cells, plain(paddings), mode.lower())]


def _tf_pad(args: Args) -> str:
    return "tf.pad(x, paddings, constant_values=value)" if "given" in args else "tf.pad(x, **args)"


def _jax_pad(args: Args) -> str:
    how = "constant_values=value" if "given" in args else repr(args.get("mode", "CONSTANT").lower())
    return f"jnp.pad(x, {plain(args['paddings'])}, {how})"


def _reverse_sequence(x: Balls, seq_lengths: Argument, seq_axis: int, batch_axis: int) -> Balls:
    result = x.copy()
    sequences = np.moveaxis(result, (batch_axis, seq_axis), (0, 1))
    for sequence, length in zip(sequences, seq_lengths, strict=True):
        sequence[:length] = sequence[:length][::-1].copy()
    return result


def _cuts(num_or_size_splits: Argument, length: int) -> Argument:
    """The number of equal parts, or where each part ends. A size of -1 takes what is left."""
    sizes = plain(num_or_size_splits)
    if isinstance(sizes, int):
        return sizes
    return np.cumsum([length - sum(sizes) - 1 if size < 0 else size for size in sizes])[:-1]


def _split(x: Balls, num_or_size_splits: Argument, axis: Argument = 0) -> tuple[Balls, ...]:
    return tuple(np.split(x, _cuts(num_or_size_splits, x.shape[axis]), int(axis)))


def _jax_split(args: Args) -> str | None:
    sizes, axis = plain(args["num_or_size_splits"]), plain(args.get("axis", 0))
    if isinstance(sizes, int):
        return f"jnp.split(x, {sizes}, {axis})"
    return None if -1 in sizes else f"jax.lax.split(x, {sizes}, {axis} % x.ndim)"


def _as_numpy(name: str, twin: str, calls: list[Call], **rest: Any) -> Op:
    """NumPy and JAX have it as `twin`, with the same keywords."""

    def exact(x: Balls, **args: Argument) -> Balls:
        return getattr(np, twin)(x, **{key: plain(value) for key, value in args.items()})

    return linear(name, exact, calls, jax=with_keywords(f"jnp.{twin}"), **rest)


ROWS = [
    Op(
        "batch_to_space",
        [X],
        _batch_to_space,
        grid((2, 2, 1), block_shape=[[2]], crops=[[[0, 0]], [[1, 2]]])
        + call((4, 1, 2, 1), block_shape=[2, 2], crops=[[0, 1], [1, 0]])
        + call((6, 2), block_shape=int64([3]), crops=int64([[1, 0]]))
        + call((2, 1, 1), block_shape=[2], crops=[[1, 1]]),
    ),
    Op(
        "space_to_batch",
        [X],
        _space_to_batch,
        grid((1, 4, 1), block_shape=[[2]], paddings=[[[0, 0]], [[1, 3]]])
        + call((1, 2, 3, 1), block_shape=[2, 2], paddings=[[0, 0], [1, 0]])
        + call((2, 4), block_shape=int64([3]), paddings=int64([[0, 2]]))
        + call((0, 2, 1), block_shape=[2], paddings=[[0, 0]]),
    ),
    linear(
        "nn.depth_to_space",
        _depth_to_space,
        call((1, 1, 2, 4), block_size=2)
        + call((2, 1, 1, 8), block_size=2)
        + call((1, 1, 1, 9), block_size=3)
        + call((0, 1, 1, 4), block_size=2),
    ),
    linear(
        "nn.space_to_depth",
        _space_to_depth,
        call((1, 2, 4, 1), block_size=2)
        + call((2, 2, 2, 2), block_size=2)
        + call((1, 3, 3, 1), block_size=3)
        + call((0, 2, 2, 1), block_size=2),
    ),
    _as_numpy(
        "broadcast_to",
        "broadcast_to",
        grid((2,), shape=[[2, 2], int64([3, 2]), [2], [0, 2]])
        + call((2, 1), shape=[2, 2, 3])
        + call((), shape=[3])
        + call((1,), shape=[0]),
        large=call((1, 257), shape=[96, 257]) + call((96, 1), shape=[96, 257]),
        rule=moves.broadcast_to,
    ),
    _as_numpy(
        "expand_dims",
        "expand_dims",
        grid((2, 2), axis=[0, -1, int64(1)]) + call((), axis=0) + call((0,), axis=1),
        rule=moves.expand_dims,
    ),
    _as_numpy(
        "squeeze",
        "squeeze",
        call((1, 2, 1)) + grid((1, 2, 1), axis=[[0], [-1]]) + call((1, 1)) + call((0, 1)),
        rule=moves.squeeze,
    ),
    linear(
        "fill",
        lambda value, dims: np.broadcast_to(value, plain(dims)),
        grid((), dims=[[2], int64([2, 3]), int32([]), [0, 2]]),
        operands=[Operand("value")],
        tf="tf.fill(dims, value)",
        jax=lambda args: f"jnp.full({plain(args['dims'])}, value)",
    ),
    Op(
        "linspace",
        [Operand("start"), Operand("stop")],
        _linspace,
        grid((), (), num=[3, 1, 2, int64(4)])
        + grid((2,), (2,), num=3, axis=[0, -1])
        + call((2, 1), (2,), num=3, axis=1)
        + call((0,), (0,), num=2),
        jax=lambda args: f"jnp.linspace(start, stop, {keywords(args)})",
    ),
    linear(
        "meshgrid",
        lambda x, y, **args: tuple(np.meshgrid(x, y, **args)),
        grid((2,), (3,), indexing=["xy", "ij"]) + call((1,), (2,)) + call((0,), (2,)),
        jax="jnp.meshgrid(x, y, **args)",
    ),
    linear(
        "pad",
        _pad,
        call((3,), ABSENT, paddings=[[1, 2]])
        + call((3,), (), paddings=[[1, 2]], given="value")
        + grid((3,), ABSENT, paddings=[[[1, 2]]], mode=["REFLECT", "SYMMETRIC"])
        + grid(
            (2, 3),
            ABSENT,
            paddings=[int64([[1, 0], [2, 2]])],
            mode=["CONSTANT", "REFLECT", "SYMMETRIC"],
        )
        + call((2, 2), ABSENT, paddings=[[2, 2], [0, 0]], mode="SYMMETRIC")
        + call((0, 2), ABSENT, paddings=[[1, 0], [0, 1]]),
        operands=[X, Operand("value")],
        tf=_tf_pad,
        jax=_jax_pad,
        rule=moves.pad,
    ),
    linear(
        "repeat",
        lambda x, repeats, axis=None: np.repeat(x, repeats, axis),
        grid((3,), repeats=[2, [2, 0, 1], 0])
        + grid((2, 2), repeats=[3, int64([1, 2])], axis=[0, -1])
        + call((2, 2), repeats=[2])
        + call((), repeats=2)
        + call((0, 2), repeats=2, axis=1),
        jax=lambda args: f"jnp.repeat(x, np.array(repeats), {args.get('axis')})",
        rule=moves.repeat,
    ),
    _as_numpy(
        "reverse",
        "flip",
        call((3,), axis=[0])
        + grid((2, 3), axis=[[-1], [0, 1], int64([0]), int32([])])
        + call((0, 2), axis=[1]),
        rule=moves.reverse,
    ),
    linear(
        "reverse_sequence",
        _reverse_sequence,
        grid((2, 3), seq_lengths=[int32([3, 2]), int64([0, 3])], seq_axis=1, batch_axis=0)
        + call((3, 2), seq_lengths=int32([2, 3]), seq_axis=0, batch_axis=1)
        + call((2, 2, 2), seq_lengths=int32([1, 2]), seq_axis=2, batch_axis=1),
    ),
    _as_numpy(
        "roll",
        "roll",
        grid((3,), shift=[1, -4, int64(2)], axis=0)
        + grid((2, 3), shift=[[1, 1]], axis=[[0, -1], int64([1, 1])])
        + call((0, 2), shift=1, axis=1),
        rule=moves.roll,
    ),
    linear(
        "split",
        _split,
        grid((4,), num_or_size_splits=[2, [1, 3], [1, -1, 0], int64([3, 1])])
        + grid((2, 3), num_or_size_splits=[3, [2, 1]], axis=[-1])
        + call((0, 2), num_or_size_splits=2, axis=1),
        jax=_jax_split,
        rule=moves.split,
    ),
    linear(
        "tile",
        lambda x, multiples: np.tile(x, plain(multiples)),
        grid((2,), multiples=[[2], int64([3]), [0]])
        + grid((2, 2), multiples=[[1, 2], [2, 3]])
        + call((2, 1, 2), multiples=[1, 3, 1])
        + call((0, 2), multiples=[2, 2]),
        jax=lambda args: f"jnp.tile(x, {plain(args['multiples'])})",
        large=call((24, 33), multiples=[5, 7]),
        rule=moves.tile,
    ),
    linear(
        "unstack",
        lambda x, axis=0: tuple(np.moveaxis(x, axis, 0)),
        call((2,)) + grid((2, 3), axis=[0, -1]) + call((2, 1)) + call((2, 0)),
        jax="jnp.unstack(x, **args)",
    ),
]
