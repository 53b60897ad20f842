"""Arrays of real or complex numbers as vectors: their widths, lengths and products."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from tapecheck.core.arrays import Array

Values: TypeAlias = Sequence[Array]
Results: TypeAlias = list[Array | None]


def is_inexact(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "fc" or dtype.name.startswith(("bfloat", "float"))


def eps_of(*dtypes: np.dtype[Any]) -> float:
    """The spacing at 1 of the coarsest of these, or of float64."""
    return max(float(ml_dtypes.finfo(dtype).eps) for dtype in (np.dtype(float), *dtypes))


def widen(array: Array) -> Array:
    return np.asarray(array, np.complex128 if array.dtype.kind == "c" else np.float64)


def finite(array: Array) -> Array:
    """With zeros for the entries that are not."""
    return np.where(np.isfinite(array), widen(array), 0)


def largest(array: Array) -> float:
    """Among the finite entries."""
    sizes = np.abs(array)
    return float(np.max(sizes, initial=0, where=np.isfinite(sizes)))


def dense(results: Results, like: Values) -> list[Array]:
    """Gradients with zeros for None."""
    return [np.zeros_like(x) if g is None else g for g, x in zip(results, like, strict=True)]


def real_vector(arrays: Values) -> Array:
    return np.concatenate([np.zeros(0), *(widen(x).ravel().view(np.float64) for x in arrays)])


def agree(these: Values | None, those: Values | None, tolerance: float) -> bool:
    """To within `tolerance` of the largest finite entry."""
    if these is None or those is None or [x.shape for x in these] != [x.shape for x in those]:
        return False
    a, b = real_vector(these), real_vector(those)
    return a.shape == b.shape and np.allclose(a, b, 0, tolerance * largest(b), equal_nan=True)


def dot(these: Array, those: Array) -> float:
    """As real vectors, in float64. BLAS would wake its threads, which costs more than the sum."""
    if these.dtype.kind == "c":
        return dot(these.real, those.real) + dot(these.imag, those.imag)
    return float(np.einsum("i,i", these.ravel(), those.ravel(), dtype=np.float64))


def slope_of(gradient: Array, direction: Array) -> float:
    """What a gradient claims. Entries that stay put count for nothing, even NaN."""
    slope = dot(gradient, direction)
    return slope if np.isfinite(slope) else dot(np.where(direction == 0, 0, gradient), direction)


def length(array: Array) -> float:
    """The Euclidean norm, which neither overflows nor underflows on the way."""
    if array.dtype == np.float32:  # Four digits will do, and widening costs more than the sum.
        rows = array.reshape(-1, math.gcd(array.size, 1024))
        if 1e-25 < (square := float(np.einsum("ij,ij->i", rows, rows).sum(dtype=float))) < np.inf:
            return float(np.sqrt(square))
    square = dot(array, array)
    if 1e-290 < square < np.inf:
        return float(np.sqrt(square))
    most = float(np.abs(widen(array)).max(initial=0.0))
    return most * float(np.linalg.norm(widen(array) / most)) if 0 < most < np.inf else most


def sizes(value: Array, least: float = 1.0) -> Array:
    """The natural length of a step for each entry. An infinite one, as in a mask, stays put."""
    return np.where(np.isfinite(value), np.maximum(np.abs(widen(value)), least), 0.0)


def draw_like(array: Array, rng: np.random.Generator) -> Array:
    """Sizes 0.5 to 2, so that no entry goes unweighed. Every float holds sixty-fourths exactly."""
    if array.dtype.kind == "c":
        return np.asarray(draw_like(array.real, rng) + 1j * draw_like(array.real, rng))
    return np.asarray(rng.integers(32, 129, array.shape) / 64 * rng.choice([-1, 1], array.shape))


def jittered(array: Array, by: float, rng: np.random.Generator) -> Array:
    """Each entry moved by up to this share of itself, in the same dtype."""
    return np.asarray(widen(array) * (1 + by * rng.uniform(-1, 1, array.shape)), array.dtype)


def is_symmetric(array: Array, tolerance: float = 0.0) -> bool:
    """Whether it is a symmetric or Hermitian matrix, or a batch of them."""
    if array.ndim < 2 or array.shape[-1] != array.shape[-2] or array.shape[-1] < 2:
        return False
    row, column = widen(array[..., 0, :]), widen(array[..., :, 0]).conj()
    if length(row - column) > length(row) / 2 > tolerance * length(array):
        return False  # Spares a large array three passes.
    return length(widen(array) - symmetrised(widen(array))) <= tolerance * length(array)


def symmetrised(array: Array) -> Array:
    mean: Array = (array + array.swapaxes(-1, -2).conj()) / 2
    return mean


def nudged(value: Array) -> Array:
    """Each entry keeps its sign, and zeros go up."""
    return np.asarray(np.where(value == 0, 1 / 64, value * 0.96875), value.dtype)
