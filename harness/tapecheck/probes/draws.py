"""Operands at which derivative rules tend to break: listed where they can be, else drawn."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.ops.row import Call, Op, Operand, Shape
from tapecheck.probes.values import (
    is_complex,
    is_matrix,
    limits,
    plain,
    special_points,
    structured,
)

Operands: TypeAlias = list[Array]

# The most telling first. Squares leave float32's range at 1e20 and 1e-20; 1 + x*x rounds to 1 at
# 1e-9 and 1e-4; sigmoids saturate at 12 and 45; exp overflows at 100 and 800.
_SCALES = (1e-20, 1e20, 1e-9, 45.0, 12.0, 1e-4, 100.0, 1e10, 800.0, 1e-13, 1e-6, 1e4, 1e-2, 1e15)
_MODERATE_SCALES = (45.0, 1e-4, 12.0, 100.0, 1e-2)


def scales(op: Op, dtype: str) -> list[float]:
    _, tiny, largest = limits(dtype)
    return [
        scale
        for scale in (_MODERATE_SCALES if op.moderate else _SCALES)
        if tiny < scale < largest / 4
    ]


def _fits(operand: Operand, x: Array) -> bool:
    return bool(np.all((operand.low <= x.real) & (x.real <= operand.high)))


def is_drawable(op: Op, dtype: str, operands: Operands) -> bool:
    """Whether each entry is in its operand's range, and zero or within the dtype's scales."""
    sizes = np.concatenate([np.abs(x[x != 0]) for x in operands])
    is_within = (min(scales(op, dtype)) <= sizes) & (sizes <= max(scales(op, dtype)))
    return bool(is_within.all()) and all(map(_fits, op.operands, operands))


def _in_range(op: Op, candidates: Iterator[Operands]) -> Iterator[Operands]:
    return (operands for operands in candidates if all(map(_fits, op.operands, operands)))


def _with(operands: Operands, position: int, x: Array) -> Operands:
    return [x if i == position else other for i, other in enumerate(operands)]


def _set(x: Array, entries: slice, value: complex) -> Array:
    flat = x.flatten()
    flat[entries] = value
    return flat.reshape(x.shape)


def interleaved(*sequences: Iterator[Operands]) -> Iterator[Operands]:
    for row in itertools.zip_longest(*sequences):
        yield from (operands for operands in row if operands is not None)


def _special_matrices(shape: Shape) -> Iterator[Array]:
    rows, columns = shape[-2:]
    eye, ones = np.eye(rows, columns), np.ones((rows, columns))
    counting = np.arange(1.0, columns + 1)
    for matrix in (
        eye,
        ones,
        eye * counting,
        ones + eye,  # All eigenvalues but one are equal, and no entry is zero.
        np.outer(np.arange(1.0, rows + 1), counting),
        np.triu(ones),  # One eigenvector only.
        eye[::-1],  # The first pivot is zero.
        eye * (counting - 1),
        0 * eye,
        -eye,
    ):
        yield np.broadcast_to(matrix, shape).copy()


def _special_arrays(operand: Operand, x: Array) -> Iterator[Array]:
    if is_matrix(operand) and x.ndim >= 2:
        yield from _special_matrices(x.shape)
    for point in special_points(operand):
        yield _set(x, slice(1), point)
        if x.size > 1:
            yield _set(x, slice(2), point if point == 0 else x.flat[0])
            yield _set(x, slice(None), point)
            yield _set(x, slice(-1, None), point)
    if x.dtype.kind == "c":
        yield from (_set(x, slice(1), point) for point in (1j, 1 + 1j, -1j, x.flat[0].real))
    yield structured(operand, -x)


def special(op: Op, call: Call, dtype: str) -> Iterator[Operands]:
    """Exact zeros and ones, edges, ties and degenerate matrices: in one operand, then in all."""
    base = plain(op, call, dtype)

    def alone(position: int) -> Iterator[Operands]:
        if base[position].size:
            for x in _special_arrays(op.operands[position], base[position]):
                yield _with(base, position, x)

    def together() -> Iterator[Operands]:
        tie = [0.75] * len(base)
        choices = [special_points(operand) for operand in op.operands[:4]]
        # Ordered by the sum of the choices' places, so that no operand waits for the others.
        places = sorted(itertools.product(*(range(len(c)) for c in choices)), key=sum)
        for points in (tie, *([c[i] for c, i in zip(choices, p, strict=True)] for p in places)):
            filled = [np.full_like(x, point) for x, point in zip(base, points, strict=False)]
            yield filled + base[len(filled) :]

    return _in_range(op, interleaved(*map(alone, range(len(base))), together()))


def extreme(op: Op, call: Call, dtype: str, *, only_all: bool = False) -> Iterator[Operands]:
    """Tiny and huge numbers of both signs: in all operands, in one, and in one entry.

    With `only_all`, just the first of those for each size.
    """
    usual = zip(op.operands, plain(op, call, dtype), strict=True)
    base = [np.full_like(x, operand.high) if operand.hard else x for operand, x in usual]

    def scaled(operand: Operand, x: Array, scale: float) -> Array:
        moved = structured(operand, np.full_like(x, scale) if x.size == 1 else x * scale)
        return moved if _fits(operand, moved) else x

    def candidates() -> Iterator[Operands]:
        for size in scales(op, dtype):
            for scale in (size, -size):
                yield [scaled(o, x, scale) for o, x in zip(op.operands, base, strict=True)]
                if only_all:
                    break
                for i, (operand, x) in enumerate(zip(op.operands, base, strict=True)):
                    yield _with(base, i, scaled(operand, x, scale))
                    if x.size > 1 and not operand.structure:
                        yield _with(base, i, _set(x, slice(1), scale))

    return _in_range(op, candidates())


def drawn(op: Op, call: Call, dtype: str, rng: random.Random) -> Iterator[Operands]:
    """Without end: 1/8 ordinary, 3/8 special, 1/4 at one scale, 1/4 at mixed scales."""
    while True:
        style = rng.choices([_ordinary, _special, _one_scale, _mixed_scales], [1, 3, 2, 2])[0]
        number = style(rng, scales(op, dtype))
        yield [
            _array(operand, shape, dtype, number, rng, degenerate=style is _special)
            for operand, shape in zip(op.operands, call.shapes, strict=True)
        ]


Number: TypeAlias = Callable[[Operand], float]


def _near(scale: float, operand: Operand, rng: random.Random) -> float:
    """A number of about this size in the operand's range, or else any in the range."""
    size = scale * rng.uniform(0.3, 3)
    sign = rng.choice((1, -1))
    for x in (sign * size, -sign * size):
        if operand.low < x < operand.high:
            return x
    low = max(operand.low, min(operand.high, 0) - 3)
    return rng.uniform(low, min(operand.high, low + 6))


