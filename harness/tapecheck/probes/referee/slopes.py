"""Derivatives as limits of difference quotients, taken in ball arithmetic.

A table has a row for each output coordinate and a column for each direction. At order 2 it holds
the derivative of the order 1 table along one fixed direction, `v`.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from flint import arb, ctx

from tapecheck.core.arrays import Array
from tapecheck.ops.balls import NAN, Balls, each
from tapecheck.probes.referee.function import RealFunction

# The step is 2^-132 for inputs near 1, so that even a second difference of the coarse step, 2^32
# times as long, is right to far more than float64's 53 bits.
_STEP_BITS, _COARSE_BITS, _SPARE_BITS = 132, 32, 160
_TRIES = 4
# Quotients are compared as float64: this is equality but for their rounding.
_SAME = 2.0**-44

# Makes an offset longer than a float. Every float near 1e20 is even, and so would leave a function
# of period 2 where it was.
_NEARLY_ONE = arb((2**128 * 30 // 31, -128))

_balls, _radii = each(arb), each(arb.rad)


@dataclass(frozen=True)
class Quotients:
    """NaN where a step leaves the domain."""

    values: Array
    radii: Array


class Stencil:
    """The function's values around one point, at one precision."""

    def __init__(
        self, function: RealFunction, v: Array, extra_bits: int = 0, offset: Array | None = None
    ) -> None:
        """The point is the function's, plus about `offset`, without rounding."""
        self._function, self._v = function, v
        point = function.point
        span = math.ceil(np.max(np.abs(np.log2(np.abs(point[point != 0]))), initial=0))
        self._step_bits = _STEP_BITS + 2 * span
        self.bits = 2 * self._step_bits + span + _SPARE_BITS + extra_bits
        self._known: dict[Hashable, Balls] = {}
        with ctx.workprec(self.bits):
            self._centre = _balls(point.astype(object))
            if offset is not None:
                self._centre += offset.astype(object) * _NEARLY_ONE
            self._middle = function(self._centre, self._centre)
        self.value = self._middle.astype(np.float64)
        self.constant = np.isinf(self.value) & ~each(arb.is_finite)(self._middle).astype(bool)
        """Outputs that are infinite by definition, such as the maximum of an empty segment."""
        self._middle[self.constant], self.value[self.constant] = arb(0), 0.0

    @property
    def is_exactly_zero(self) -> bool:
        return all(ball.contains(0) for ball in self._middle)

    def _at(self, sign: int, bits: int, *directions: Array) -> Balls:
        """The value one step along each of the directions."""
        key = (sign, bits, *(direction.tobytes() for direction in directions))
        if key not in self._known:
            point, step = self._centre.copy(), arb((sign, -bits))
            for direction in directions:
                (moving,) = direction.nonzero()
                point[self._function.free[moving]] += direction[moving].astype(object) * step
            values = self._function(point, self._centre)
            for i in np.flatnonzero(self.constant):
                values[i] = arb(0) if math.isinf(values[i]) else NAN
            self._known[key] = values
        return self._known[key]

    def quotients(
        self, order: int, directions: Array, sign: int = 1, *, coarse: bool = False
    ) -> Quotients:
        """One-sided, along each row of `directions` or against it."""
        bits = self._step_bits - coarse * _COARSE_BITS
        table = np.empty((len(self._middle), len(directions)), object)
        with ctx.workprec(self.bits):
            for column, direction in enumerate(directions):
                difference = self._at(sign, bits, direction) - self._middle
                if order == 2:
                    beside = self._at(sign, bits, direction, self._v)
                    difference = beside - self._at(sign, bits, self._v) - difference
                table[:, column] = difference
            table *= arb((sign**order, bits * order))
        return Quotients(table.astype(np.float64), _radii(table).astype(np.float64))


@dataclass(frozen=True)
class OneSide:
    """One-sided limits. They are NaN where there is none, or where the side is `outside`."""

    limits: Array
    outside: Array


@dataclass(frozen=True)
class Slopes:
    """`table` has a column for each source coordinate. At a kink, some entries mean nothing."""

    table: Array
    bent: Array
    """The entries whose two sides differ."""
    kinked_rows: Array

    @property
    def kinked(self) -> bool:
        return bool(self.kinked_rows.any())


