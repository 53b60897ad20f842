"""Derivatives along lines, from rounded values, each with a bound on its error.

A polynomial is fitted to more values than it has coefficients. Whatever it cannot explain, be that
rounding, curvature, a kink or a jump, is left in the residual, and so widens the error.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.numeric.fit import DEGREE, polynomial_fit
from tapecheck.numeric.tolerances import COVERAGE

# A parabola passes through any three values, so these say nothing of their own error.
THREE = (-1.0, 1.0)


@dataclass(frozen=True)
class Estimate:
    """A row for each output and a column for each direction. NaN where a line left the domain."""

    values: Array
    errors: Array
    rounding: Array
    """The errors that the outputs' rounding alone would give."""

    def __sub__(self, other: Self) -> Self:
        errors, rounding = self.errors + other.errors, self.rounding + other.rounding
        return type(self)(self.values - other.values, errors, rounding)

    def __truediv__(self, lengths: Array) -> Self:
        return type(self)(self.values / lengths, self.errors / lengths, self.rounding / lengths)


def tightest(estimates: Sequence[Estimate]) -> Estimate:
    """For each entry the estimate of least error, which is widened to meet every other one."""
    values, errors = np.array([e.values for e in estimates]), [e.errors for e in estimates]
    best = np.argmin(np.nan_to_num(errors, nan=np.inf), 0)[None]
    value, error, rounding = (
        np.take_along_axis(np.array(x), best, 0)[0]
        for x in (values, errors, [e.rounding for e in estimates])
    )
    gap = np.fmax.reduce(np.abs(values - value) - errors)
    return Estimate(value, np.maximum(error, gap), rounding)


@dataclass(frozen=True)
class Lines:
    """A function around a point. It maps a row for each point to a row of outputs for each."""

    function: Callable[[Array], Array]
    point: Array
    eps: float

    def derivative(self, order: int, steps: Array, offsets: tuple[float, ...]) -> Estimate:
        """Of `t -> function(point + t * step)` at 0, for each row of `steps`."""
        moves = steps[:, None, :] * np.array(offsets)[:, None]
        points = self.point + moves.reshape(-1, len(self.point))
        centre, *rest = self.function(np.vstack([self.point, points]))
        changes = np.reshape(rest, (len(steps), len(offsets), len(centre))) - centre
        solver, residual_maker = polynomial_fit(offsets)
        weights = solver[order] * math.factorial(order)
        spare = max(1, len(offsets) - DEGREE)
        unexplained = np.linalg.norm(residual_maker[:, 1:] @ changes, axis=1) / math.sqrt(spare)
        # The points were rounded too, which moves each by this share of its step.
        blur = self.eps * np.max(np.abs(self.point) * (steps != 0), 1) / np.max(np.abs(steps), 1)
        rounding = (self.eps * np.abs(centre) + blur[:, None] * np.abs(changes).max(1)) / 4
        spread = COVERAGE * np.linalg.norm(weights)
        errors = spread * np.maximum(unexplained, rounding)
        return Estimate((weights[1:] @ changes).T, errors.T, spread * rounding.T)
