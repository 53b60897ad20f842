"""Whether one op's gradient is the derivative of its own values, where a real step ran it.

One difference in float64 settles nearly every op. An alarm needs much more: the outputs that sit
on a kink are set aside, two fits must agree, and rounding must fail to explain the gap.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import ml_dtypes
import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.user.functions.base import Results, describe, eps_of, widen
from tapecheck.user.numeric.judge import (
    KINK,
    ROUNDING,
    WIDE,
    Doubt,
    band,
    coarsest,
    is_half,
    is_symmetric,
    symmetrised,
)
from tapecheck.user.numeric.point import draw_like, sizes
from tapecheck.user.numeric.slopes import AGAIN, Line, Slope, dot, length
from tapecheck.user.steps.composite import Composite, unmoved
from tapecheck.user.steps.step import Floats, Operation, Slot

# So short that hardly one entry in a hundred million crosses a kink.
_GLANCE = 2.0**-26

# A prime, so that no axis of a large array repeats with the random numbers.
_POOL = 65521

# A fit keeps nine copies of the outputs, so a large op's are summed into this many.
_BUCKETS = 4096


@dataclass(frozen=True)
class Sound:
    error: float
    """The gap that was seen, as a share of the gradient or of the terms that it sums."""
    resolution: float
    """The largest gap that would have passed, on the same scale."""
    terms: float = 0.0
    """The length that the gradient would have if nothing in it cancelled."""


@dataclass(frozen=True)
class Unsound:
    how: Literal["rule", "precision", "random"]
    """It is wrong in any dtype, or only in its own, or not the same from one pass to the next."""
    observed: float
    true: float
    step: float
    floats: Floats
    direction: Array
    cotangents: Results


Ruling: TypeAlias = Sound | Unsound | Doubt


class Directions:
    """Drawing a random number for each entry would cost more than the ops do."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self._pool = draw_like(np.zeros(2 * _POOL), self.rng) / 1.3

    def like(self, array: Array) -> Array:
        if array.dtype.kind == "c":
            return np.asarray(self.like(array.real) + 1j * self.like(array.real))
        start = self.rng.integers(_POOL)
        return np.resize(self._pool[start : start + min(array.size, _POOL)], array.shape)


class OpJudge:
    def __init__(self, op: Operation, cotangents: Results, directions: Directions) -> None:
        self.op, self.cotangents, self.directions = op, cotangents, directions
        self.eps = op.eps
        self.weights = [None if g is None else widen(g) for g in cotangents]
        self._centres: dict[Floats, Sequence[Array | None]] = {}

    def judge(self, slot: Slot, gradient: Array | None) -> Ruling:
        claim = np.zeros_like(widen(slot.array)) if gradient is None else widen(gradient)
        with suppress(Exception):
            if sound := self._glance(slot, claim):
                return sound
        doubt = None
        for floats in ("float64", "float32"):
            try:
                ruling = _Inquiry(self, slot, claim, floats).ruling()
            except Exception as error:
                ruling = Doubt(f"it cannot be run again by itself: {describe(error)}")
            if not isinstance(ruling, Doubt):
                return ruling
            doubt = doubt or ruling
        assert doubt is not None
        return doubt

    def allowance(self, slope: float, terms: float) -> float:
        """Roundings of separate entries are independent; only a bias adds up along the gradient."""
        if is_half(self.eps):
            return self.eps * max(4 * abs(slope), 8 * terms)
        return band(self.eps) * max(abs(slope), terms)

    def direction(self, claim: Array) -> Array:
        """Random, with enough of the gradient itself that a wrong factor cannot hide by chance."""
        direction = self.directions.like(claim)
        if 0 < (size := length(claim)) < np.inf:
            lean = 8.0 if is_half(self.eps) else 2.0
            direction += claim * (np.copysign(lean, dot(claim, direction)) / size)
        return direction

    def outputs(self, moved: Mapping[Slot, Array], floats: Floats) -> list[Array | None]:
        pairs = zip(self.op.run(moved, floats), self.weights, strict=True)
        return [None if weight is None else np.asarray(y) for y, weight in pairs]

    def centre(self, floats: Floats) -> Sequence[Array | None]:
        if floats not in self._centres:
            self._centres[floats] = self.outputs({}, floats)
        return self._centres[floats]

    def _glance(self, slot: Slot, claim: Array) -> Sound | None:
        direction = self.direction(claim)
        observed, reach = dot(claim, direction), length(direction) / np.sqrt(direction.size)
        direction *= _GLANCE
        direction += slot.array
        centre, moved = self.centre("float64"), self.outputs({slot: direction}, "float64")
        true = squares = 0.0
        for weight, before, after in zip(self.weights, centre, moved, strict=True):
            if weight is not None and before is not None and after is not None:
                parts = np.asarray(after - before, weight.dtype)
                parts *= weight.conj() if weight.dtype.kind == "c" else weight
                true += float(parts.real.sum()) / _GLANCE
                squares += (length(parts.real) / _GLANCE) ** 2
        terms = float(np.sqrt(squares))
        allowance = self.allowance(true, terms)
        # A jump or a pole in the step would make the terms, and so the allowance, huge.
        if abs(observed - true) <= allowance < coarsest(self.eps) * abs(observed):
            size = max(abs(true), terms)
            return Sound(abs(observed - true) / size, allowance / size, terms / reach)
        return None


