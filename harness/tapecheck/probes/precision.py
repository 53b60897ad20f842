"""An op with no definition, in half precision: it is held to its own derivative in float32.

Differences judge that one in a probe of its own, and could resolve nothing in so few digits.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from tapecheck.core.arrays import Array, largest, widened
from tapecheck.probes.data import Probe
from tapecheck.probes.inputs import arrays_of
from tapecheck.probes.methods import DiffMethod
from tapecheck.probes.printer import inputs_for, script_for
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
from tapecheck.probes.referee.view import Found
from tapecheck.probes.values import limits
from tapecheck.script import Returned
from tapecheck.subject.supervisor import Host

BASIS = (
    "The op has no definition here, so this is its own derivative in float32, at the same numbers. "
    "A few of half precision's roundings of them move it far less than the two differ."
)

_ROUNDINGS = 4
_OPPOSITE_PAIRS = 2
_NO_TWIN = Inconclusive("float32 gives no finite derivative to compare with")


class PrecisionJudge:
    """Judges the derivatives of one probe as the referee does, but from a run in float32."""

    def __init__(self, probe: Probe, outputs: Sequence[Array], host: Host) -> None:
        self._probe, self._outputs, self._host = probe, outputs, host
        self._eps, self._tiny, self._max = limits(probe.dtype)
        self._runs = cache(self._run)

    def _run(self, way: DiffMethod) -> list[list[Array]] | Inconclusive:
        """For each part of the result: itself, and then what it is a few roundings away."""
        if not all(np.isfinite(y).all() for y in self._outputs):
            return NOT_FINITE
        script = script_for(self._probe, way.name, self._host.subject, "float32")
        assert script is not None, "the subject has already run this probe"
        given, rng = list(map(widened, inputs_for(self._probe, way.name))), np.random.default_rng(0)
        points = [given]
        for _ in range(_OPPOSITE_PAIRS):
            steps = [
                self._eps * largest(x) * rng.choice((-1, -0.7, 0.7, 1), x.shape) for x in given
            ]
            points += [[x + k * h for x, h in zip(given, steps, strict=True)] for k in (1, -1)]
        inputs = [[np.asarray(x, np.float32) for x in point] for point in points]
        runs = [
            x.value[way.order] for x in self._host.run(script, inputs) if isinstance(x, Returned)
        ]
        parts = [
            [np.zeros(()) if x is None else widened(x) for x in part]
            for part in zip(*runs, strict=True)
        ]
        is_whole = len(runs) == len(points) and all(np.isfinite(part).all() for part in parts)
        return parts if is_whole else _NO_TWIN

    def truth(self, way: DiffMethod) -> list[Array] | Inconclusive:
        parts = self._runs(way)
        return parts if isinstance(parts, Inconclusive) else [true for true, *_ in parts]

    def excuse_for_raising(self, way: DiffMethod) -> None:
        """It needs none: where float32 raises too, there is no truth."""

    @np.errstate(all="ignore")
    def judge(self, way: DiffMethod, found: Found) -> RefereeResult:
        """None counts as zeros."""
        if isinstance(parts := self._runs(way), Inconclusive):
            return parts
        ruling: RefereeResult = Agrees()
        for part, ((true, *near), array) in enumerate(zip(parts, found, strict=True)):
            size, jitter = largest(true), largest(np.subtract(near, true))
            allowed = math.sqrt(self._eps) * size + _ROUNDINGS * jitter + self._noise()
            observed = np.zeros(()) if array is None else widened(array)
            if size > self._max / 16:
                ruling = OVERFLOWS
            elif _ROUNDINGS * jitter > size / 2 + self._noise():
                ruling = ILL_CONDITIONED
            elif not np.all(np.abs(observed - true) <= allowed):
                symptom: Symptom = "wrong" if np.isfinite(observed).all() else "nonfinite"
                band = np.asarray(allowed)
                return Differs("none" if array is None else symptom, part, true, band, "float32")
        return ruling

    def _noise(self) -> float:
        """What cancels, as in a saturated softmax, may be as large as a product of the operands.

        It comes with an input's share of the cotangents.
        """
        arrays = arrays_of(self._probe)
        outputs, inputs = sum(y.size for y in self._outputs), arrays.operands[0].size
        weight = max(largest(widened(c)) for c in arrays.cotangents) * min(1, outputs / inputs)
        product = math.prod(max(1, largest(widened(x))) for x in arrays.operands)
        return _ROUNDINGS**2 * self._eps * product * weight + self._tiny
