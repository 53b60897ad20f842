"""Weights that no gradient reaches, and why."""

from collections.abc import Sequence

import numpy as np

from tapecheck.live.nests import is_covered, parameter_names
from tapecheck.live.places import NOWHERE
from tapecheck.live.seam import Function, Parameter
from tapecheck.steps.incidents import bits
from tapecheck.steps.inspection import Inspection

_UNUSED = "The loss is not computed from it."
_FIX = "Use it, freeze it, or name it in `ignore`."


def explain(inspection: Inspection, unread: Sequence[str]) -> list[Parameter]:
    """Add an incident for each. Gives the weights that were never read, to go after the leaves."""
    leaves, swept = inspection.function.leaves, inspection.swept
    doubted = bits(i for i in inspection.chosen if swept.unjudged >> i & 1)
    for incident in inspection.incidents:
        doubted |= incident.sources if incident.kind in ("undecided", "raises") else 0
    lost = [
        i
        for i in inspection.chosen
        if not doubted >> i & 1
        and (
            i not in swept.gradients
            or (swept.gradients[i].gradient is None and not swept.gradients[i].cause)
        )
    ]
    data = bits(i for i in inspection.chosen if not _is_weight(leaves[i], inspection.function))
    for incident in inspection.incidents:
        if incident.kind in ("none", "zero", "deliberate", "underflow"):
            incident.sources &= ~data  # Labels and masks need no gradient.
    if lost := [i for i in lost if not data >> i & 1]:
        _explain_lost(inspection, lost)
    unused = [Parameter(name, np.zeros(()), None, is_variable=True) for name in unread]
    if unused:
        sources = bits(range(len(leaves), len(leaves) + len(unused)))
        inspection.add("none", "Its model ran, and never read it.", sources, _FIX)
    for i in inspection.function.overwritten:
        why = "The step writes this weight, so it was judged at the value that was read."
        inspection.add("overwritten", why, bits({i} & {*inspection.chosen}))
    return unused


def unread_weights(inspection: Inspection) -> list[str]:
    """Those of a model that ran."""
    layers = {op.origin.layer for op in inspection.step.operations}
    return inspection.function.unread_weights(
        {x for path in layers if path for x in path.split("/")}
    )


def _is_weight(leaf: Parameter, function: Function) -> bool:
    """Where there are no variables, the first argument holds the weights, as for `jax.grad`."""
    if function.variables:
        return leaf.is_variable
    return is_covered(leaf.name, parameter_names(function.fn, len(function.args))[:1])


def _explain_lost(inspection: Inspection, lost: Sequence[int]) -> None:
    """No op leads from these to the loss. The framework can often still tell why."""
    function = inspection.function
    causes = {} if inspection.budget.is_over else function.live.explain_none(function, lost)
    for i in lost:
        why, fix, origin = causes.get(i, (_UNUSED, _FIX, NOWHERE))
        inspection.add("none", why, 1 << i, fix, origin)
