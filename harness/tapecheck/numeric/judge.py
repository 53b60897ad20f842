"""The float judge: whether a gradient is the derivative of its function along one direction.

One difference in float64 settles nearly every case. A gap needs much more: the outputs that sit on
a kink are set aside, two fits must agree, and neither rounding nor a hidden kink may explain it.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.numeric import tolerances as tol
from tapecheck.numeric.fit import AGAIN, Slope, steadiest
from tapecheck.numeric.floats import (
    Results,
    draw_like,
    finite,
    is_symmetric,
    jittered,
    largest,
    length,
    sizes,
    slope_of,
    symmetrised,
    widen,
)
from tapecheck.numeric.kinks import smooth_part
from tapecheck.numeric.outcomes import (
    AT_KINK,
    LOST_IN_ROUNDING,
    STAIRCASE,
    TOO_WIDE,
    Doubt,
    Gap,
    Pass,
    Ruling,
)
from tapecheck.numeric.site import Along

# So short that hardly one entry in a hundred million crosses a kink.
_GLANCE = 2.0**-26

_FEW = 100


def judge(along: Along, direction: Array) -> Ruling:
    """It raises what the site raises at its own inputs."""
    site = along.site
    if tol.is_double(site.widest):
        with suppress(Exception):
            steps = (_GLANCE, -_GLANCE) if site.has_corner else (_GLANCE,)
            glances = [_glance(along, direction, step) for step in steps]
            if all(glances) and glances[0]:
                return glances[0]
    site.require_faithful()
    return _Ladder(along, direction).ruling()


def _glance(along: Along, direction: Array, step: float) -> Pass | None:
    """This is most of an audit's time, so it makes few passes over the arrays."""
    site, moved = along.site, np.asarray(direction * step)
    moved += along.value
    true = squares = 0.0
    for weight, before, after in zip(
        site.weights, site.centre, site.outputs({along.key: moved}), strict=True
    ):
        if weight is not None and before is not None and after is not None:
            parts = np.asarray(after - before, weight.dtype)
            parts *= weight
            true += float(parts.real.sum()) / step
            squares += (length(parts.real) / step) ** 2
    observed, terms = along.slope(direction), float(np.sqrt(squares))
    allowed, size = tol.allowance(site.eps, true, terms), max(abs(true), terms)
    # A jump or a pole in the step would make the terms, and so the allowance, huge.
    if abs(observed - true) <= allowed < tol.coarsest(site.eps) * abs(observed):
        return Pass(allowed / size, abs(observed - true) / size, terms / _reach(direction))
    return None


