"""Whether a gradient is right along one direction. Every tolerance of these checks is here.

A match needs one tight estimate. An alarm needs much more: it must survive a second set of points,
a search for a kink, and every innocent explanation by rounding.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.user.functions.base import eps_of, widen
from tapecheck.user.numeric.point import Point, along, draw_like, sizes
from tapecheck.user.numeric.slopes import AGAIN, LEFT, RIGHT, Line, Slope, norm, steadiest

KINK = "a kink: the slopes on its two sides differ, so there is no one true gradient"
EDGE = "the edge of the function's domain: it is not finite on both sides"
WIDE = "the estimate is too wide: the function jumps, or is too noisy or steep to difference"
STAIRS = (
    "the function is a fine staircase and the gradient follows only its trend or only its steps; "
    "if that is deliberate, declare it with straight_through"
)
ROUNDING = "the gradient is lost in rounding: its error is no more than this dtype explains"
RANDOM = (
    "the function is random or stateful: the same input gives different values; "
    "give it a fixed seed or keep its state in variables"
)

# A check that would let a larger error through has decided nothing.
_COARSEST = 0.01

# A slope is known to be zero only to this share of the function, which takes float64.
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Match:
    resolution: float
    """The largest error that would have passed, relative to the gradient."""


@dataclass(frozen=True)
class Doubt:
    reason: str


@dataclass(frozen=True)
class Gap:
    change: Array
    observed: float
    true: Slope
    right_when_wide: bool = False


def band(eps: float) -> float:
    """The relative error of a sound gradient.

    Kernels built on `exp` and `log` lose hundreds of roundings, and float64 code often holds
    constants that were rounded to float32.
    """
    return max(16 * eps, float(np.sqrt(eps)) / 4, 1e-6)


def is_half(eps: float) -> bool:
    return eps > 1e-4


def coarsest(eps: float) -> float:
    """A check that would let a larger relative error through has decided nothing."""
    return 0.08 if is_half(eps) else 0.005


def judge(point: Point, leaf: int, change: Array, rng: np.random.Generator) -> Match | Doubt | Gap:
    """Judge the gradient of one leaf along `change`. A gap is narrowed to an entry if it can be."""
    probe = DirectionCheck(point, leaf, change)
    outcome = probe.measure()
    if isinstance(outcome, Gap):
        return _confirmed(probe, outcome, rng)
    if outcome == Doubt(WIDE) and is_kink(probe.line):
        return Doubt(KINK)
    return outcome


def is_kink(line: Line) -> bool:
    left, right = line.best(LEFT), line.best(RIGHT)
    return left is not None and right is not None and left.contradicts(right)


def is_subgradient(point: Point, leaf: int, change: Array) -> bool:
    """Whether the gradient lies between the two slopes of a kink. NaN is a convention too."""
    line, claimed = point.line({leaf: change}), along(point.gradient[leaf], change)
    left, right = line.best(LEFT), line.best(RIGHT)
    if left is None or right is None or np.isnan(claimed):
        return True
    both = np.stack([left.parts, right.parts])
    slack = left.error + right.error + band(point.function.eps) * norm(both)
    return bool(both.min(axis=0).sum() - slack <= claimed <= both.max(axis=0).sum() + slack)


def apart(these: Array, those: Array, eps: float) -> Array:
    """The entries of two gradients that differ by more than the rounding of sound ones."""
    largest = np.abs(these[np.isfinite(these)]).max(initial=0.0)
    return np.asarray(~np.isclose(these, those, band(eps), 16 * eps * largest, equal_nan=True))


class DirectionCheck:
    def __init__(self, point: Point, leaf: int, change: Array) -> None:
        self.point, self.leaf, self.change = point, leaf, change
        self.line = point.line({leaf: change})
        self.observed = along(point.gradient[leaf], change)
        self._eps = point.function.eps
        gradient = np.where(np.isfinite(point.gradient[leaf]), point.gradient[leaf], 0)
        self._own = norm(gradient * change)
        # An entry is computed from numbers the size of its neighbours, and rounded like them.
        self._neighbours = float(np.abs(gradient).max() * np.abs(change).max())
        reach = np.abs(change) / np.maximum(sizes(point.values[leaf]), 1.0)
        self._ambient = point.ambient * float(reach.max())

    def measure(self) -> Match | Doubt | Gap:
        slopes = []
        for slope in self.line.ladder():
            slopes.append(slope)
            if slope.flat and self.observed == 0 and self._is_zero(slope):
                return Match(band(self._eps))
            if slope.error <= self._allowance(slope) and self.fits(self.observed, slope):
                return self._match(slope)
        if slopes and self.observed == 0 and all(slope.flat for slope in slopes):
            return Match(band(self._eps))
        best = steadiest(slopes)
        if best is None:
            return Doubt(EDGE)
        if self.fits(self.observed, best):
            return self._match(best)
        if any(s.contradicts(best) and self.fits(self.observed, s) for s in slopes):
            return Doubt(STAIRS)
        return self._after_rounding(best)

    def fits(self, claimed: float, slope: Slope, noise: float = 0.0) -> bool:
        return abs(claimed - slope.value) <= slope.error + self._allowance(slope) + noise

    def _allowance(self, slope: Slope) -> float:
        size = max(self._own, norm(slope.parts))
        return band(self._eps) * size + 16 * self._eps * self._neighbours

    def _is_zero(self, slope: Slope, noise: float = 0.0) -> bool:
        """Zero but for rounding, as for a bias that a normalisation takes out again."""
        is_small = abs(self.observed) + noise <= 64 * self._eps * self._ambient
        return is_small and abs(slope.value) <= slope.error <= _NEGLIGIBLE * self._ambient

    def _match(self, slope: Slope, noise: float = 0.0) -> Match | Doubt:
        size = max(self._own, self._neighbours, abs(slope.value) - slope.error)
        slack = slope.error + self._allowance(slope) + noise
        if size and slack <= size * max(_COARSEST, coarsest(self._eps)):
            return Match(slack / size)
        if self._is_zero(slope, noise):
            return Match(band(self._eps))
        is_rounding = noise > slope.error or (is_half(self._eps) and slope.error < slack / 2)
        return Doubt(ROUNDING if is_rounding else WIDE)

    def _after_rounding(self, true: Slope) -> Match | Doubt | Gap:
        point, miss = self.point, abs(self.observed - true.value)
        wide = point.wide_gradient
        second = None if wide is None else along(wide[self.leaf], self.change)
        right_when_wide = second is not None and self.fits(second, true)
        if np.isfinite(self.observed):
            scatter = [
                abs(along(gradient[self.leaf], self.change) - self.observed)
                for gradient in point.jittered_gradients
                if gradient is not None
            ]
            noise = 4 * float(np.nan_to_num(scatter, nan=np.inf).max(initial=0.0))
            if (second is None or right_when_wide) and self.fits(self.observed, true, noise):
                return self._match(true, noise)
            # In a saturated tail the error is small beside the function, though not the gradient.
            if right_when_wide and miss <= np.sqrt(self._eps) * self._ambient:
                return Doubt(ROUNDING)
            if miss <= 16 * (self._eps if second is None else eps_of()) * self._ambient:
                return Doubt(ROUNDING)
        if right_when_wide:
            # In its own dtype it may be another function: 1 - 1e-7 is not the same number there.
            narrow = point.narrowed()
            outcome = DirectionCheck(narrow, self.leaf, self.change).measure() if narrow else None
            if not isinstance(outcome, Gap):
                return outcome if isinstance(outcome, Match) else Doubt(ROUNDING)
        return Gap(self.change, self.observed, true, right_when_wide)


def _confirmed(probe: DirectionCheck, gap: Gap, rng: np.random.Generator) -> Doubt | Gap:
    point, leaf = probe.point, probe.leaf
    if not point.is_repeatable():
        return Doubt(RANDOM)
    entry = DirectionCheck(point, leaf, _worst_entry(probe, gap.true.step))
    if is_kink(entry.line):
        return Doubt(KINK)
    if isinstance(at_entry := entry.measure(), Gap):
        probe, gap = entry, at_entry
    else:
        # An error spread thinly over many entries shows in every direction. Many kinks do not.
        shuffled = (_like(probe.change, rng) for _ in range(3))
        if not all(isinstance(DirectionCheck(point, leaf, v).measure(), Gap) for v in shuffled):
            return at_entry if isinstance(at_entry, Doubt) else Doubt(WIDE)
    again = probe.line.slope(gap.true.step, AGAIN)
    if again is None or again.contradicts(gap.true) or probe.fits(probe.observed, again):
        return Doubt(WIDE)
    return gap if _is_differentiable(probe, gap, rng) else Doubt(KINK)


def _is_differentiable(probe: DirectionCheck, gap: Gap, rng: np.random.Generator) -> bool:
    """One direction can miss a kink: the median of [1, 1, 1] has every partial derivative 0."""
    point = probe.point
    everywhere = {i: draw_like(x, rng) * sizes(x) / 4 for i, x in enumerate(point.values)}
    # NaN spreads from a kink to entries that are smooth themselves.
    if not np.isfinite(gap.observed) and is_kink(point.line(everywhere)):
        return False
    more, less = (
        point.line({**everywhere, probe.leaf: everywhere[probe.leaf] + sign * probe.change}).best()
        for sign in (1, -1)
    )
    if more is None or less is None:
        return True
    excess = abs(more.value - less.value - 2 * gap.true.value)
    return excess <= more.error + less.error + 2 * gap.true.error


def _worst_entry(probe: DirectionCheck, step: float) -> Array:
    """The part of the change, one entry or a mirrored pair, that is most to blame. By bisection."""
    change = probe.change
    gradient = probe.point.gradient[probe.leaf]
    numbers = np.arange(change.size).reshape(change.shape)
    if is_symmetric(change):
        numbers = np.minimum(numbers, numbers.swapaxes(-1, -2))

    def only(chosen: Sequence[int] | Array) -> Array:
        return np.where(np.isin(numbers, chosen), change, 0)

    def blame(part: Array) -> float:
        slope = probe.point.line({probe.leaf: part}).slope(step)
        return 0.0 if slope is None else abs(along(gradient, part) - slope.value) - slope.error

    broken = (change != 0) & ~np.isfinite(gradient)
    suspects = numbers[broken][:1] if broken.any() else np.unique(numbers[change != 0])
    while len(suspects) > 1:
        suspects = max(np.array_split(suspects, 2), key=lambda half: blame(only(half)))
    entry = only(suspects)
    if entry.dtype.kind == "c" and entry.real.any() and entry.imag.any():
        entry = np.asarray(max(entry.real + 0j, 1j * entry.imag, key=blame))
    return entry


def _like(change: Array, rng: np.random.Generator) -> Array:
    other = np.asarray(draw_like(change, rng) * np.abs(change))
    return symmetrised(other) if is_symmetric(change) else other


def is_symmetric(array: Array, tolerance: float = 0.0) -> bool:
    """Whether it is a symmetric or Hermitian matrix, or a batch of them."""
    if array.ndim < 2 or array.shape[-1] != array.shape[-2] or array.shape[-1] < 2:
        return False
    wide = widen(array)
    return bool(norm(wide - symmetrised(wide)) <= tolerance * norm(wide))


def symmetrised(array: Array) -> Array:
    mean: Array = (array + array.swapaxes(-1, -2).conj()) / 2
    return mean
