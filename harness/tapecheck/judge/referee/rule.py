"""The rule that turns true and observed derivatives into a ruling. No op has its own tolerance."""

import math
import random
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tapecheck.arrays import Array
from tapecheck.judge.referee.function import Function, Layout
from tapecheck.judge.referee.kinks import outside_slopes
from tapecheck.judge.referee.large import judge_large
from tapecheck.judge.referee.ruling import (
    NO_DERIVATIVE,
    Agrees,
    Convention,
    Differs,
    Ruling,
    Symptom,
    Undecided,
)
from tapecheck.judge.referee.slopes import Differences
from tapecheck.judge.referee.view import View
from tapecheck.ops.row import COMPLEX
from tapecheck.program.probe.data import Probe, widened
from tapecheck.program.probe.inputs import arrays_of, outputs_of
from tapecheck.program.probe.traits import where
from tapecheck.program.probe.values import is_matrix, limits
from tapecheck.program.probe.ways import Way

# Roundings that a sound kernel may add up. 4 or 64 would change no verdict on a known defect.
_ROUNDINGS = 16
_JITTERS = 3
# From here on, 1/x changes by at most half of itself a unit, and exp(-x) by all of itself.
_FAR_OUT = 2
_NOT_FINITE = Undecided("the forward value is not finite")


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
        self._function = Function(probe, self._arrays.operands, Layout.of(outputs))
        self._v = self._function.sources.pack(self._arrays.directions)

    @cached_property
    def _differences(self) -> Differences:
        return Differences(self._function, self._v, self._tiny)

    def _view(self, way: Way) -> View:
        return View(way, self._function, self._arrays)

    def truth(self, way: Way) -> list[Array] | Undecided | None:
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

    def judge(self, way: Way, found: Sequence[Array | None]) -> Ruling:
        """None counts as zeros. Judge order 2 only after order 1 has proved smooth."""
        with np.errstate(all="ignore"):
            if unusable := self._unusable():
                return unusable
            ruling = self._judge(way, found)
            if isinstance(ruling, Agrees | Undecided | Convention):
                return ruling
            disputed = self._probe.row.disputed
            if disputed and disputed(*self._arrays.operands, **self._probe.form.args):
                return Convention("frameworks and their users dispute the derivative there")
            is_number = isinstance(ruling, Differs) and ruling.symptom in ("wrong", "nonfinite")
            if is_number and self._has_kink_with_others(way.order):
                return Convention("the op has a kink there once its other operands move too")
        return ruling

    def _has_kink_with_others(self, order: int) -> bool:
        """`clip(x, 1, 1)` is constant in x, but a rule is written for all the operands at once."""
        probe = self._probe
        names = tuple(operand.name for operand in probe.row.operands)
        if probe.sources == names or not where(probe):
            return False
        whole = Referee(probe.but(sources=names), self._outputs)._differences
        return any((slopes := whole.slopes(k + 1)) and slopes.kinked for k in range(order))

    def _unusable(self) -> Undecided | None:
        probe = self._probe
        shapes = [shape for shape, _ in outputs_of(probe.row, probe.form, probe.dtype in COMPLEX)]
        if [y.shape for y in self._outputs] != shapes:
            return Undecided("the forward value has another shape than the definition's")
        if probe.is_large:
            return None
        stencil = self._differences.stencil
        observed = self._function.outputs.pack(self._outputs)[~stencil.constant]
        if not (np.isfinite(stencil.value).all() and np.isfinite(observed).all()):
            return _NOT_FINITE
        return None

    def _judge(self, way: Way, found: Sequence[Array | None]) -> Ruling:
        view = self._view(way)
        sources = [self._arrays.operands[i] for i in self._probe.positions]
        forms = view.forms(sources, self._outputs)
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
        allowed = self._allowance(way, slopes.table, observed)
        if isinstance(allowed, Agrees | Undecided):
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

    def _at_kink(self, way: Way, parts: list[Array]) -> Ruling:
        # Equal eigenvalues are no tie between entries, so moving entries says nothing of them.
        if way.name == "gradient" and not any(map(is_matrix, self._probe.row.operands)):
            function = self._function
            cotangent = function.outputs.pack(self._arrays.cotangents)
            gradient = function.sources.pack(parts)
            outside = outside_slopes(function, self._differences, cotangent, gradient, self._eps)
            if outside:
                return self._distrust(np.zeros(function.outputs.size), np.zeros(0)) or outside
        return Convention(f"the one-sided derivatives of order {way.order} differ there")

    def _allowance(
        self, way: Way, table: Array, observed: Array
    ) -> tuple[Array, Array] | Agrees | Undecided:
        """For a mismatch: the error that rounding explains, and the most that is inaccuracy."""
        view = self._view(way)
        true, terms = view.apply(table), view.terms(table)
        first = self._differences.slopes(1)
        if first is None or first.kinked:
            return NO_DERIVATIVE
        first_terms = view.first_order().terms(first.table)
        if max(_largest(terms), _largest(first_terms)) > self._max / 16:
            return Undecided("the derivative overflows")
        error = np.abs(observed - true)
        if np.all(error <= self._rounding(terms)):
            return Agrees()

        function = self._function
        value_jitter, jitter = self._jitter(view, true, np.abs(function.point))
        # A true zero has no size to measure by, and calling it ill-conditioned would hide NaNs.
        if _largest(jitter) > (_largest(terms) if true.any() else 1) / 16:
            return Undecided("the derivative is ill-conditioned")
        tolerance = self._rounding(terms) + 4 * jitter
        if np.all(error <= tolerance):
            return Agrees()
        if distrust := self._distrust(value_jitter, true):
            return distrust

        # Sound kernels built on exp and log lose hundreds of roundings, and a zero that comes of
        # cancellation is as noisy as the terms that cancelled. Half the digits is the limit.
        scale = view.scale(terms, self._differences.stencil.value, first.table)
        band = tolerance + math.sqrt(self._eps) * scale + self._tiny / self._eps
        if self._is_saturated(first.table):
            # A tail is what is left of terms of size 1, as in softmax - 1, and has their noise.
            band += self._rounding(view.terms(np.ones_like(table)))
        if np.any(error > band):
            # A backward-stable kernel is exact for an input that is off by eps times its norm.
            norms = np.zeros_like(function.point)
            for place in function.operands.slices:
                norms[place] = _largest(function.point[place])
            band += _ROUNDINGS * self._jitter(view, true, norms)[1]
        return tolerance, band

    def _is_saturated(self, first: Array) -> bool:
        """Whether every output is in an exponential tail: far out, and as steep as it is high.

        A power of a large input is small too, but flatter still, and must keep its digits.
        """
        function, stencil = self._function, self._differences.stencil
        steepness = np.abs(first) @ (np.abs(function.point[function.free]) >= _FAR_OUT)
        size = function.outputs.moduli(stencil.value)
        return bool(np.all((size > 0) & (steepness > size / 2)))

    def _jitter(self, view: View, true: Array, sizes: Array) -> tuple[Array, Array]:
        """How far the value and the derivative move when each input moves by eps times its size."""
        rng = random.Random(0)

        def noise(count: int) -> Array:
            signed = [rng.choice((-1, 1)) * rng.uniform(0.6, 1) for _ in range(count)]
            return np.array([self._eps * size for size in signed])

        value = self._differences.stencil.value
        value_change, change = np.zeros(len(value)), np.zeros(len(true))
        for _ in range(_JITTERS):
            offset = sizes * noise(len(sizes))
            v = self._v * (1 + noise(len(self._v)))
            moved, table = self._differences.nearby(view.way.order, offset, v)
            # `fmax` passes over the NaN of a move that left the domain.
            value_change = np.fmax(value_change, np.abs(moved - value))
            change = np.fmax(change, np.abs(view.apply(table) - true))
        return value_change, change

    def _distrust(self, value_jitter: Array, true: Array) -> Undecided | None:
        """Reasons not to blame the derivative rule for a mismatch."""
        function, stencil = self._function, self._differences.stencil
        point, value = np.abs(function.point), stencil.value
        if (
            np.any((point > 0) & (point < self._tiny))
            or (_largest(value) < self._tiny and not stencil.is_exactly_zero)
            or 0 < _largest(true) < self._tiny
        ):
            return Undecided("an input, the value or the derivative is subnormal")
        first = self._differences.slopes(1)
        assert first is not None
        reach = np.abs(first.table) @ np.maximum(point[function.free], 1)
        size = function.outputs.moduli(value)
        allowed = math.sqrt(self._eps) * size + 4 * value_jitter + self._tiny
        allowed += _ROUNDINGS * self._eps * (np.minimum(reach, 1) + _largest(point) * (size == 0))
        error = np.abs(function.outputs.pack(self._outputs) - value)
        if np.any((error > allowed) & ~stencil.constant):
            return Undecided("the forward value is off")
        return None