class _Ladder:
    """The careful look. Each rung costs more than the last, and may end it."""

    def __init__(self, along: Along, direction: Array) -> None:
        self._along, self._site, self._direction = along, along.site, direction
        self._eps, self._rng = along.site.eps, np.random.default_rng(0)
        self._cotangents, self._parts = smooth_part(along.site, {along.key: direction})
        self._at_kink = self._cotangents is not along.site.cotangents

    def ruling(self) -> Ruling:
        along, direction = self._along, self._direction
        is_smooth = any(g is not None and g.any() for g in self._cotangents)
        if self._at_kink and not (is_smooth and np.isfinite(along.slope(direction))):
            return AT_KINK
        claim = along.under(self._cotangents)
        self._observed = slope_of(claim, direction)
        self._terms = max(length(self._parts), length(finite(claim) * direction))
        # An entry is computed from numbers the size of its neighbours, and rounded like them.
        is_entry = np.count_nonzero(direction) <= 2 < direction.size
        self._neighbours = largest(claim) * largest(direction) if is_entry else 0.0
        rough = Slope(0.0, self._parts, 0.0)
        if self._fits(self._observed, rough) and tol.is_double(self._site.values_eps):
            return self._passed(rough)
        found = self._fitted()
        if not isinstance(found, Gap):
            return found
        found = self._after_rounding(found) if np.isfinite(self._observed) else found
        return AT_KINK if isinstance(found, Gap) and self._has_hidden_kink(found) else found

    def _allowance(self, true: Slope) -> float:
        own = tol.allowance(self._eps, true.value, self._terms)
        return true.error + own + tol.SUM * self._eps * self._neighbours

    def _fits(self, claimed: float, true: Slope) -> bool:
        return abs(claimed - true.value) <= self._allowance(true)

    def _size(self, true: Slope) -> float:
        return max(abs(true.value) - true.error, self._terms - true.error, self._neighbours, 0.0)

    @cached_property
    def _ambient(self) -> float:
        return self._along.ambient(self._direction, self._cotangents)

    def _pass(self, true: Slope, slack: float, scale: float) -> Pass:
        miss, terms = abs(self._observed - true.value), self._terms / _reach(self._direction)
        if not scale:
            return Pass(tol.band(self._eps), at_kink=self._at_kink)
        return Pass(slack / scale, miss / scale, terms, self._at_kink)

    def _passed(self, true: Slope) -> Pass | Doubt:
        """It fits. That decides something only if a fault would not have."""
        slack, coarsest = self._allowance(true), tol.coarsest(self._eps)
        size = max(self._size(true), abs(self._observed))
        if slack <= coarsest * size:
            return self._pass(true, slack, size)
        if slack + size <= self._eps * self._ambient:  # Too small to change the values.
            return self._pass(true, slack, self._eps * self._ambient / coarsest)
        return LOST_IN_ROUNDING if true.error < slack / 2 else TOO_WIDE

    def _fitted(self) -> Ruling:
        observed, slopes = self._observed, []
        line = self._site.line({self._along.key: self._direction}, self._cotangents)
        for slope in line.ladder():
            slopes.append(slope)
            if 2 * slope.error <= self._allowance(slope) and self._fits(observed, slope):
                return self._passed(slope)
        if (best := steadiest(slopes)) is None:
            return AT_KINK
        if observed == 0 and all(slope.flat for slope in slopes):
            return self._pass(best, 0.0, 0.0)
        if self._fits(observed, best):
            return self._passed(best)
        if any(slope.contradicts(best) and self._fits(observed, slope) for slope in slopes):
            return STAIRCASE
        again = line.slope(best.step, AGAIN)
        if again is None or again.contradicts(best) or abs(observed - again.value) <= again.error:
            return TOO_WIDE
        return Gap("rule", observed, best, self._direction, self._cotangents)

    def _after_rounding(self, gap: Gap) -> Ruling:
        site, true, eps = self._site, gap.true, self._eps
        slack, size = self._allowance(true), max(abs(true.value), length(self._parts))
        if abs(self._slope(gap.cotangents) - gap.observed) > slack:
            return replace(gap, how="random")
        is_right_when_wide = None
        if eps > site.widest:
            with suppress(Exception):
                wide = slope_of(self._along.again(gap.cotangents, wide=True), gap.direction)
                rounding = tol.SUM * site.values_eps * self._ambient
                is_right_when_wide = abs(wide - true.value) <= slack + rounding
        if is_right_when_wide is False:
            return gap
        slack += tol.SCATTER * max(abs(other - gap.observed) for other in self._reroundings())
        slack += tol.SCATTER * site.smallest * length(gap.direction)
        # In a saturated tail the error is small beside the values, though not beside the gradient.
        tail = (tol.SUM if site.is_users else tol.SCATTER) * eps * self._ambient
        is_slight = is_right_when_wide and gap.miss <= tol.coarsest(eps) * size
        if not (gap.miss <= slack + tail or is_slight):
            return self._imprecise(gap) if is_right_when_wide else gap
        if not site.is_users:
            scale = max(size, tail / tol.coarsest(eps), site.smallest)
            return self._pass(true, max(gap.miss, slack + tail), scale)
        if max(gap.miss, slack) <= 2 * tol.coarsest(eps) * size:
            return self._pass(true, max(gap.miss, slack), size)
        # Zero but for rounding, as for a bias that a normalisation takes out again.
        is_zero = abs(true.value) <= true.error <= tol.NEGLIGIBLE * self._ambient
        if is_zero and gap.miss <= tol.RESIDUE * eps * self._ambient:
            return self._pass(true, 0.0, 0.0)
        return LOST_IN_ROUNDING

    def _imprecise(self, gap: Gap) -> Ruling:
        """The rule is right, and its own dtype spoils it. A chain of ops has more excuses."""
        site, along = self._site, self._along
        if site.is_users:
            is_small = gap.miss <= tol.half_the_digits(self._eps) * self._ambient
            # In its own dtype it may be another function: 1 - 1e-7 is not the same number there.
            narrow = None if is_small else site.narrowed()
            ruling = judge(replace(along, site=narrow), gap.direction) if narrow else None
            if not isinstance(ruling, Gap):
                return ruling if isinstance(ruling, Pass) else LOST_IN_ROUNDING
        return replace(gap, how="precision")

    def _slope(self, cotangents: Results) -> float:
        return slope_of(self._along.again(cotangents), self._direction)

    def _reroundings(self) -> Iterator[float]:
        """The same slope with other roundings: under scaled cotangents, and at inputs nearby."""
        site, cotangents = self._site, self._cotangents
        for factor in (0.59, 0.83):
            scaled = [
                g if g is None else np.asarray(widen(g) * factor, g.dtype) for g in cotangents
            ]
            yield self._slope(scaled) / factor
        # Each op of a chain rounds its inputs anew.
        by = self._eps * (tol.SCATTER if site.is_users else 1)
        with suppress(Exception):
            for _ in range(3):
                near = {key: jittered(x, by, self._rng) for key, x in site.inputs.items()}
                yield slope_of(self._along.again(cotangents, near), self._direction)

    def _has_hidden_kink(self, gap: Gap) -> bool:
        """One line can miss a kink. Other lines only look for that, and judge no gradient."""
        site, key, direction = self._site, self._along.key, gap.direction

        def everywhere(scale: float) -> dict[object, Array]:
            return {k: draw_like(x, self._rng) * sizes(x) * scale for k, x in site.inputs.items()}

        if not np.isfinite(gap.observed):
            # NaN spreads from a kink to entries that are smooth themselves.
            return smooth_part(site, everywhere(0.25))[0] is not site.cotangents
        # The median of [1, 1, 1] is straight along every line, but its slopes do not add up. Among
        # few entries they may by chance.
        is_small = direction.size < _FEW and not site.is_costly
        for others in map(everywhere, (0.25, 4, 4, 4, 4, 4) if is_small else (2,)):
            more, less = (
                site.line(others | {key: others[key] + sign * direction}, gap.cotangents).best()
                for sign in (1, -1)
            )
            if more and less:
                excess = abs(more.value - less.value - 2 * gap.true.value)
                if excess > max(more.error + less.error + 2 * gap.true.error, gap.miss / 8):
                    return True
        if np.count_nonzero(direction) <= 2:
            return False
        # Many kinks can cancel along one line by chance. An entry that is wrong alone is not that.
        for _ in range(3):
            like = np.asarray(draw_like(direction, self._rng) * np.abs(direction))
            like = symmetrised(like) if is_symmetric(direction) else like
            slope = site.line({key: like}, gap.cotangents).slope(gap.true.step)
            if slope and slope.error > gap.miss / 2:
                return at_one_entry(self._along, gap) is None
        return False


