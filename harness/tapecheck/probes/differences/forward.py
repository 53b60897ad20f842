"""A probe's op as the subject computes it, at many points for one script."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tapecheck.core.arrays import Array, widened
from tapecheck.probes.data import Probe
from tapecheck.probes.differences.lines import Lines
from tapecheck.probes.printer import ProbePrinter, script_for, stacked_script
from tapecheck.probes.referee.function import Layout
from tapecheck.probes.values import cast, holding, limits
from tapecheck.script import Outcome, Returned, Script
from tapecheck.subject.supervisor import Host

# Every stack has this many points, so that one trace or compilation serves them all.
_STACK = 32
# A traced sampler may repeat the eager run's numbers once, and then draw on.
_REPEATS = 3
# Moves a point to numbers that float32 does not hold.
_NUDGE = 1 + 2.0**-20 / 3


@dataclass(frozen=True)
class Forward:
    """From a row of coordinates for each point to a row of outputs, which is NaN if none came."""

    probe: Probe
    script: Script
    host: Host
    outputs: int

    def _operands(self, points: Array) -> list[Array]:
        layout = Layout.of([frozen.thaw() for frozen in self.probe.operands])
        return cast(self.probe.row, self.probe.dtype, layout.unpack(points))

    def _rows(self, outcome: Outcome, count: int, read: Callable[[Returned], Array]) -> Array:
        if isinstance(outcome, Returned) and (found := read(outcome)).size == count * self.outputs:
            return found.reshape(count, self.outputs)
        return np.full((count, self.outputs), np.nan)

    def stacked(self, points: Array) -> Array:
        """Some 30 times as quick, but a point at which the op raises spoils its whole stack."""
        padded = np.vstack([points, np.repeat(points[:1], -len(points) % _STACK, 0)])
        stacks = padded.reshape(-1, _STACK, points.shape[1])
        outcomes = self.host.run(self.script, list(map(self._operands, stacks)))
        rows = [self._rows(one, _STACK, lambda it: np.asarray(it.value)) for one in outcomes]
        return np.vstack(rows)[: len(points)]

    def one_by_one(self, points: Array) -> Array:
        outcomes = self.host.run(self.script, list(map(self._operands, points)))
        return np.vstack([self._rows(outcome, 1, _joined) for outcome in outcomes])


def _joined(returned: Returned) -> Array:
    arrays = [widened(y).ravel() for y in returned.value[0] if isinstance(y, np.ndarray)]
    return np.concatenate([np.zeros(0), *arrays])


def widest(probe: Probe, host: Host, point: Array, value: Array, eps: float) -> Lines | None:
    """The most precise run that repeats half the digits of `value`, which the probe's own gave.

    If not even the probe's own dtype repeats it, there is no function to difference.
    """
    allowed = eps**0.5 * np.abs(value).max() + 16 * eps
    for dtype, function in _runs(probe, host, len(value)):
        *repeats, beside = function(np.array([point] * _REPEATS + [point * _NUDGE + _NUDGE - 1]))
        if np.all(np.abs(np.array(repeats) - value) <= allowed):
            # Some kernels compute in float32 whatever they are given.
            is_single = np.array_equal(beside.astype(np.float32), beside)
            return Lines(function, point, limits("float32" if is_single else dtype)[0])
    return None


def _runs(probe: Probe, host: Host, outputs: int) -> Iterator[tuple[str, Callable[[Array], Array]]]:
    printer = host.subject.framework.part(ProbePrinter)
    assert printer is not None, "the subject has already run this probe"
    dtypes = [probe.dtype] if probe.row.random else [probe.row.dtypes[0], probe.dtype]
    for dtype in dict.fromkeys(dtypes):
        wide = holding(probe, probe.numbers, dtype=dtype)
        script = stacked_script(printer, probe.row, probe.form, dtype, host.subject.mode)
        if script and not host.lacks(script.needs):
            yield dtype, Forward(wide, script, host, outputs).stacked
        script = script_for(wide, None, host.subject)
        if script and not host.lacks(script.needs):
            yield dtype, Forward(wide, script, host, outputs).one_by_one