class _Inquiry:
    """The careful look at one input of one op."""

    def __init__(self, judge: OpJudge, slot: Slot, claim: Array, floats: Floats) -> None:
        self._judge, self._op, self._slot, self._floats = judge, judge.op, slot, floats
        self._value = widen(slot.array)
        self._is_finite = np.isfinite(claim)
        self._claim = np.where(self._is_finite, claim, 0)
        unmoved(judge.op, floats)
        self._centre = judge.centre(floats)
        self._eps = eps_of(np.dtype(floats), *(y.dtype for y in self._centre if y is not None))
        self._step = 2.0**-20 if self._eps < 1e-12 else 2.0**-8

    def ruling(self) -> Ruling:
        """Steps of a common length reach the zeros. Steps in proportion reach the tiny entries."""
        rulings, has_kinks = [], False
        for least in (1.0, 0.0):
            lengths = sizes(self._value, least) * self._is_finite
            direction = self._allowed(self._judge.direction(self._claim * lengths) * lengths)
            if not direction.any():
                continue
            cotangents, slopes = self._smooth_part(direction)
            has_kinks |= cotangents is not self._judge.cotangents
            if any(g is not None and g.any() for g in cotangents):
                rulings.append(self._along(direction, cotangents, slopes))
                if isinstance(rulings[-1], Unsound) or (_is_sound(rulings) and not has_kinks):
                    return rulings[-1]
        if has_kinks and (outside := self._outside_the_kinks()):
            return outside
        if rulings:
            return next((r for r in rulings if isinstance(r, Sound)), rulings[0])
        # Every output is on a kink, where any slope between the two sides is right.
        is_blind = isinstance(self._op, Composite) and self._op.is_users and len(self._op.parts) > 1
        return Doubt(KINK) if is_blind and has_kinks else Sound(0.0, band(self._judge.eps))

    def _allowed(self, direction: Array) -> Array:
        """An op such as Cholesky's takes its matrix to be symmetric, and gives such a gradient."""
        close = band(self._judge.eps)
        is_kept = is_symmetric(self._value, close) and is_symmetric(self._claim, close)
        return symmetrised(direction) if is_kept else np.asarray(direction)

    def _changes(self, direction: Array, step: float) -> list[Array | None]:
        """Of each output, for a unit of the step."""
        moved = self._judge.outputs({self._slot: self._moved(direction, step)}, self._floats)
        return [
            None if y is None or x is None else np.where(y == x, 0, widen(y) - widen(x)) / step
            for x, y in zip(self._centre, moved, strict=True)
        ]

    def _moved(self, direction: Array, step: float) -> Array:
        moved = np.asarray(self._value + step * direction)
        return moved.astype(
            np.result_type(self._floats, np.complex64 if moved.dtype.kind == "c" else self._floats)
        )

    def _differ(self, these: Array, those: Array, centre: Array) -> Array:
        rounding = (
            64 * self._eps / self._step * np.abs(np.nan_to_num(widen(centre), posinf=0, neginf=0))
        )
        gap, size = np.abs(these - those), np.abs(these) + np.abs(those)
        return np.asarray(
            ~(gap <= size / 128 + rounding) | ~np.isfinite(size) | ~np.isfinite(centre)
        )

    def _smooth_part(self, direction: Array) -> tuple[Results, list[Array | None]]:
        """The cotangents, less those of outputs with a kink, a jump or an edge; and the slopes."""
        # Of unequal length, or the two sides of a jump would agree.
        ahead, behind = (self._changes(direction, self._step * t) for t in (1.0, -0.61))
        cotangents: Results = []
        slopes: list[Array | None] = []
        is_whole = True
        for g, y, right, left in zip(
            self._judge.cotangents, self._centre, ahead, behind, strict=True
        ):
            if g is None or y is None or right is None or left is None:
                cotangents.append(None)
                slopes.append(None)
                continue
            rough = self._differ(right, left, y)
            is_whole &= not (rough & (g != 0)).any()
            cotangents.append(np.where(rough, np.zeros((), g.dtype), g))
            slopes.append(np.where(rough, 0, (0.61 * right + left) / 1.61))
        return self._judge.cotangents if is_whole else cotangents, slopes

    def _along(
        self, direction: Array, cotangents: Results, slopes: Sequence[Array | None]
    ) -> Ruling:
        judge = self._judge
        is_whole = cotangents is judge.cotangents
        observed = dot(self._claim, direction) if is_whole else self._pulled(direction, cotangents)
        parts = _weighted(cotangents, slopes)
        true, terms = float(parts.sum()), length(parts)
        reach = length(direction) / np.sqrt(direction.size)
        allowance, size = judge.allowance(true, terms), max(abs(true), terms)
        if abs(observed - true) <= allowance and (size or self._eps < 1e-12):
            return Sound(_share(observed - true, size), _share(allowance, size), terms / reach)
        line = self._line(direction, cotangents)
        slope = line.best()
        if slope is None:
            return Doubt(WIDE)
        size = max(abs(slope.value), terms, abs(observed))
        slack = slope.error + judge.allowance(slope.value, terms)
        if abs(observed - slope.value) <= slack:
            ambient = self._ambient(direction, cotangents)
            if slack <= coarsest(judge.eps) * size or slack + size <= judge.eps * ambient:
                scale = max(size, judge.eps * ambient / coarsest(judge.eps))
                return Sound(
                    _share(observed - slope.value, scale), _share(slack, scale), terms / reach
                )
            return Doubt(WIDE)
        again = line.slope(slope.step, AGAIN)
        if again is None or again.contradicts(slope) or abs(observed - again.value) <= again.error:
            return Doubt(WIDE)
        gap = Unsound(
            "rule", observed, slope.value, slope.step, self._floats, direction, cotangents
        )
        ruling = self._after_rounding(gap, slope, terms)
        return replace(ruling, terms=terms / reach) if isinstance(ruling, Sound) else ruling

    def _after_rounding(self, gap: Unsound, slope: Slope, terms: float) -> Ruling:
        judge, direction, cotangents = self._judge, gap.direction, gap.cotangents
        miss, size = abs(gap.observed - gap.true), max(abs(gap.true), terms)
        slack = slope.error + judge.allowance(gap.true, terms)
        if abs(self._pulled(direction, cotangents) - gap.observed) > slack:
            return replace(gap, how="random")
        ambient = self._ambient(direction, cotangents)
        is_right_when_wide = None
        with suppress(Exception):
            if judge.eps > eps_of(np.dtype(self._floats)):
                wide = self._pulled(direction, cotangents, floats=self._floats)
                close = slope.error + band(eps_of(np.dtype("float32"))) * size
                is_right_when_wide = abs(wide - gap.true) <= close + 16 * self._eps * ambient
        if is_right_when_wide is False:
            return gap
        scatter = max(abs(other - gap.observed) for other in self._reroundings(gap))
        noise = 4 * scatter + 4 * judge.eps * ambient + self._smallest * length(direction)
        is_users = isinstance(self._op, Composite) and self._op.is_users
        if miss <= slack + noise:
            if is_users and slack + noise > 2 * coarsest(judge.eps) * max(
                size, judge.eps * ambient
            ):
                return Doubt(ROUNDING)
        elif not is_right_when_wide:
            return gap
        elif miss > coarsest(judge.eps) * size:
            return replace(gap, how="precision")
        # In a saturated tail the error is small beside the values, though not beside the gradient.
        scale = max(size, 4 * judge.eps * ambient / coarsest(judge.eps), self._smallest)
        return Sound(miss / scale, max(miss, slack + noise) / scale)

    def _reroundings(self, gap: Unsound) -> Iterator[float]:
        """The same slope with other roundings: under scaled cotangents, and at inputs nearby."""
        for factor in (0.59, 0.83):
            scaled = [
                g if g is None else (widen(g) * factor).astype(g.dtype) for g in gap.cotangents
            ]
            yield self._pulled(gap.direction, scaled) / factor
        rng, eps = self._judge.directions.rng, self._judge.eps
        floats = [(x, x.array) for x in self._op.inputs if x.dtype is not None]
        with suppress(Exception):
            for _ in range(3):
                near = {
                    slot: (widen(x) * (1 + eps * rng.uniform(-1, 1, x.shape))).astype(x.dtype)
                    for slot, x in floats
                }
                yield self._pulled(gap.direction, gap.cotangents, moved=near)

    def _pulled(
        self,
        direction: Array,
        cotangents: Results,
        moved: Mapping[Slot, Array] | None = None,
        floats: Floats | None = None,
    ) -> float:
        gradient = self._op.pull(cotangents, [self._slot], moved, floats).get(self._slot)
        if gradient is None:
            return 0.0
        return dot(np.nan_to_num(widen(gradient), posinf=0, neginf=0), direction)

    def _outside_the_kinks(self) -> Unsound | None:
        """When all entries move alike, ties stay ties, and each slope has its two sides."""
        direction = np.asarray(sizes(self._value) * self._is_finite, self._value.dtype)
        cotangents, sides = self._judge.cotangents, []
        for sign in (1, -1):
            far, near = (self._changes(direction, sign * self._step * t) for t in (1.0, 0.5))
            for g, y, a, b in zip(cotangents, self._centre, far, near, strict=True):
                if g is None or y is None or a is None or b is None:
                    continue
                if (self._differ(a, b, y) & (g != 0) & ~(np.abs(a) < 8 * self._step)).any():
                    return None  # A jump or an edge has no slope.
            sides.append(_weighted(cotangents, far))
        low, high = float(np.minimum(*sides).sum()), float(np.maximum(*sides).sum())
        observed = dot(self._claim, direction)
        noise = (self._step + self._eps / self._step) * 64 * self._ambient(direction, cotangents)
        slack = coarsest(self._judge.eps) * float(np.abs(sides).max(axis=0).sum()) + noise
        slack += (
            8
            * self._step
            * sum(float(np.abs(g).sum()) for g in self._judge.weights if g is not None)
        )
        if low - slack <= observed <= high + slack:
            return None
        true = low if observed < low else high
        return Unsound("rule", observed, true, self._step, self._floats, direction, cotangents)

    def _line(self, direction: Array, cotangents: Results) -> Line:
        centre = np.sqrt(_folded(_weighted(cotangents, self._finite_centre) ** 2))

        def at(t: float) -> Array | None:
            try:
                changes = _folded(_weighted(cotangents, self._changes(direction, t))) * t
            except Exception:
                return None
            return centre + changes if np.isfinite(changes).all() else None

        return Line(at, centre, self._eps)

    def _ambient(self, direction: Array, cotangents: Results) -> float:
        """The size of the values that this slope is rounded among."""
        reach = length(direction / np.maximum(sizes(self._value), 1)) / np.sqrt(direction.size)
        return float(length(_weighted(cotangents, self._finite_centre)) * reach)

    @cached_property
    def _finite_centre(self) -> list[Array | None]:
        return [y if y is None else np.nan_to_num(y, posinf=0, neginf=0) for y in self._centre]

    @cached_property
    def _smallest(self) -> float:
        """Numbers below it may be flushed to zero. Only float16 keeps its subnormal ones."""
        forms = (
            ml_dtypes.finfo(x.dtype) for x in (self._slot, *self._op.outputs) if x.dtype is not None
        )
        return 4 * max(
            float(f.smallest_subnormal if f.dtype == "float16" else f.tiny) for f in forms
        )


def _is_sound(rulings: Sequence[Ruling]) -> bool:
    return any(isinstance(ruling, Sound) for ruling in rulings)


def _share(part: float, whole: float) -> float:
    return abs(part) / whole if whole else 0.0


def _weighted(cotangents: Results, outputs: Sequence[Array | None]) -> Array:
    """What each output adds to the target. One with no weight adds nothing, even if it is NaN."""
    pairs = ((widen(g), y) for g, y in zip(cotangents, outputs, strict=True) if g is not None)
    return np.concatenate([np.where(g == 0, 0, (g.conj() * y).real).ravel() for g, y in pairs])


def _folded(parts: Array) -> Array:
    if parts.size <= _BUCKETS:
        return parts
    folded: Array = np.pad(parts, (0, -parts.size % _BUCKETS)).reshape(-1, _BUCKETS).sum(axis=0)
    return folded
