"""The rule that turns true and observed derivatives into a ruling. No op has its own tolerance."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tapecheck.core.arrays import Array, largest, numpy_dtype
from tapecheck.probes.data import Probe
from tapecheck.probes.inputs import arrays_of
from tapecheck.probes.methods import DiffMethod
from tapecheck.probes.referee.disputes import DISPUTED, disputed_outputs, disputed_slopes
from tapecheck.probes.referee.function import Layout, RealFunction
from tapecheck.probes.referee.kinks import kinked_slopes, outside_slopes
from tapecheck.probes.referee.large import judge_large
from tapecheck.probes.referee.neighbours import Neighbour, Neighbours, spread
from tapecheck.probes.referee.result import (
    ILL_CONDITIONED,
    NO_DERIVATIVE,
    NOT_FINITE,
    OVERFLOWS,
    VALUE_IS_OFF,
    Agrees,
    Convention,
    Differs,
    Inconclusive,
    RefereeResult,
    Symptom,
)
from tapecheck.probes.referee.slopes import Differences, Slopes
from tapecheck.probes.referee.view import Found, View
from tapecheck.probes.traits import input_class
from tapecheck.probes.values import coarsest_limits, is_matrix

# Roundings that a sound kernel may add up. 4 or 64 would change no verdict on a known defect.
_ROUNDINGS = 16
# How much a rule that reads the op's output may magnify its error. That of `ndtri` exponentiates
# the square, which at 1e-20 magnifies 85 times for each order.
_MAGNIFIED = 256
# From here on, 1/x changes by at most half of itself a unit, and exp(-x) by all of itself.
_FAR_OUT = 2
_NO_VALUE = Inconclusive("an empty output cannot show that these numbers are in the op's domain")
_NEAR_KINK = Inconclusive("a few roundings of the input, as across a kink, explain the error")


class Referee:
    """Judges the derivatives of one probe, given outputs that `judge_value` has let pass."""

    def __init__(self, probe: Probe, outputs: Sequence[Array]) -> None:
        self._probe, self._outputs = probe, outputs
        self._arrays = arrays_of(probe)
        self._eps, self._tiny, self._max = coarsest_limits(probe.dtype, outputs)
        self._function = RealFunction(probe, self._arrays.operands, Layout.of(outputs))
        self._v = self._function.sources.pack(self._arrays.directions)
        self._has_matrix = any(map(is_matrix, probe.row.operands))

    @cached_property
    def _differences(self) -> Differences:
        return Differences(self._function, self._v, self._tiny)

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self._function, self._differences, self._v, self._eps)

    def _view(self, way: DiffMethod) -> View:
        return View(way, self._function, self._arrays, self._outputs)

    def truth(self, way: DiffMethod) -> list[Array] | Inconclusive | None:
        """What this way of differentiating should give. None for a large probe."""
        with np.errstate(all="ignore"):
            if unusable := self._unusable():
                return unusable
            if self._probe.is_large:
                return None
            for order in range(1, way.order + 1):
                slopes = self._differences.slopes(order)
                if slopes is None or slopes.kinked:
                    return NO_DERIVATIVE
            assert slopes is not None
            return self._view(way).parts(slopes.table)

    def judge(self, way: DiffMethod, found: Found) -> RefereeResult:
        """None counts as zeros. Judge order 2 only after order 1 has proved smooth."""
        view = self._view(way)
        with np.errstate(all="ignore"):
            if obstacle := self._unusable() or view.misfit(found):
                return obstacle
            ruling = self._judge(view, found)
            if isinstance(ruling, Agrees | Inconclusive | Convention) and ruling != _NEAR_KINK:
                return ruling
            if disputed_outputs(self._probe).any():
                return self._beside_dispute(view, found) or DISPUTED
        return ruling

    def excuse_for_raising(self, way: DiffMethod) -> Inconclusive | None:
        """At an unusual input, whatever would excuse a NaN: some kernels raise in place of one."""
        if not input_class(self._probe):
            return None
        nans = [
            np.full(shape, np.nan, numpy_dtype(dtype)) for shape, dtype in self._view(way).forms
        ]
        match self.judge(way, nans):
            case Inconclusive(reason) | Convention(reason):
                return Inconclusive(reason)
            case _:
                return None

    def _unusable(self) -> Inconclusive | None:
        if self._probe.is_large:
            return None
        stencil = self._differences.stencil
        observed = self._function.outputs.pack(self._outputs)[~stencil.constant]
        if not (np.isfinite(stencil.value).all() and np.isfinite(observed).all()):
            return NOT_FINITE
        return None

    def _judge(self, view: View, found: Found) -> RefereeResult:
        way, parts = view.way, view.filled(found)
        if self._probe.is_large:
            return judge_large(self._probe, parts)

        observed = view.join(parts)
        if glance := self._differences.glance(way.order):
            error = np.abs(observed - view.apply(glance.values)) + view.terms(glance.radii)
            terms = view.terms(glance.values)
            if np.all(error <= self._rounding(terms)) and largest(terms) <= self._max / 16:
                return Agrees()

        slopes = self._differences.slopes(way.order)
        if slopes is None:
            return NO_DERIVATIVE
        if slopes.kinked:
            return self._at_kink(view, found, slopes)
        return self._compare(view, found, slopes.table, np.zeros(len(observed), bool))

    def _compare(
        self, view: View, found: Found, table: Array, spared: Array
    ) -> Agrees | Inconclusive | Differs:
        """The result against a table of derivatives, but for the entries that are `spared`."""
        true = view.apply(table)
        observed = np.where(spared, true, view.join(view.filled(found)))
        allowed = self._allowance(view, table, observed, spared)
        if isinstance(allowed, Agrees | Inconclusive):
            return allowed
        tolerance, band = allowed
        error = np.abs(observed - true)
        symptom: Symptom
        if not np.isfinite(observed).all():
            # An infinite constant among the outputs spares the others, but has no agreed slope.
            if not np.isfinite(self._function.outputs.pack(self._outputs)).all():
                return NOT_FINITE
            if not self._function.outputs.size and input_class(self._probe):
                return _NO_VALUE
            symptom, bad = "nonfinite", ~np.isfinite(observed)
        elif np.any(error > band):
            symptom, bad = "wrong", error > band
        else:
            symptom, bad, band = "accuracy", error > tolerance, tolerance
        part = view.first_part(bad)
        if symptom == "wrong" and found[part] is None:
            symptom = "none"
        expected = np.where(view.split(spared)[part], np.nan, view.parts(table)[part])
        return Differs(symptom, part, expected, view.split(band)[part], view.forms[part][1])

    def _rounding(self, terms: Array) -> Array:
        return np.asarray(_ROUNDINGS * (self._eps * terms + self._tiny))

    def _at_kink(self, view: View, found: Found, slopes: Slopes) -> RefereeResult:
        way = view.way
        # Equal eigenvalues are no tie between entries, so moving entries says nothing of them.
        if way.name == "gradient" and not self._has_matrix:
            function = self._function
            cotangent = function.outputs.pack(self._arrays.cotangents)
            gradient = function.sources.pack(view.filled(found))
            outside = outside_slopes(self._neighbours, cotangent, gradient)
            if outside:
                return self._distrust(np.zeros(function.outputs.size), np.zeros(0)) or outside
        convention = Convention(f"the one-sided derivatives of order {way.order} differ there")
        return self._beside(view, found, slopes, self._kinks(way.order, slopes)) or convention

    def _kinks(self, order: int, slopes: Slopes) -> Array:
        mask = kinked_slopes(self._neighbours, order, slopes)
        # Nor do they say which entries of a matrix a kink involves.
        return mask | (slopes.kinked_rows[:, None] & self._has_matrix)

    def _beside_dispute(self, view: View, found: Found) -> Differs | None:
        slopes = None if self._probe.is_large else self._differences.slopes(view.way.order)
        if slopes is None:
            return None
        mask = disputed_slopes(self._probe, self._function)
        if slopes.kinked:
            mask |= self._kinks(view.way.order, slopes)
        return self._beside(view, found, slopes, mask)

    def _beside(self, view: View, found: Found, slopes: Slopes, mask: Array) -> Differs | None:
        """A defect in the entries that the masked part of the table does not go into."""
        spared = view.touched(mask)
        if view.way.gives == "pairs":
            # Each row of a Jacobian has the other outputs' slopes times 0, and so has their NaNs.
            columns = view.touched(np.broadcast_to(mask.any(0), mask.shape))
            spared |= columns & np.isnan(view.join(view.filled(found)))
        ruling = self._compare(view, found, slopes.table, spared)
        return ruling if isinstance(ruling, Differs) and ruling.symptom != "accuracy" else None

    def _allowance(
        self, view: View, table: Array, observed: Array, spared: Array
    ) -> tuple[Array, Array] | Agrees | Inconclusive:
        """For a mismatch: the error that rounding explains, and the most that is inaccuracy."""
        true, terms = view.apply(table), view.terms(table)
        first = self._differences.slopes(1)
        if first is None or (first.kinked and view.way.order > 1):
            return NO_DERIVATIVE
        first_terms = view.first_order().terms(first.table)
        if max(largest(terms), largest(first_terms)) > self._max / 16:
            return OVERFLOWS
        error = np.abs(observed - true)
        if np.all(error <= self._rounding(terms)):
            return Agrees()

        def change(neighbours: list[Neighbour]) -> Array:
            moved = spread([view.apply(near.table) for near in neighbours], true)
            return np.where(spared, 0, moved)

        # A true zero has no size to measure by, and calling it ill-conditioned would hide NaNs.
        most_change = (largest(terms) if true.any() else 1) / 16
        order, value = view.way.order, self._differences.stencil.value
        nearest = self._neighbours.by_entry(order)
        jitter = change(nearest)
        if largest(jitter) > most_change:
            return ILL_CONDITIONED
        tolerance = self._rounding(terms) + 4 * jitter
        if np.all(error <= tolerance):
            return Agrees()
        if distrust := self._distrust(spread([near.value for near in nearest], value), true):
            return distrust

        # Sound kernels built on exp and log lose hundreds of roundings, and a zero that comes of
        # cancellation is as noisy as the terms that cancelled. Half the digits is the limit.
        scale = view.scale(terms, value, first.table)
        band = tolerance + math.sqrt(self._eps) * scale + self._tiny / self._eps
        is_tail = self._is_saturated(first.table) or self._levels_off(first.table)
        if is_tail or not (first.table.any() or value.any()):
            # A tail is what is left of terms of size 1, as in softmax - 1, and has their noise. So
            # is a function that is zero throughout, such as the `lbeta` of one number.
            band += self._rounding(view.terms(np.ones_like(table)))
        if not np.isfinite(observed).all():
            # A factorisation may meet a zero pivot in a matrix that is singular to rounding.
            if self._has_matrix and largest(change(self._neighbours.by_norm(order))) > most_change:
                return ILL_CONDITIONED
            return tolerance, band
        if np.any(error > band):
            band += _ROUNDINGS * change(self._neighbours.by_norm(order))
        if np.any(error > band):
            if np.all(error <= band + _MAGNIFIED * self._share_of_value_lost() * scale):
                return VALUE_IS_OFF
            if np.all(error <= band + 2 * change(self._neighbours.across_kinks(order))):
                return _NEAR_KINK
        return tolerance, band

    def _share_of_value_lost(self) -> float:
        """The forward error, if rounding does not explain it. A faithful derivative inherits it.

        More than half the digits are never counted: a value such as `exp(x) - 1` that cancels to
        zero excuses nothing.
        """
        stencil = self._differences.stencil
        error = (self._function.outputs.pack(self._outputs) - stencil.value)[~stencil.constant]
        share = largest(error) / max(largest(stencil.value), self._tiny)
        return min(share, math.sqrt(self._eps)) if share > _ROUNDINGS * self._eps else 0.0

    def _is_saturated(self, first: Array) -> bool:
        """Whether every output is in an exponential tail: far out, and as steep as it is high.

        A power of a large input is small too, but flatter still, and must keep its digits.
        """
        function, stencil = self._function, self._differences.stencil
        steepness = np.abs(first) @ (np.abs(function.point[function.free]) >= _FAR_OUT)
        size = function.outputs.moduli(stencil.value)
        is_in_tail = (size > 0) & (steepness > size / 2)
        # Still further out, an output is below even float64.
        has_vanished = (size == 0) & ~first.any(1)
        is_rest = ~(is_in_tail | has_vanished)
        # Where the outputs share out a constant, the largest is that less the tails of the others.
        is_shared = largest(first.sum(0)) <= self._eps * largest(first)
        if is_shared and steepness[is_rest].sum() <= 2 * steepness[is_in_tail].sum():
            return bool(is_in_tail.any())
        return bool(is_in_tail.any() and not is_rest.any())

    def _levels_off(self, first: Array) -> bool:
        """Whether a complex function is far out on its way to a constant, as `tanh` is (KINK-16).

        Unlike a power, it then bends as much as it slopes. For a real one the value over the input
        allows as much, but a large imaginary part says nothing of the function's scale.
        """
        sources = self._arrays.sources
        if not all(x.dtype.kind == "c" and np.all(abs(x.real) >= _FAR_OUT) for x in sources):
            return False
        second = self._differences.slopes(2)
        least_bend = largest(first) * largest(self._v) / 2
        return second is not None and largest(second.table) > least_bend

    def _distrust(self, value_jitter: Array, true: Array) -> Inconclusive | None:
        """Reasons not to blame the derivative rule for a mismatch."""
        function, stencil = self._function, self._differences.stencil
        point, value = np.abs(function.point), stencil.value
        if (
            np.any((point > 0) & (point < self._tiny))
            or (largest(value) < self._tiny and not stencil.is_exactly_zero)
            or 0 < largest(true) < self._tiny
        ):
            return Inconclusive("an input, the value or the derivative is subnormal")
        first = self._differences.slopes(1)
        assert first is not None
        reach = np.abs(first.table) @ np.maximum(point[function.free], 1)
        size = function.outputs.moduli(value)
        allowed = math.sqrt(self._eps) * size + 4 * value_jitter + self._tiny
        allowed += _ROUNDINGS * self._eps * (np.minimum(reach, 1) + largest(point) * (size == 0))
        error = np.abs(function.outputs.pack(self._outputs) - value)
        if np.any((error > allowed) & ~stencil.constant):
            return VALUE_IS_OFF
        return None
