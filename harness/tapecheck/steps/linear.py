"""A quick pass for an op that is linear in an input, as most of a large model's are.

Its slope along a direction is its value at that direction. That takes one run, and no float64.
"""

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.step import Operation, Slot
from tapecheck.numeric import tolerances as tol
from tapecheck.numeric.directions import Directions
from tapecheck.numeric.floats import Results, dot, length
from tapecheck.numeric.outcomes import Pass


def linear_pass(
    op: Operation, cotangents: Results, slot: Slot, gradient: Array | None, directions: Directions
) -> Pass | None:
    """None leaves it to the float judge, which alone can find a fault."""
    eps, weights = op.eps, cotangents[0]
    is_real = all(x.dtype is None or x.dtype.kind != "c" for x in op.inputs)
    if not (op.linear and is_real and op.inputs.count(slot) == 1) or tol.is_double(eps):
        return None
    claim = np.asarray(0 if gradient is None else gradient, np.float32)
    if weights is None or not 0 < length(claim) < np.inf:
        return None
    direction = directions.towards(claim, eps)
    others = [x for x in op.inputs if x.dtype is not None] if slot in op.addends else op.addends
    moved = {x: np.zeros(x.array.shape, np.float32) for x in others} | {slot: direction}
    parts = np.asarray(np.asarray(op.run(moved, "float32")[0]) * np.asarray(weights, np.float32))
    true, terms = float(parts.sum(dtype=float)), length(parts)
    miss, size = abs(dot(claim, direction) - true), max(abs(true), terms)
    allowed = tol.allowance(eps, true, terms)
    # A gap that would pass may be all in one entry, which the judge looks for.
    if not miss < min(allowed, tol.SUSPICIOUS * eps * size) < np.inf:
        return None
    return Pass(allowed / size, miss / size, terms)
