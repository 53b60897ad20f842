"""Gradients that are not finite, or too small to judge: where they began, and what is lost."""

from collections.abc import Mapping, Sequence

import ml_dtypes
import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.step import Operation, Slot
from tapecheck.numeric.fit import Slope
from tapecheck.numeric.floats import Results, draw_like, length, widen
from tapecheck.numeric.outcomes import Gap
from tapecheck.steps import incidents
from tapecheck.steps.incidents import Incident
from tapecheck.steps.records import Incoming


def telling(
    op: Operation, received: Sequence[Incoming], rng: np.random.Generator
) -> tuple[Results, float]:
    """Cotangents under which a fault would show, and their ratio to the real ones, or 0."""
    cotangents = [incoming.gradient for incoming in received]
    sizes = [incoming.size for incoming in received]
    if not 0 < sum(sizes) < np.inf:
        return [g if g is None else draw_like(g, rng).astype(g.dtype) for g in cotangents], 0.0
    dtypes = (slot.dtype for slot in (*op.inputs, *op.outputs) if slot.dtype is not None)
    tiny = max(float(ml_dtypes.finfo(dtype).tiny) for dtype in dtypes)
    typical = sum(sizes) / np.sqrt(sum(g.size for g in cotangents if g is not None))
    if typical > np.sqrt(tiny):
        return cotangents, 1.0
    largest = max(float(np.abs(widen(g)).max(initial=0)) for g in cotangents if g is not None)
    scale = max(2.0 ** -np.ceil(np.log2(largest)), 1.0)
    return [g if g is None else (widen(g) * scale).astype(g.dtype) for g in cotangents], scale


def share_lost(real: Array, scaled: Array) -> float:
    size = length(scaled)
    return min(length(real - scaled) / size, 1.0) if 0 < size < np.inf else 0.0


def spoiler(op: Operation, makers: Mapping[Slot, Operation]) -> Operation | None:
    """The op at which a value that is not finite was born, if one enters this op."""

    def spoiled(op: Operation) -> Operation | None:
        floats = [x for x in op.inputs if x.dtype is not None]
        # A mask of infinities is often meant. NaN never is.
        bad = [x for x in floats if np.isnan(x.array).any()]
        bad = bad or [x for x in floats if x in makers and np.isinf(x.array).any()]
        return makers.get(bad[0], None if op is found else op) if bad else None

    found: Operation | None = None
    while maker := spoiled(found or op):
        found = maker
    return found


def born_backwards(
    op: Operation, slot: Slot, gradient: Array, cotangents: Results
) -> tuple[Incident, Gap]:
    """For an op of finite values whose gradient is not. The gap is for its script."""
    gradient = widen(gradient)
    is_bad = ~np.isfinite(gradient)
    index = tuple(np.argwhere(is_bad)[0].tolist()) if gradient.ndim else ()
    seeds = [g for g in cotangents if g is not None]
    unweighed = all(g.shape == gradient.shape and g[index] == 0 for g in seeds)
    at = widen(slot.array)[index]
    entry = f" where that is “{at:.6g}”" if at and np.isfinite(at) else f" where that is {at:g}"
    value = float(np.abs(gradient[index]))
    fault = incidents.not_finite(op, slot, value, entry, unweighed=unweighed)
    true = Slope(2.0**-20, np.zeros(1), 0.0)
    return fault, Gap("rule", np.inf, true, np.asarray(is_bad, gradient.dtype), cotangents)
