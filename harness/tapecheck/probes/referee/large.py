"""Gradients of large inputs, each judged along one direction."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from flint import arb, ctx

from tapecheck.core.arrays import Array, widened
from tapecheck.ops.balls import Balls, each
from tapecheck.ops.row import HALF
from tapecheck.probes.data import Probe
from tapecheck.probes.definition import evaluate
from tapecheck.probes.inputs import arrays_of
from tapecheck.probes.referee.result import Agrees, RefereeResult, Unbalanced
from tapecheck.probes.values import limits

# Operands and directions are integers, the directions at most 4. So this step reorders no two
# distinct entries, and the difference that it makes to a linear op is exact in float64.
_LINEAR_STEP = 1 / 16
_CURVED_STEP, _CURVED_BITS = 2.0**-80, 256


@lru_cache(maxsize=1)
def _operands(probe: Probe) -> list[Balls]:
    operands = list(map(widened, arrays_of(probe).operands))
    if probe.row.curved:
        return [np.asarray(each(arb)(x.astype(object))) for x in operands]
    return operands


@lru_cache(maxsize=1)
def large_values(probe: Probe) -> list[Balls]:
    """The true outputs: balls for a curved op, and else float64, which holds them exactly."""
    with ctx.workprec(_CURVED_BITS):
        return evaluate(probe.row, probe.form, _operands(probe))


def judge_large(probe: Probe, gradients: Sequence[Array]) -> RefereeResult:
    """Demand `<gradient, d> == <cotangent, f(x + h d) - f(x)> / h` for each source."""
    arrays = arrays_of(probe)
    eps, tiny, _ = limits(probe.dtype)
    operands, values = _operands(probe), large_values(probe)
    step = _CURVED_STEP if probe.row.curved else _LINEAR_STEP
    if probe.row.curved or probe.dtype in HALF:
        # A long sum enters every entry, and its rounding with it. Half the digits is the limit.
        share = math.sqrt(eps)
    else:
        # Only a division rounds, as in a mean.
        share = 16 * (eps + limits("float64")[0] / step)

    with ctx.workprec(_CURVED_BITS):
        for part, position in enumerate(probe.positions):
            direction = widened(arrays.directions[part])
            moved = [x + step * direction if i == position else x for i, x in enumerate(operands)]
            changes = [
                widened(cotangent) * widened(np.asarray(after - before)) / step
                for cotangent, after, before in zip(
                    arrays.cotangents, evaluate(probe.row, probe.form, moved), values, strict=True
                )
            ]
            expected = float(sum(change.sum() for change in changes))
            terms = widened(gradients[part]) * direction
            # The signs of the direction make errors add like a random walk, so that one bad entry
            # still shows among many thousands.
            walks = np.linalg.norm(terms[np.isfinite(terms)]) + sum(map(np.linalg.norm, changes))
            # A subnormal entry may be flushed to zero.
            allowed = float(share * walks + 4 * tiny * np.linalg.norm(direction))
            if not abs(terms.sum() - expected) <= allowed:
                return Unbalanced(part, expected, float(terms.sum()), allowed)
    return Agrees()
