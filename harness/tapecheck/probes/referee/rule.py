"""The rule that turns true and observed derivatives into a ruling. No op has its own tolerance."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tapecheck.core.arrays import Array, numpy_dtype
from tapecheck.ops.row import COMPLEX, Shape
from tapecheck.probes.data import Probe, widened
from tapecheck.probes.inputs import arrays_of, outputs_of
from tapecheck.probes.methods import DiffMethod
from tapecheck.probes.referee.function import Layout, RealFunction
from tapecheck.probes.referee.kinks import outside_slopes
from tapecheck.probes.referee.large import judge_large
from tapecheck.probes.referee.neighbours import Neighbour, Neighbours, spread
from tapecheck.probes.referee.result import (
    NO_DERIVATIVE,
    VALUE_IS_OFF,
    Agrees,
    Convention,
    Differs,
    Inconclusive,
    RefereeResult,
    Symptom,
)
from tapecheck.probes.referee.slopes import Differences
from tapecheck.probes.referee.view import View
from tapecheck.probes.traits import input_class
from tapecheck.probes.values import is_matrix, limits

# Roundings that a sound kernel may add up. 4 or 64 would change no verdict on a known defect.
_ROUNDINGS = 16
# How much a rule that reads the op's output may magnify its error. That of `ndtri` exponentiates
# the square, which at 1e-20 magnifies 85 times for each order.
_MAGNIFIED = 256
# From here on, 1/x changes by at most half of itself a unit, and exp(-x) by all of itself.
_FAR_OUT = 2
_NOT_FINITE = Inconclusive("the forward value is not finite")
_ILL_CONDITIONED = Inconclusive("the derivative is ill-conditioned")
_NEAR_KINK = Inconclusive("a few roundings of the input, as across a kink, explain the error")


def _largest(array: Array) -> float:
    return float(np.max(np.abs(array), initial=0))


class Referee:
    """Judges the derivatives of one probe, given the outputs that the subject computed."""

    def __init__(self, probe: Probe, outputs: Sequence[Array]) -> None:
        self._probe, self._outputs = probe, outputs
        self._arrays = arrays_of(probe)
        # An op that changes the dtype is as coarse as the coarser of the two.
        dtypes = {probe.dtype} | {y.dtype.name for y in outputs if y.dtype.kind not in "iub"}
        epsilons, tinies, largests = zip(*map(limits, dtypes), strict=True)
        self._eps, self._tiny, self._max = max(epsilons), max(tinies), min(largests)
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
        return View(way, self._function, self._arrays)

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

    def judge(self, way: DiffMethod, found: Sequence[Array | None]) -> RefereeResult:
        """None counts as zeros. Judge order 2 only after order 1 has proved smooth."""
        with np.errstate(all="ignore"):
            if unusable := self._unusable():
                return unusable
            ruling = self._judge(way, found)
            if isinstance(ruling, Agrees | Inconclusive | Convention) and ruling != _NEAR_KINK:
                return ruling
            disputed = self._probe.row.disputed
            if disputed and disputed(*self._arrays.operands, **self._probe.form.args):
                return Convention("frameworks and their users dispute the derivative there")
            is_number = isinstance(ruling, Differs) and ruling.symptom in ("wrong", "nonfinite")
            if (is_number or ruling == _NEAR_KINK) and self._has_kink_with_others(way.order):
                return Convention("the op has a kink there once its other operands move too")
        return ruling

    def excuse_for_raising(self, way: DiffMethod) -> Inconclusive | None:
        """At an unusual input, whatever would excuse a NaN: some kernels raise in place of one."""
        if not input_class(self._probe):
            return None
        nans = [np.full(shape, np.nan, numpy_dtype(dtype)) for shape, dtype in self._forms(way)]
        match self.judge(way, nans):
            case Inconclusive(reason) | Convention(reason):
                return Inconclusive(reason)
            case _:
                return None

    def _forms(self, way: DiffMethod) -> list[tuple[Shape, str]]:
        sources = [self._arrays.operands[i] for i in self._probe.positions]
        return self._view(way).forms(sources, self._outputs)

    def _has_kink_with_others(self, order: int) -> bool:
        """`clip(x, 1, 1)` is constant in x, but a rule is written for all the operands at once."""
        probe = self._probe
        if probe.sources == probe.row.names or not input_class(probe):
            return False
        whole = Referee(probe.but(sources=probe.row.names), self._outputs)._differences
        return any((slopes := whole.slopes(k + 1)) and slopes.kinked for k in range(order))

    def _unusable(self) -> Inconclusive | None:
        probe = self._probe
        shapes = [shape for shape, _ in outputs_of(probe.row, probe.form, probe.dtype in COMPLEX)]
        if [y.shape for y in self._outputs] != shapes:
            return Inconclusive("the forward value has another shape than the definition's")
        if probe.is_large:
            return None
        stencil = self._differences.stencil
        observed = self._function.outputs.pack(self._outputs)[~stencil.constant]
        if not (np.isfinite(stencil.value).all() and np.isfinite(observed).all()):
            return _NOT_FINITE
        return None

    def _judge(self, way: DiffMethod, found: Sequence[Array | None]) -> RefereeResult:
        view, forms = self._view(way), self._forms(way)
        for part, (array, (shape, dtype)) in enumerate(zip(found, forms, strict=True)):
            if array is not None and (array.shape, array.dtype.name) != (shape, dtype):
                symptom: Symptom = "shape" if array.shape != shape else "dtype"
                return Differs(symptom, part, np.zeros(shape), np.full(shape, np.inf), dtype)
        parts = [
            np.zeros(shape) if array is None else widened(array)
            for array, (shape, _) in zip(found, forms, strict=True)
        ]
        if self._probe.is_large:
            return judge_large(self._probe, self._outputs, parts)

        observed = view.join(parts)
        if glance := self._differences.glance(way.order):
            error = np.abs(observed - view.apply(glance.values)) + view.terms(glance.radii)
            terms = view.terms(glance.values)
            if np.all(error <= self._rounding(terms)) and _largest(terms) <= self._max / 16:
                return Agrees()

        slopes = self._differences.slopes(way.order)
        if slopes is None:
            return NO_DERIVATIVE
        if slopes.kinked:
            return self._at_kink(way, parts)
        allowed = self._allowance(view, slopes.table, observed)
        if isinstance(allowed, Agrees | Inconclusive):
            return allowed
        tolerance, band = allowed
        error = np.abs(observed - view.apply(slopes.table))
        if not np.isfinite(observed).all():
            # An infinite constant among the outputs spares the others, but has no agreed slope.
            if not np.isfinite(self._function.outputs.pack(self._outputs)).all():
                return _NOT_FINITE
            symptom, bad = "nonfinite", ~np.isfinite(observed)
        elif np.any(error > band):
            symptom, bad = "wrong", error > band
        else:
            symptom, bad, band = "accuracy", error > tolerance, tolerance
        part = next(i for i, entries in enumerate(view.split(bad)) if entries.any())
        if symptom == "wrong" and found[part] is None:
            symptom = "none"
        expected = view.parts(slopes.table)[part]
        return Differs(symptom, part, expected, view.split(band)[part], forms[part][1])

    def _rounding(self, terms: Array) -> Array:
        return np.asarray(_ROUNDINGS * (self._eps * terms + self._tiny))

    def _at_kink(self, way: DiffMethod, parts: list[Array]) -> RefereeResult:
        # Equal eigenvalues are no tie between entries, so moving entries says nothing of them.
        if way.name == "gradient" and not self._has_matrix:
            function = self._function
            cotangent = function.outputs.pack(self._arrays.cotangents)
            gradient = function.sources.pack(parts)
            outside = outside_slopes(self._neighbours, cotangent, gradient)
            if outside:
                return self._distrust(np.zeros(function.outputs.size), np.zeros(0)) or outside
        return Convention(f"the one-sided derivatives of order {way.order} differ there")

    def _allowance(
        self, view: View, table: Array, observed: Array
    ) -> tuple[Array, Array] | Agrees | Inconclusive:
        """For a mismatch: the error that rounding explains, and the most that is inaccuracy."""
        true, terms = view.apply(table), view.terms(table)
        first = self._differences.slopes(1)
        if first is None or first.kinked:
            return NO_DERIVATIVE
        first_terms = view.first_order().terms(first.table)
        if max(_largest(terms), _largest(first_terms)) > self._max / 16:
            return Inconclusive("the derivative overflows")
        error = np.abs(observed - true)
        if np.all(error <= self._rounding(terms)):
            return Agrees()

        def change(neighbours: list[Neighbour]) -> Array:
            return spread([view.apply(near.table) for near in neighbours], true)

        # A true zero has no size to measure by, and calling it ill-conditioned would hide NaNs.
        most_change = (_largest(terms) if true.any() else 1) / 16
        order, value = view.way.order, self._differences.stencil.value
        nearest = self._neighbours.by_entry(order)
        jitter = change(nearest)
        if _largest(jitter) > most_change:
            return _ILL_CONDITIONED
        tolerance = self._rounding(terms) + 4 * jitter
        if np.all(error <= tolerance):
            return Agrees()
        if distrust := self._distrust(spread([near.value for near in nearest], value), true):
            return distrust

        # Sound kernels built on exp and log lose hundreds of roundings, and a zero that comes of
        # cancellation is as noisy as the terms that cancelled. Half the digits is the limit.
        scale = view.scale(terms, value, first.table)
        band = tolerance + math.sqrt(self._eps) * scale + self._tiny / self._eps
        if self._is_saturated(first.table):
            # A tail is what is left of terms of size 1, as in softmax - 1, and has their noise.
            band += self._rounding(view.terms(np.ones_like(table)))
        if not np.isfinite(observed).all():
            # A factorisation may meet a zero pivot in a matrix that is singular to rounding.
            if self._has_matrix and _largest(change(self._neighbours.by_norm(order))) > most_change:
                return _ILL_CONDITIONED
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
        share = _largest(error) / max(_largest(stencil.value), self._tiny)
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
        return bool(is_in_tail.any() and np.all(is_in_tail | has_vanished))

    def _distrust(self, value_jitter: Array, true: Array) -> Inconclusive | None:
        """Reasons not to blame the derivative rule for a mismatch."""
        function, stencil = self._function, self._differences.stencil
        point, value = np.abs(function.point), stencil.value
        if (
            np.any((point > 0) & (point < self._tiny))
            or (_largest(value) < self._tiny and not stencil.is_exactly_zero)
            or 0 < _largest(true) < self._tiny
        ):
            return Inconclusive("an input, the value or the derivative is subnormal")
        first = self._differences.slopes(1)
        assert first is not None
        reach = np.abs(first.table) @ np.maximum(point[function.free], 1)
        size = function.outputs.moduli(value)
        allowed = math.sqrt(self._eps) * size + 4 * value_jitter + self._tiny
        allowed += _ROUNDINGS * self._eps * (np.minimum(reach, 1) + _largest(point) * (size == 0))
        error = np.abs(function.outputs.pack(self._outputs) - value)
        if np.any((error > allowed) & ~stencil.constant):
            return VALUE_IS_OFF
        return None