def _same(a: Array, b: Array, scale: Array, floor: Array | float) -> Array:
    same: Array = np.abs(a - b) <= _SAME * scale + floor
    return same


class Differences:
    """The derivatives of a function at its point. `tiny` is the least number that matters."""

    def __init__(self, function: RealFunction, v: Array, tiny: float) -> None:
        self._function, self._v = function, v
        self._noise = tiny / 256
        self._axes = np.eye(len(v))
        self.stencil = Stencil(function, v)
        self._extra_bits = 0
        self._slopes: dict[int, Slopes | None] = {}

    @cached_property
    def _directions(self) -> Array:
        return np.vstack([self._axes, self._v])

    def glance(self, order: int) -> Quotients | None:
        """One step along each axis, if that predicts the steps along and against `v`.

        A kink or a jump would spoil the prediction. This is enough to confirm a derivative, for a
        quarter of the work, and never used to dispute one.
        """
        ahead = self.stencil.quotients(order, self._directions)
        behind = self.stencil.quotients(order, self._v[None], -1)
        table = ahead.values[:, :-1]
        predicted, scale = table @ self._v, np.abs(table) @ self._v
        floor = ahead.radii @ np.append(self._v, 1) + behind.radii[:, 0]
        sides = (ahead.values[:, -1], behind.values[:, 0])
        if all(_same(side, predicted, scale, floor).all() for side in sides):
            return Quotients(table, ahead.radii[:, :-1])
        return None

    def side(self, order: int, directions: Array, sign: int) -> OneSide:
        for attempt in range(_TRIES):
            if attempt:
                self._raise_precision()
            fine = self.stencil.quotients(order, directions, sign)
            outside = np.isnan(fine.values)
            settled = fine.radii <= 2.0**-80 * np.abs(fine.values) + self._noise
            if np.all(settled | outside):
                break
        coarse = self.stencil.quotients(order, directions, sign, coarse=True).values
        size = np.abs(fine.values)
        vanishes = (size <= np.abs(coarse) / 256) | (size <= fine.radii)
        converges = _same(fine.values, coarse, size, self._noise) & np.isfinite(size)
        limits = np.where(vanishes, 0.0, np.where(converges, fine.values, np.nan))
        return OneSide(np.where(settled & np.isfinite(size), limits, np.nan), outside)

    def _raise_precision(self) -> None:
        """A true zero is known only once its radius is below the noise. After that, double."""
        self._extra_bits += self.stencil.bits if self._extra_bits else -int(math.log2(self._noise))
        self.stencil = Stencil(self._function, self._v, self._extra_bits)

    def slopes(self, order: int) -> Slopes | None:
        """From both sides, or the one that is inside the domain. None if a limit is missing."""
        if order not in self._slopes:
            self._slopes[order] = self._both_sides(order)
        return self._slopes[order]

    def _both_sides(self, order: int) -> Slopes | None:
        right, left = (self.side(order, self._directions, sign) for sign in (1, -1))
        ahead = np.where(right.outside, left.limits, right.limits)
        behind = np.where(left.outside, right.limits, left.limits)
        missing = np.isnan(ahead) | np.isnan(behind)
        # In a corner of the domain `v` can point outside both ways, though each axis has a side.
        cornered = right.outside[:, -1] & left.outside[:, -1]
        if missing[:, :-1].any() or (missing[:, -1] & ~cornered).any():
            return None
        table = ahead[:, :-1]
        agree = _same(ahead, behind, np.abs(ahead), 4 * self._noise)[:, :-1]
        linear = cornered.copy()
        scale, floor = np.abs(table) @ self._v, 4 * self._noise * (1 + self._v.sum())
        linear |= np.all(
            [_same(side[:, -1], table @ self._v, scale, floor) for side in (ahead, behind)], 0
        )
        return Slopes(table, ~agree, ~(agree.all(1) & linear))

    def nearby(self, order: int, offset: Array, v: Array) -> tuple[Array, Array]:
        """The value and the table at another point, from one side."""
        stencil = Stencil(self._function, v, self._extra_bits, offset)
        return stencil.value, stencil.quotients(order, self._axes).values