def at_one_entry(along: Along, gap: Gap) -> Gap | None:
    """The same gap at the entry that is most to blame, if that is wrong by itself."""
    claim = along.under(gap.cotangents)

    def blame(part: Array) -> float:
        slope = along.site.line({along.key: part}, gap.cotangents).slope(gap.true.step)
        return 0.0 if slope is None else abs(slope_of(claim, part) - slope.value) - slope.error

    ruling = judge(along, worst_entry(gap.direction, blame))
    return ruling if isinstance(ruling, Gap) else None


def worst_entry(direction: Array, blame: Callable[[Array], float], least: float = -np.inf) -> Array:
    """By bisection: one entry of the direction, or a mirrored pair. It gives up below `least`."""
    numbers = np.arange(direction.size).reshape(direction.shape)
    if is_symmetric(direction):
        numbers = np.minimum(numbers, numbers.swapaxes(-1, -2))

    def only(some: Array) -> Array:
        return np.where((some[0] <= numbers) & (numbers <= some[-1]), direction, 0)

    suspects = np.flatnonzero(np.bincount(numbers[direction != 0]))
    while len(suspects) > 1:
        halves = ((blame(only(half)), half) for half in np.array_split(suspects, 2))
        worst, suspects = max(halves, key=lambda pair: pair[0])
        if worst < least:
            return np.zeros_like(direction)
    entry = only(suspects)
    if entry.dtype.kind == "c" and entry.real.any() and entry.imag.any():
        entry = np.asarray(max(entry.real + 0j, 1j * entry.imag, key=blame))
    return entry


def _reach(direction: Array) -> float:
    """How far it moves a typical entry."""
    return float(length(direction) / np.sqrt(direction.size))
