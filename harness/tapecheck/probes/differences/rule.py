"""The rule that turns differences of an op's own values into a ruling on its derivative."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from tapecheck.core.arrays import Array, largest
from tapecheck.probes.data import Probe
from tapecheck.probes.differences.forward import widest
from tapecheck.probes.differences.tables import Table, Tables
from tapecheck.probes.inputs import arrays_of
from tapecheck.probes.methods import DiffMethod
from tapecheck.probes.referee.disputes import DISPUTED, disputed_outputs
from tapecheck.probes.referee.function import Layout, RealFunction
from tapecheck.probes.referee.result import (
    ILL_CONDITIONED,
    NOT_FINITE,
    OVERFLOWS,
    Agrees,
    Differs,
    Inconclusive,
    RefereeResult,
    Symptom,
)
from tapecheck.probes.referee.view import Found, View
from tapecheck.probes.traits import input_class
from tapecheck.probes.values import coarsest_limits, signed_shares
from tapecheck.subject.supervisor import Host

BASIS = (
    "The op has no definition here, so this comes from its own forward values in the widest dtype "
    "that repeats them. Polynomials were fitted along each axis and two other lines, at three or "
    "more step lengths. They agree, and show no kink or jump."
)

_ROUNDINGS = 64
# Of the largest derivative: errors above this share decide nothing.
_RESOLVED = 2.0**-8
# NaN is a fair answer at the slightest kink, so it is blamed only where errors are below this.
_SPOTLESS = 2.0**-20
# Half the digits of float32, in which some kernels compute whatever they are given.
_LEAST_BLAMED = 2.0**-12
# The errors are estimates, so blame needs a margin.
_MARGIN = 4

_NOT_REPEATED = Inconclusive("the forward value does not repeat, so it cannot be differenced")
_ROUGH = Inconclusive("the forward values show a kink, a jump, an edge or noise there")
_UNRESOLVED = Inconclusive("differences of the forward values are too coarse to tell")


class DifferenceJudge:
    """Judges the derivatives of one probe as the referee does, but from the subject's values."""

    def __init__(self, probe: Probe, outputs: Sequence[Array], host: Host) -> None:
        self._probe, self._outputs, self._host = probe, outputs, host
        arrays = arrays_of(probe)
        seeds = [np.resize(c, y.shape) for c, y in zip(arrays.cotangents, outputs, strict=True)]
        self._arrays = replace(arrays, cotangents=seeds)
        self._function = RealFunction(probe, arrays.operands, Layout.of(outputs))
        self._value = self._function.outputs.pack(outputs)
        self._eps, _, self._max = coarsest_limits(probe.dtype, outputs)
        self._known: dict[tuple[int, bool], Table] = {}

    @cached_property
    def _tables(self) -> Tables | Inconclusive:
        function = self._function
        if not np.isfinite(self._value).all():
            return NOT_FINITE
        if not self._value.size or not function.free.size:
            return Inconclusive("there are no values to difference")
        lines = widest(self._probe, self._host, function.point, self._value, self._eps)
        if lines is None:
            return _NOT_REPEATED
        v = function.sources.pack(self._arrays.directions)
        return Tables.around(lines, function.free, v)

    def _table(self, order: int, *, thorough: bool) -> Table:
        tables = self._tables
        assert isinstance(tables, Tables)
        if (order, thorough) not in self._known:
            self._known[order, thorough] = (tables.thorough if thorough else tables.glance)(order)
        return self._known[order, thorough]

    def _is_smooth(self, order: int, share: float, *, thorough: bool = True) -> bool:
        """Up to this order. A second derivative that vanishes is measured against the first.

        Errors are held to the slopes, and to the changes over the coordinates' own sizes. By slope
        alone, a long step across a pole would pass for flat beside a small coordinate's.
        """
        assert isinstance(self._tables, Tables)
        sizes, slope, change = self._tables.sizes, 0.0, 0.0
        for k in range(1, order + 1):
            table = self._table(k, thorough=thorough)
            slope = max(slope, largest(table.axes.values))
            change = max(change, largest(table.axes.values * sizes))
            if not table.is_smooth(share * np.minimum(slope, change / sizes)):
                return False
        return True

    def _view(self, way: DiffMethod) -> View:
        return View(way, self._function, self._arrays, self._outputs)

    def truth(self, way: DiffMethod) -> list[Array] | Inconclusive:
        """What this way of differentiating should give."""
        with np.errstate(all="ignore"):
            if isinstance(self._tables, Inconclusive):
                return self._tables
            if not self._is_smooth(way.order, _RESOLVED):
                return _ROUGH
            return self._expected(self._view(way))

    def excuse_for_raising(self, way: DiffMethod) -> Inconclusive | None:
        """At an unusual input, whatever would excuse a NaN: some kernels raise in place of one."""
        if not input_class(self._probe) or isinstance(self._tables, Inconclusive):
            return None
        with np.errstate(all="ignore"):
            return None if self._may_blame(way.order, _SPOTLESS) else _ROUGH

    @np.errstate(all="ignore")
    def judge(self, way: DiffMethod, found: Found) -> RefereeResult:
        """None counts as zeros."""
        if isinstance(self._tables, Inconclusive):
            return self._tables
        view = self._view(way)
        if misfit := view.misfit(found):
            return misfit
        observed = view.join(view.filled(found))
        if any(self._agrees(view, observed, thorough=thorough) for thorough in (False, True)):
            return Agrees()
        if disputed_outputs(self._probe).any():
            return DISPUTED

        is_finite = np.isfinite(observed).all()
        if not self._may_blame(view.way.order, _RESOLVED if is_finite else _SPOTLESS):
            return _ROUGH
        if self._size(view, thorough=True) > self._max / 16:
            return OVERFLOWS
        true = view.apply(self._table(view.way.order, thorough=True).axes.values)
        allowed = self._allowance(view)
        if not is_finite or np.any(np.abs(observed - true) > allowed):
            jitter = self._jitter(view, true)
            if not largest(jitter) <= self._size(view, thorough=True) / 16 + largest(allowed):
                return ILL_CONDITIONED
            allowed = allowed + jitter
        bad = np.abs(observed - true) > allowed if is_finite else ~np.isfinite(observed)
        if not bad.any():
            return _UNRESOLVED
        part = view.first_part(bad)
        symptom: Symptom = "none" if found[part] is None else "wrong" if is_finite else "nonfinite"
        expected = self._expected(view)[part]
        return Differs(symptom, part, expected, view.split(allowed)[part], view.forms[part][1])

    def _size(self, view: View, *, thorough: bool) -> float:
        """Of the largest term in the result, or in that of the first order."""
        return max(
            largest(each.terms(self._table(each.way.order, thorough=thorough).axes.values))
            for each in (view, view.first_order())
        )

    def _scale(self, view: View, *, thorough: bool) -> Array:
        first, last = (self._table(k, thorough=thorough).axes.values for k in (1, view.way.order))
        return view.scale(view.terms(last), self._value, first)

    def _agrees(self, view: View, observed: Array, *, thorough: bool) -> bool:
        """Only where a wrong derivative would have disagreed."""
        if not self._is_smooth(view.way.order, _RESOLVED, thorough=thorough):
            return False
        axes = self._table(view.way.order, thorough=thorough).axes
        size = self._size(view, thorough=thorough)
        if not size:
            return thorough and not observed.any()
        tolerance = view.terms(axes.errors)
        tolerance += _ROUNDINGS * self._eps * self._scale(view, thorough=thorough)
        error = np.abs(observed - view.apply(axes.values))
        return bool(np.all(error <= tolerance) and largest(tolerance) <= _RESOLVED * size)

    def _may_blame(self, order: int, share: float) -> bool:
        """`clip(x, 1, 1)` is constant in x, but a rule is written for all the operands at once."""
        if not self._is_smooth(order, share):
            return False
        probe = self._probe
        if probe.sources == probe.row.names or not input_class(probe):
            return True
        whole = DifferenceJudge(probe.but(sources=probe.row.names), self._outputs, self._host)
        return isinstance(whole._tables, Tables) and whole._is_smooth(order, share)

    def _allowance(self, view: View) -> Array:
        """The most that the differences' errors and a sound kernel's rounding can explain."""
        errors = self._table(view.way.order, thorough=True).axes.errors
        digits = max(math.sqrt(self._eps), _LEAST_BLAMED) * self._scale(view, thorough=True)
        # A saturated tail is what is left of terms of size 1, and has their noise.
        tail = _ROUNDINGS * self._eps * view.terms(np.ones_like(errors))
        return np.asarray(_MARGIN * view.terms(errors) + digits + tail)

    def _jitter(self, view: View, true: Array) -> Array:
        """How far the result moves when each operand does by some roundings of its largest entry.

        Differences in the probe's own dtype have already met that noise.
        """
        tables, function = self._tables, self._function
        assert isinstance(tables, Tables)
        if tables.lines.eps >= self._eps:
            return np.zeros_like(true)
        offset = signed_shares(random.Random(0), function.point.shape)
        for place in function.operands.slices:
            offset[place] *= _ROUNDINGS / 4 * self._eps * largest(function.point[place])
        near = [tables.moved(sign * offset).glance(view.way.order).axes for sign in (1, -1)]
        return np.asarray(np.max([np.abs(view.apply(axes.values) - true) for axes in near], 0))

    def _expected(self, view: View) -> list[Array]:
        """The parts of the result, without the digits that are noise."""
        axes = self._table(view.way.order, thorough=True).axes
        true, errors = view.apply(axes.values), view.terms(axes.errors)
        places = -np.floor(np.log10(np.maximum(errors, 1e-15 * largest(true) + 1e-300)))
        rounded = [round(float(x), int(k)) + 0.0 for x, k in zip(true, places, strict=True)]
        return view.split(np.array(rounded))
