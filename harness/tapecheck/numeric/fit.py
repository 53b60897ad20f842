"""Derivatives from values alone, each with an estimate of its error.

A quartic is fitted to nine values along a line. Whatever it fails to explain, be that rounding,
curvature or a kink, shows in the residual, and so in the error. No step suits every function, so
there is a ladder of them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.numeric.floats import length
from tapecheck.numeric.tolerances import COVERAGE, TIGHT, is_double

# Uneven, so that no period of the function or of its rounding fits them all.
AROUND = (-0.97, -0.68, -0.37, -0.13, 0.11, 0.41, 0.71, 1.0)
AGAIN = tuple(-0.79 * t for t in AROUND)
DEGREE = 4

# The first step is the one that usually suffices.
_STEPS_IN_FLOAT64 = (2.0**-14, 2.0**-3, 2.0**-8, 2.0**-20, 2.0**-26)
_STEPS_OTHERWISE = (2.0**-4, 2.0**-2, 2.0**-6, 2.0**-8, 2.0**-11, 2.0**-14)


@cache
def polynomial_fit(offsets: tuple[float, ...]) -> tuple[Array, Array]:
    """The linear maps from the values at 0 and `offsets` to coefficients, and to residuals."""
    powers = np.vander([0.0, *offsets], min(DEGREE, len(offsets)) + 1, increasing=True)
    solver = np.linalg.pinv(powers)
    return solver, np.eye(len(powers)) - powers @ solver


@dataclass(frozen=True)
class Slope:
    step: float
    parts: Array
    """What each output contributes."""
    error: float
    flat: bool = False
    """No output changed at all."""
    is_wide: bool = True
    """Whether the values were in float64."""

    @property
    def value(self) -> float:
        return float(self.parts.sum())

    def contradicts(self, other: "Slope") -> bool:
        return abs(self.value - other.value) > self.error + other.error


@dataclass(frozen=True)
class Line:
    """A function along a line: `at(t)` gives how its outputs change, NaN outside its domain."""

    at: Callable[[float], Array]
    sizes: Array
    """Of the outputs themselves."""
    eps: float

    def slope(self, step: float, offsets: tuple[float, ...] = AROUND) -> Slope | None:
        changes = np.zeros((len(offsets) + 1, self.sizes.size))
        for row, offset in enumerate(offsets, start=1):
            changes[row] = self.at(step * offset)
            if not np.isfinite(changes[row]).all():
                return None
        solver, residual_maker = polynomial_fit(offsets)
        residuals = residual_maker @ changes
        # Outputs are fitted apart as well as together, since their kinks can cancel in the sum.
        unexplained = max(length(residuals), length(residuals.sum(axis=1)))
        moved = changes.any(axis=0)
        rounding = self.eps / 4 * length(self.sizes[moved] if moved.any() else self.sizes)
        noise = max(unexplained / np.sqrt(len(offsets) - DEGREE), rounding)
        error = COVERAGE * noise * length(solver[1]) / step
        if not np.isfinite(error):
            return None
        return Slope(step, solver[1] @ changes / step, error, not moved.any(), is_double(self.eps))

    def ladder(self) -> Iterator[Slope]:
        """It ends at a slope that no other could improve on."""
        for step in _STEPS_IN_FLOAT64 if is_double(self.eps) else _STEPS_OTHERWISE:
            if step >= 4 * self.eps and (slope := self.slope(step)):
                yield slope
                if slope.error < TIGHT * length(slope.parts):
                    return

    def best(self) -> Slope | None:
        return steadiest(list(self.ladder()))


def steadiest(slopes: Sequence[Slope]) -> Slope | None:
    """The tightest slope that no longer step contradicts.

    A float32 cast that we cannot see makes a staircase, on which short steps find exactly zero.
    """
    steady = [s for s in slopes if not any(o.step > s.step and o.contradicts(s) for o in slopes)]
    return min(steady, key=lambda slope: slope.error, default=None)
