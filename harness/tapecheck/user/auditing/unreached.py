"""Weights that no gradient reaches, and why."""

from collections.abc import Sequence

from tapecheck.live.nests import is_covered, parameter_names
from tapecheck.live.places import NOWHERE
from tapecheck.live.seam import UNTRACKED, Function, Parameter
from tapecheck.steps.incidents import bits
from tapecheck.steps.inspection import Inspection

_UNUSED = "The loss is not computed from it."
_FIX = "Use it, freeze it, or name it in `ignore`."


def explain(inspection: Inspection, unread: Sequence[str]) -> None:
    """Add an incident for each. Those that were never read go after the other names."""
    step, swept = inspection.step, inspection.swept
    doubted = bits(i for i in inspection.chosen if swept.unjudged >> i & 1)
    for incident in inspection.incidents:
        doubted |= incident.sources if incident.kind in ("undecided", "raises") else 0
    lost = [
        i
        for i in inspection.chosen
        if not doubted >> i & 1
        and i not in step.untrained
        and (
            i not in swept.gradients
            or (swept.gradients[i].gradient is None and not swept.gradients[i].cause)
        )
    ]
    data = bits(
        i
        for i in inspection.chosen
        if not (step.is_whole or _is_weight(inspection.function.leaves[i], inspection.function))
    )
    for incident in inspection.incidents:
        if incident.kind in ("none", "zero", "deliberate", "underflow"):
            incident.sources &= ~data  # Labels and masks need no gradient.
    if lost := [i for i in lost if not data >> i & 1]:
        _explain_lost(inspection, lost)
    if unread:
        sources = bits(range(len(inspection.names), len(inspection.names) + len(unread)))
        inspection.add("none", "Its model ran, and never read it.", sources, _FIX)
    if untrained := bits({*step.untrained} & {*inspection.chosen}):
        inspection.add("none", UNTRACKED[0], untrained, UNTRACKED[1])
    for i in () if step.is_whole else inspection.function.overwritten:
        why = "The step writes this weight, so it was judged at the value that was read."
        inspection.add("overwritten", why, bits({i} & {*inspection.chosen}))


def unread_weights(inspection: Inspection) -> list[str]:
    """Those of a model that ran."""
    layers = {op.origin.layer for op in inspection.step.operations if not inspection.step.is_whole}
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
    is_moot = inspection.budget.is_over or inspection.step.is_whole or inspection.unrecorded
    causes = {} if is_moot else function.live.explain_none(function, lost)
    for i in lost:
        why, fix, origin = causes.get(i, (_UNUSED, _FIX, NOWHERE))
        inspection.add("none", why, 1 << i, fix, origin)
