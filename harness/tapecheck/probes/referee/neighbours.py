"""The function at points that rounding cannot tell from the probe's own."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.probes.referee.function import RealFunction
from tapecheck.probes.referee.slopes import Differences
from tapecheck.probes.values import signed_shares

_DRAWS = 3
# A kernel that compares two sums or norms has rounded each of them a few times.
_ROUNDINGS_BEFORE_A_CHOICE = 4
_OPPOSITE_PAIRS = 4
# Far below any rounding, and far above the step of a difference quotient.
_HAIR = 2.0**-72


@dataclass(frozen=True)
class Neighbour:
    """NaN where the move left the domain."""

    value: Array
    table: Array


@dataclass(frozen=True)
class Neighbours:
    """The moves are random, and the same on every run."""

    function: RealFunction
    differences: Differences
    v: Array
    eps: float

    def by_entry(self, order: int) -> list[Neighbour]:
        """Each input moves by one rounding."""
        return list(self._moved(order, np.abs(self.function.point), _DRAWS))

    def by_norm(self, order: int) -> list[Neighbour]:
        """Each moves by one rounding of its operand's largest, as a backward-stable kernel may."""
        sizes = np.abs(self.function.point)
        for place in self.function.operands.slices:
            sizes[place] = np.max(sizes[place], initial=0)
        return list(self._moved(order, sizes, _DRAWS))

    def across_kinks(self, order: int) -> list[Neighbour]:
        """Moves in opposite pairs, so that one crosses any kink that is a few roundings away."""
        sizes = _ROUNDINGS_BEFORE_A_CHOICE * np.abs(self.function.point)
        return [n for sign in (1, -1) for n in self._moved(order, sign * sizes, _OPPOSITE_PAIRS)]

    def on_every_side(self, order: int) -> list[Neighbour]:
        """The sources move, zeros too, by so little that only a kink at the point itself shows."""
        point = np.abs(self.function.point)
        sizes = np.zeros_like(point)
        sizes[self.function.free] = _HAIR * np.min(point[point > 0], initial=1) / self.eps
        return [n for sign in (1, -1) for n in self._moved(order, sign * sizes, _OPPOSITE_PAIRS)]

    def _moved(self, order: int, sizes: Array, draws: int) -> Iterator[Neighbour]:
        rng = random.Random(0)
        for _ in range(draws):
            offset = sizes * (self.eps * signed_shares(rng, sizes.shape))
            v = self.v * (1 + self.eps * signed_shares(rng, self.v.shape))
            yield Neighbour(*self.differences.nearby(order, offset, v))


def spread(values: list[Array], centre: Array) -> Array:
    """For each entry, the furthest that it gets from the centre. NaNs are passed over."""
    return np.asarray(np.fmax.reduce(np.abs(np.array(values) - centre), initial=0))
