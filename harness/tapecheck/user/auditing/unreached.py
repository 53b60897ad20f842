"""Weights that no gradient reaches, and why."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import is_
from typing import Any

import numpy as np

from tapecheck.user.auditing.assembly import bits
from tapecheck.user.auditing.inspection import Inspection
from tapecheck.user.functions.base import Parameter
from tapecheck.user.nests import is_covered, parameter_names
from tapecheck.user.scopes import is_model, within_reach
from tapecheck.user.tracing.places import Origin

_UNUSED = "The loss is not computed from it."
_FIX = "Use it, freeze it, or name it in `ignore`."


def explain(
    inspection: Inspection, fn: Callable[..., Any], args: Sequence[Any], ignore: Sequence[str]
) -> list[Parameter]:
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
            i not in swept.arrivals
            or (swept.arrivals[i].gradient is None and not swept.arrivals[i].cause)
        )
    ]
    data = bits(i for i in inspection.chosen if not _is_weight(leaves[i], leaves, fn, args))
    for incident in inspection.incidents:
        if incident.kind in ("none", "zero", "deliberate", "underflow"):
            incident.sources &= ~data  # Labels and masks need no gradient.
    if lost := [i for i in lost if not data >> i & 1]:
        _explain_lost(inspection, lost)
    unused = [x for x in unused_weights(inspection) if not is_covered(x.name, ignore)]
    if unused:
        sources = bits(range(len(leaves), len(leaves) + len(unused)))
        inspection.add("none", "Its model ran, and never read it.", sources, _FIX)
    for i in inspection.function.overwritten:
        why = "The step writes this weight, so it was judged at the value that was read."
        inspection.add("overwritten", why, bits({i} & {*inspection.chosen}))
    return unused


def unused_weights(inspection: Inspection) -> list[Parameter]:
    """Those of a model that ran."""
    function = inspection.function
    layers = {op.origin.layer for op in inspection.step.operations}
    ran = {name for path in layers if path for name in path.split("/")}
    used = set(map(id, function.variables))
    found = {}
    for path, model in within_reach("fn", [function.fn, *function.args], is_model):
        weights = model.trainable_variables if model.name in ran else ()
        for weight in (
            w for w in weights if used.isdisjoint(map(id, [w, getattr(w, "_value", w)]))
        ):
            name = getattr(weight, "path", None) or weight.name.removesuffix(":0")
            if name == "Variable":
                name, _ = next(within_reach(path, model, partial(is_, weight)), (name, weight))
            found[id(weight)] = Parameter(name, np.zeros(()), None, is_variable=True)
    return list(found.values())


def _is_weight(
    leaf: Parameter, leaves: Sequence[Parameter], fn: Callable[..., Any], args: Sequence[Any]
) -> bool:
    """Where there are no variables, the first argument holds the weights, as for `jax.grad`."""
    if any(other.is_variable for other in leaves):
        return leaf.is_variable
    return is_covered(leaf.name, parameter_names(fn, len(args))[:1])


def _explain_lost(inspection: Inspection, lost: Sequence[int]) -> None:
    """No op leads from these to the loss. In TensorFlow, `why_none` can often still tell why."""
    function: Any = inspection.function
    causes = {}
    if function.framework == "tf" and not inspection.budget.is_over:
        from tapecheck.user.tape import explain_leaves

        causes = explain_leaves(function, lost)
    for i in lost:
        if cause := causes.get(i):
            why = cause.detail if cause.certain else f"Probably: {cause.detail}"
            origin = Origin(cause.file, cause.line, cause.layer)
            inspection.add("none", why, 1 << i, cause.fix, origin)
        else:
            inspection.add("none", _UNUSED, 1 << i, _FIX)
