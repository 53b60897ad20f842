"""`against`: whether what a step hands to its optimiser is the gradient of a plain loss."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tapecheck.core.errors import UsageError
from tapecheck.live.seam import quoted, refusing
from tapecheck.numeric.floats import Results, Values, dense, dot, length, real_vector
from tapecheck.steps.agreement import Baseline, FastPath
from tapecheck.steps.inspection import Inspection
from tapecheck.steps.records import Incoming

_NAME = "against"
_NOT_FOUND = (
    "the step neither hands gradients to an optimiser that tapecheck knows, nor returns them"
)


def compare_against(inspection: Inspection, plain: Callable[..., Any]) -> None:
    function, chosen = inspection.function, inspection.chosen
    loss = function.standing_in(plain)

    def true_gradients(values: Values) -> Results:
        function.guard.rewind()
        outputs = loss.run(values, [])
        if [y.shape for y in outputs if y is not None] != [()]:
            raise UsageError("against must return the loss, as one number.")
        function.guard.rewind()
        return loss.run(values, [[np.ones(())]])

    if not inspection.step.is_whole:
        raise UsageError("against needs a step that takes the gradients of its weights itself.")
    if inspection.step.names:
        raise UsageError(
            f"against needs the weights as arguments, and {inspection.step.names[0]} is not."
        )
    with refusing(plain):
        true = true_gradients(inspection.values)
    function.guard.rewind()
    try:
        handed, returned = function.live.handed(function, inspection.step)
    except Exception as error:
        inspection.note(FastPath(name=_NAME, status="undecided", reason=quoted(error)))
        return
    if not (handed := handed or _among(returned, inspection.values, true, inspection.weights)):
        inspection.note(FastPath(name=_NAME, status="undecided", reason=_NOT_FOUND))
        return
    paths = []
    for gradients in handed:
        found = inspection.swept.gradients
        ours = {i: replace(found.get(i, Incoming()), gradient=gradients[i]) for i in chosen}
        baseline = Baseline(function.values, function.eps, inspection.names, ours)
        paths.append(baseline.against(_NAME, lambda: true_gradients))
    path = next((path for path in paths if path.status != "agrees"), paths[0])
    if path.status == "disagrees" and any(op.role == "draw" for op in inspection.step.operations):
        reason = "the two differ, but draw random numbers, which need not be the same"
        path = FastPath(name=_NAME, status="undecided", reason=reason)
    mine, theirs = (
        real_vector([g for i in chosen if (g := x[i]) is not None]) for x in (handed[0], true)
    )
    ratio = (
        f" Along it, they are {dot(mine, theirs) / dot(theirs, theirs):.4g} times as large."
        if mine.shape == theirs.shape and theirs.any()
        else ""
    )
    why = (
        f"The gradients that the step applies are not those of the loss given in `against`.{ratio}"
    )
    inspection.note(path, why, "Weigh each part of the batch by its share of the whole loss.")


def _among(
    returned: Values, values: Values, true: Results, weights: Sequence[int]
) -> list[Results]:
    """A run of arrays in the weights' shapes, unless it is more like the weights themselves."""
    shapes, count = [values[i].shape for i in weights], len(weights)
    runs = (returned[k : k + count] for k in range(len(returned)))
    fitting = [run for run in runs if [x.shape for x in run] == shapes]
    gradients, itself = (
        real_vector([x[i] for i in weights]) for x in (dense(true, values), values)
    )
    best = min(fitting, key=lambda run: length(real_vector(run) - gradients), default=None)
    if best is None or length(real_vector(best) - itself) < length(real_vector(best) - gradients):
        return []
    by_weight = dict(zip(weights, best, strict=True))
    return [[by_weight.get(i) for i in range(len(values))]]
