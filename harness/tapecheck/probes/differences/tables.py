"""Tables of derivatives from an op's values, and whether the op is smooth enough to have them.

As the referee's, a table has a row for each output and a column for each source coordinate. At
order 2 it is the derivative of the first table along the direction `v`.
"""

import random
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.numeric.fit import AROUND
from tapecheck.probes.differences.lines import THREE, Estimate, Lines, tightest

# Steps for each order, as shares of a coordinate's size. The first usually suffices. None is so
# short that a cast to float32 inside the op could look flat.
_STEPS_IN_FLOAT64 = {1: (2.0**-13, 2.0**-6, 2.0**-20), 2: (2.0**-9, 2.0**-5, 2.0**-14)}
_STEPS_IN_FLOAT32 = {1: (2.0**-5, 2.0**-3, 2.0**-8, 2.0**-11), 2: (2.0**-3, 2.0**-5, 2.0**-7)}
_GLANCE_STEPS = {1: 2.0**-17, 2: 2.0**-12}
# What a glance may lose to curvature, as a share of its row.
_GLANCE_ERROR = 2.0**-20
_LONG_STEP = 2.0**-6
_OBLIQUE_DIRECTIONS = 2
# A kernel rounds more than once.
_ROUNDINGS = 8


@dataclass(frozen=True)
class Table:
    axes: Estimate
    oblique: Estimate
    """Along directions that move every coordinate. No axis shows the kink of a median of equals."""
    directions: Array

    def is_smooth(self, allowed: float | Array) -> bool:
        """Whether each error is rounding or its axis's `allowed`, and the axes predict the rest."""
        axes, oblique, sizes = self.axes, self.oblique, np.abs(self.directions.T)
        misfit = np.abs(oblique.values - axes.values @ self.directions.T)
        return bool(
            np.all(axes.errors <= allowed + _ROUNDINGS * axes.rounding)
            and np.all(oblique.errors <= np.min(allowed) + _ROUNDINGS * oblique.rounding)
            and np.all(misfit <= oblique.errors + axes.errors @ sizes)
        )


@dataclass(frozen=True)
class Tables:
    lines: Lines
    free: Array
    """The sources' coordinates, among those of all operands."""
    v: Array
    sizes: Array
    """How far each of those may go before the op can be expected to change its ways."""

    @classmethod
    def around(cls, lines: Lines, free: Array, v: Array) -> Self:
        """A zero has no size of its own, and takes that of the smallest other input."""
        sizes = np.abs(lines.point)
        return cls(
            lines, free, v, np.where(sizes, sizes, np.min(sizes[sizes > 0], initial=1))[free]
        )

    def moved(self, offset: Array) -> Self:
        return replace(self, lines=replace(self.lines, point=self.lines.point + offset))

    @cached_property
    def _directions(self) -> Array:
        """Each has 1 as its largest entry, and they are the same on every run."""
        rng = random.Random(0)
        shares = [
            [rng.uniform(0.4, 1) * (rng.choice((-1, 1)) if k else 1) for _ in self.free]
            for k in range(_OBLIQUE_DIRECTIONS)
        ]
        directions = np.array(shares) * self.sizes
        return np.asarray(directions / np.abs(directions).max(1, keepdims=True))

    def _along(
        self,
        order: int,
        directions: Array,
        lengths: Array,
        share: float,
        offsets: tuple[float, ...],
    ) -> Estimate:
        def derivative(steps: Array) -> Estimate:
            whole = np.zeros((len(steps), len(self.lines.point)))
            whole[:, self.free] = steps
            return self.lines.derivative(order, whole, offsets)

        steps = directions * (share * lengths[:, None])
        if order == 1:
            return derivative(steps) / (share * lengths)
        # The curvatures along a + b and a - b differ by four times the mixed derivative.
        aside = share * self.sizes.min() / 2
        mixed = derivative(steps + aside * self.v) - derivative(steps - aside * self.v)
        return mixed / np.asarray(4 * share * lengths * aside)

    def _axes(self, order: int, share: float, offsets: tuple[float, ...] = AROUND) -> Estimate:
        return self._along(order, np.eye(len(self.free)), self.sizes, share, offsets)

    def _oblique(self, order: int, share: float) -> Estimate:
        lengths = np.full(_OBLIQUE_DIRECTIONS, self.sizes.max())
        return self._along(order, self._directions, lengths, share, AROUND)

    @property
    def _is_double(self) -> bool:
        return self.lines.eps < 1e-12

    def _steps(self, order: int) -> tuple[float, ...]:
        return (_STEPS_IN_FLOAT64 if self._is_double else _STEPS_IN_FLOAT32)[order]

    def glance(self, order: int) -> Table:
        """From one step, and in float64 from few values. It may confirm, but never dispute."""
        share = self._steps(order)[0]
        if not self._is_double:
            return Table(self._axes(order, share), self._oblique(order, share), self._directions)
        axes = self._axes(order, _GLANCE_STEPS[order], THREE)
        lost = _GLANCE_ERROR * np.abs(axes.values).max(1, keepdims=True)
        axes = replace(axes, errors=axes.errors + lost)
        return Table(axes, self._oblique(order, share), self._directions)

    def thorough(self, order: int) -> Table:
        axes = tightest([self._axes(order, share) for share in self._steps(order)])
        oblique = tightest([self._oblique(order, share) for share in self._steps(order)])
        # A small input that is added to a large one is lost, and the op then looks flat in it.
        reach = np.full(len(self.free), np.max(np.abs(self.lines.point), initial=1))
        if (is_flat := axes.values == 0).any() and np.any(self.sizes < reach / 16):
            far = self._along(order, np.eye(len(self.free)), reach, _LONG_STEP, AROUND)
            gap = np.where(is_flat, np.abs(far.values) - far.errors, 0)
            axes = replace(axes, errors=np.where(gap > axes.errors, gap, axes.errors))
        return Table(axes, oblique, self._directions)
