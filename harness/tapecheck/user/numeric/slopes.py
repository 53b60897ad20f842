"""Directional derivatives from values alone, each with an estimate of its error.

A quartic is fitted to nine values along a line. Whatever it fails to explain, be that rounding,
curvature or a kink, shows in the residual, and so in the error. No step suits every function, so
there is a ladder of them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.user.functions.base import widen

# Uneven, so that no period of the function or of its rounding fits them all.
AROUND = (-0.97, -0.68, -0.37, -0.13, 0.11, 0.41, 0.71, 1.0)
AGAIN = tuple(-0.79 * t for t in AROUND)
RIGHT = (0.07, 0.17, 0.31, 0.43, 0.59, 0.73, 0.87, 1.0)
LEFT = tuple(-t for t in RIGHT)

_DEGREE = 4

# In standard errors. It is enough to cover both slopes of a kink anywhere among the points.
_COVERAGE = 12.0

# A relative error that no other step need improve on.
_TIGHT = 1e-6

# The first step is the one that usually suffices.
_STEPS_IN_FLOAT64 = (2.0**-14, 2.0**-3, 2.0**-8, 2.0**-20, 2.0**-26)
_STEPS_OTHERWISE = (2.0**-4, 2.0**-2, 2.0**-6, 2.0**-8, 2.0**-11, 2.0**-14)


@dataclass(frozen=True)
class Slope:
    step: float
    parts: Array
    """What each output contributes."""
    error: float
    flat: bool
    """No output changed at all."""

    @property
    def value(self) -> float:
        return float(self.parts.sum())

    def contradicts(self, other: "Slope") -> bool:
        return abs(self.value - other.value) > self.error + other.error


@dataclass(frozen=True)
class Line:
    """A function along a line: `at(t)` gives its weighted outputs, or None outside its domain."""

    at: Callable[[float], Array | None]
    centre: Array
    eps: float

    def slope(self, step: float, offsets: Sequence[float] = AROUND) -> Slope | None:
        changes = np.zeros((len(offsets) + 1, self.centre.size))
        for row, offset in enumerate(offsets, start=1):
            outputs = self.at(step * offset)
            if outputs is None:
                return None
            changes[row] = outputs - self.centre
        weights, residual_maker = _fit(tuple(offsets))
        residuals = residual_maker @ changes
        # Outputs are fitted apart as well as together, since their kinks can cancel in the sum.
        unexplained = max(norm(residuals), norm(residuals.sum(axis=1)))
        moved = changes.any(axis=0)
        rounding = self.eps / 4 * norm(self.centre[moved] if moved.any() else self.centre)
        noise = max(unexplained / np.sqrt(len(offsets) - _DEGREE), rounding)
        error = _COVERAGE * noise * norm(weights) / step
        if not np.isfinite(error):
            return None
        return Slope(step, weights @ changes / step, error, flat=not moved.any())

    def ladder(self, offsets: Sequence[float] = AROUND) -> Iterator[Slope]:
        for step in _STEPS_IN_FLOAT64 if self.eps < 1e-12 else _STEPS_OTHERWISE:
            if step >= 4 * self.eps and (slope := self.slope(step, offsets)):
                yield slope

    def best(self, offsets: Sequence[float] = AROUND) -> Slope | None:
        slopes = []
        for slope in self.ladder(offsets):
            slopes.append(slope)
            if slope.error < _TIGHT * norm(slope.parts):
                break
        return steadiest(slopes)


def steadiest(slopes: Sequence[Slope]) -> Slope | None:
    """The tightest slope that no longer step contradicts.

    A float32 cast that we cannot see makes a staircase, on which short steps find exactly zero.
    """
    steady = [s for s in slopes if not any(o.step > s.step and o.contradicts(s) for o in slopes)]
    return min(steady, key=lambda slope: slope.error, default=None)


def norm(array: Array) -> float:
    """The Euclidean norm, which neither overflows nor underflows on the way."""
    largest = float(np.abs(array).max(initial=0.0))
    return largest * float(np.linalg.norm(array / largest)) if 0 < largest < np.inf else largest


def dot(these: Array, those: Array) -> float:
    """As real vectors, in float64. BLAS would wake its threads, which costs more than the sum."""
    if these.dtype.kind == "c":
        return dot(these.real, those.real) + dot(these.imag, those.imag)
    return float(np.einsum("i,i", these.ravel(), those.ravel(), dtype=np.float64))


def length(array: Array) -> float:
    """`norm`, in one pass where its square is in range."""
    square = dot(array, array)
    return float(np.sqrt(square)) if 1e-290 < square < np.inf else norm(widen(array))


@cache
def _fit(offsets: tuple[float, ...]) -> tuple[Array, Array]:
    """The linear maps from the values at 0 and `offsets` to the slope, and to the residuals."""
    powers = np.vander([0.0, *offsets], _DEGREE + 1, increasing=True)
    solver = np.linalg.pinv(powers)
    return solver[1], np.eye(len(powers)) - powers @ solver