def _ordinary(rng: random.Random, sizes: list[float]) -> Number:
    return lambda operand: _near(rng.choice((1, 1, 2.5)), operand, rng)


def _special(rng: random.Random, sizes: list[float]) -> Number:
    earlier: list[float] = []

    def number(operand: Operand) -> float:
        ties = [x for x in earlier if operand.low <= x <= operand.high]
        chance = rng.random()
        if ties and chance < 0.25:
            return rng.choice(ties)
        points = special_points(operand)
        chosen = rng.choice(points[:1] + points) if points and chance < 0.75 else None
        earlier.append(_near(1, operand, rng) if chosen is None else chosen)
        return earlier[-1]

    return number


def _one_scale(rng: random.Random, sizes: list[float]) -> Number:
    scale = rng.choice(sizes)
    return lambda operand: _near(scale, operand, rng)


def _mixed_scales(rng: random.Random, sizes: list[float]) -> Number:
    chosen = [1.0, *rng.sample(sizes, 2)]
    return lambda operand: _near(rng.choice(chosen), operand, rng)


def _array(
    operand: Operand,
    shape: Shape,
    dtype: str,
    number: Number,
    rng: random.Random,
    *,
    degenerate: bool,
) -> Array:
    if degenerate and is_matrix(operand) and len(shape) >= 2 and rng.random() < 0.5:
        return rng.choice(list(_special_matrices(shape))) * rng.choice((1, 1, 2, 0.75))
    x = np.array([number(operand) for _ in range(math.prod(shape))])
    if is_complex(operand, dtype):
        x = x + 1j * np.array([number(Operand("imag")) for _ in x])
    return structured(operand, x.reshape(shape))
