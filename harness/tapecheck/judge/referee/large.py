"""Gradients of large inputs, for ops that are linear in each operand or select among entries."""

from collections.abc import Sequence

import numpy as np

from tapecheck.arrays import Array
from tapecheck.judge.referee.ruling import Agrees, Ruling, Unbalanced, Undecided
from tapecheck.program.probe.data import Probe, widened
from tapecheck.program.probe.definition import evaluate
from tapecheck.program.probe.inputs import arrays_of
from tapecheck.program.probe.values import limits

# Operands and directions are integers, the directions at most 4. So this step reorders no two
# distinct entries, and the difference that it makes is exact in float64.
_STEP = 1 / 16


def judge_large(probe: Probe, outputs: Sequence[Array], gradients: Sequence[Array]) -> Ruling:
    """Demand `<gradient, d> == <cotangent, f(x + d) - f(x)>` for each source."""
    arrays = arrays_of(probe)
    eps = limits(probe.dtype)[0]
    operands = list(map(widened, arrays.operands))
    values = evaluate(probe.row, probe.form, operands)
    for output, value in zip(outputs, values, strict=True):
        if not np.all(np.abs(output - value) <= np.sqrt(eps) * np.abs(value).max()):
            return Undecided("the forward value is off")
    for part, position in enumerate(probe.positions):
        direction = widened(arrays.directions[part])
        moved = [x + _STEP * direction if i == position else x for i, x in enumerate(operands)]
        changes = [
            cotangent * (after - before) / _STEP
            for cotangent, after, before in zip(
                arrays.cotangents, evaluate(probe.row, probe.form, moved), values, strict=True
            )
        ]
        expected = float(sum(change.sum() for change in changes))
        terms = widened(gradients[part]) * direction
        # Only a division rounds, as in a mean. The signs of the direction make those errors add
        # like a random walk, so that one bad entry still shows among many thousands.
        walks = np.linalg.norm(terms[np.isfinite(terms)]) + sum(map(np.linalg.norm, changes))
        allowed = float(16 * (eps + limits("float64")[0] / _STEP) * walks)
        if not abs(terms.sum() - expected) <= allowed:
            return Unbalanced(part, expected, float(terms.sum()), allowed)
    return Agrees()
