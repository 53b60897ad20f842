"""Ill-conditioned matrices as training makes them: covariances, kernels and unscaled features."""

import itertools
import random
from collections.abc import Iterator

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.ops.row import Call, Op, Operand, Shape
from tapecheck.probes.values import is_matrix, limits, plain

# Condition numbers are drawn from 1e3 to 1e8, and the largest singular value from 1 to 1e4.
_LEAST_DECADES, _MOST_DECADES = 3, 8
_SIZES = (1.0, 1.0, 100.0, 1e4)
# What still counts as such a matrix, once it has been rounded or shrunk.
_CONDITIONS, _NORMS = (5e2, 2e8), (0.5, 2e4)
_GOLDEN = (5**0.5 - 1) / 2


def has_condition(op: Op, call: Call) -> bool:
    return any(map(_has_condition, op.operands, call.shapes))


def _has_condition(operand: Operand, shape: Shape) -> bool:
    return is_matrix(operand) and len(shape) >= 2 and min(shape[-2:]) >= 2 and 0 not in shape


def is_ill_conditioned(x: Array) -> bool:
    """Whether the worst matrix of a batch is so, and all are of a size that training meets."""
    if x.ndim < 2 or not x.size:
        return False
    values = np.linalg.svd(x, compute_uv=False)
    largest, least = values[..., 0], values[..., -1]
    if not np.all((_NORMS[0] <= largest) & (largest < _NORMS[1])):
        return False
    return bool(1 / _CONDITIONS[1] < np.min(least / largest) <= 1 / _CONDITIONS[0])


def conditioned(op: Op, call: Call, dtype: str, rng: random.Random) -> Iterator[list[Array]]:
    """Without end: plain operands, but for the matrices.

    A rule that drops small singular values may show it in a narrow range only, so steps of the
    golden ratio spread the condition numbers evenly. Unless the matrix is diagonal, they end where
    rounding its entries would make it singular.
    """
    base = plain(op, call, dtype)
    held = min(_MOST_DECADES, -np.log10(2 * limits(dtype)[0]))
    for count, make in enumerate(itertools.cycle([_unscaled, _rotated, _kernel])):
        share = 1 - (count * _GOLDEN) % 1
        most = _MOST_DECADES if make is _unscaled else held
        condition = 10 ** (_LEAST_DECADES + share * (most - _LEAST_DECADES))
        operands = list(base)
        for i, (operand, shape) in enumerate(zip(op.operands, call.shapes, strict=True)):
            if _has_condition(operand, shape):
                square = rng.choice(_SIZES) * make(min(shape[-2:]), condition, rng)
                operands[i] = np.broadcast_to(_stretched(square, shape, rng), shape).copy()
        yield operands


def _orthogonal(size: int, rng: random.Random) -> Array:
    return np.linalg.qr([[rng.gauss(0, 1) for _ in range(size)] for _ in range(size)])[0]


def _unscaled(size: int, condition: float, rng: random.Random) -> Array:
    """The covariance of independent features in different units."""
    return np.diag(np.geomspace(1, 1 / condition, size))


def _rotated(size: int, condition: float, rng: random.Random) -> Array:
    """The covariance of correlated features."""
    axes = _orthogonal(size, rng)
    return np.asarray(axes @ _unscaled(size, condition, rng) @ axes.T)


def _kernel(size: int, condition: float, rng: random.Random) -> Array:
    """A Gaussian kernel on points that are close together, with jitter on its diagonal."""
    points = np.array([rng.random() for _ in range(size)]) * condition ** (-0.5 / (size - 1))
    kernel = np.exp(-(np.subtract.outer(points, points) ** 2) / 2) / size
    return np.asarray(kernel + np.eye(size) / condition)


def _stretched(square: Array, shape: Shape, rng: random.Random) -> Array:
    """A matrix of this shape with the same singular values. A square one stays symmetric."""
    rows, columns = shape[-2:]
    if rows == columns:
        return np.asarray((square + square.T) / 2)
    tall = _orthogonal(max(rows, columns), rng)[:, : len(square)] @ square
    return np.asarray(tall if rows > columns else tall.T)
