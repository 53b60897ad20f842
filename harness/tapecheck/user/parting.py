"""The first layer at which a function and its port part. Their values tell which ops pair."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tapecheck.live.clock import TimeBudget
from tapecheck.live.places import NOWHERE, Origin
from tapecheck.live.seam import Function, RecordOrder
from tapecheck.live.step import Slot, pull_through
from tapecheck.numeric.floats import Results, Values, agree
from tapecheck.numeric.tolerances import band
from tapecheck.steps.between import Graph


@dataclass(frozen=True, kw_only=True)
class Parting:
    origins: tuple[Origin, Origin]
    """On each side."""
    is_forward: bool
    """Otherwise the values agree there, and the gradients that come back through it do not."""

    @property
    def layer(self) -> str:
        """Or the line, where there are no layers."""
        first = self.origins[0]
        return first.layer or f"{first.own[0]}:{first.own[1]}"

    @property
    def places(self) -> list[str]:
        return [f"{x.layer or ''} at {x.own[0]}:{x.own[1]}".strip() for x in self.origins]


def parting_of(functions: Sequence[Function], seeds: Values, eps: float) -> Parting | None:
    try:
        mine, theirs = (_Side(function, seeds) for function in functions)
    except Exception:
        return None  # What cannot be recorded is compared only as a whole.
    by_shape: dict[object, list[Slot]] = {}
    for slot in theirs.slots:
        by_shape.setdefault(slot.array.shape, []).append(slot)
    pairs = []
    for x in mine.slots:
        twins = [
            y for y in by_shape.get(x.array.shape, ()) if agree([x.array], [y.array], band(eps))
        ]
        pairs += [(x, twins)] if twins else []
    reached = {x for x, _ in pairs}
    is_forward = not reached.issuperset(mine.targets)
    for x, twins in reversed(pairs):
        if is_forward:
            is_found, y = x not in mine.targets, twins[-1]
        else:  # Equal values may stand before and after an identity, whose gradient is not one.
            alike = (agree([mine.gradients[x]], [theirs.gradients[y]], band(eps)) for y in twins)
            is_found, y = not any(alike), twins[0]
        if is_found and x in mine.users and y in theirs.users:
            return Parting(origins=(mine.users[x], theirs.users[y]), is_forward=is_forward)
    return None


class _Side:
    def __init__(self, function: Function, seeds: Values) -> None:
        function.guard.rewind()
        step = function.live.record(
            function, RecordOrder(function.values, seeds, (), TimeBudget(math.inf))
        )
        graph = Graph(step.operations, taken := step.taken[-1])
        self.targets = taken.targets
        moving = [x for x in graph.users if x in graph.moving and x.dtype is not None]
        cotangents: Results = [
            np.asarray(g, y.dtype) for y, g in zip(self.targets, seeds, strict=True)
        ]
        found = pull_through(graph.operations, self.targets, cotangents, moving)
        self.gradients = {x: found.get(x, np.zeros_like(x.array)) for x in moving}
        self.users = {x: graph.operations[ks[0]].origin for x in moving if (ks := graph.users[x])}
        # Only the ends of layers need have twins: inside one, each side computes in its own way.
        made = [
            (y, op.origin) for op in graph.operations for y in op.outputs if y in self.gradients
        ]
        inputs = [
            x for x, leaf in zip(step.sources, function.leaves, strict=True) if not leaf.is_variable
        ]
        self.slots = [x for x in inputs if x in self.gradients]
        self.slots += [
            y for y, at in made if not at.layer or at.layer != self.users.get(y, NOWHERE).layer
        ]
