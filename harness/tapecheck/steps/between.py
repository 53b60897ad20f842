"""Faults between ops, where each op by itself is right: kinks that cancel, and digits that do."""

import heapq
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.composite import Composite
from tapecheck.live.step import Operation, Slot, Taken, ancestry
from tapecheck.numeric.floats import Results, jittered, largest, length, widen
from tapecheck.numeric.tolerances import (
    CANCELLED,
    RUINED,
    SCATTER,
    band,
    coarsest,
    is_double,
    is_half,
)
from tapecheck.steps.records import Incoming

# Around a kink, so many ops are searched for the value that feeds it and the one where it rejoins.
_MOST_OPS_BACK, _MOST_OPS_AROUND = 6, 48

_FEW_ENTRIES = 32

_DIFFERENCES = frozenset({"sub", "add", "addv2"})


class Graph:
    """The ops that lead from the sources of one gradient to its targets."""

    def __init__(self, operations: Sequence[Operation], taken: Taken) -> None:
        self.taken = taken
        self.moving = ancestry(operations, dict.fromkeys(taken.sources, 1), by_gradient=False)
        self.users: dict[Slot, list[int]] = {slot: [] for slot in taken.targets}
        self.operations: list[Operation] = []
        for op in reversed(operations):
            if any(y in self.users and y in self.moving for y in op.outputs):
                self.operations.append(op)
                self.users.update((x, []) for x in op.inputs if x not in self.users)
        self.operations.reverse()
        self.makers = {y: op for op in self.operations for y in op.outputs}
        for k, op in enumerate(self.operations):
            for slot in dict.fromkeys(op.inputs):
                self.users[slot].append(k)

    def around(self, kinked: Operation) -> Composite | None:
        """From the nearest value that reaches the targets both by this op and otherwise, to the
        first at which those ways have joined."""
        starts = [x for x in kinked.inputs if x in self.moving]
        for start in islice(starts, _MOST_OPS_BACK):
            if start.dtype is not None and len(self.users.get(start, ())) > 1:
                body, end = self._until_joined(start)
                if end and kinked in body and all(op.role in ("plain", "stop") for op in body):
                    return Composite(
                        name=kinked.name,
                        inputs=[start],
                        outputs=[end],
                        origin=kinked.origin,
                        body=body,
                        results=[end],
                        honours_stops=True,
                    )
            if maker := self.makers.get(start):
                starts += [x for x in maker.inputs if x in self.moving]
        return None

    def _until_joined(self, start: Slot) -> tuple[list[Operation], Slot | None]:
        body: list[Operation] = []
        waiting, open_ones = [*self.users[start]], {start}
        while waiting and len(body) < _MOST_OPS_AROUND:
            k = heapq.heappop(waiting)
            body.append(op := self.operations[k])
            open_ones.update(y for y in op.outputs if y in self.users)
            open_ones -= {
                x for x in op.inputs if self.users[x][-1] == k and x not in self.taken.targets
            }
            if len(open_ones) == 1 and start not in open_ones:
                (end,) = open_ones
                return body, end if end.dtype is not None else None
            for later in {j for y in op.outputs for j in self.users.get(y, ())} - {*waiting}:
                heapq.heappush(waiting, later)
        return body, None

    def cancellations(self) -> list[Operation]:
        """The sums that leave hardly a digit in more entries than chance explains."""
        return [
            op for op in self.operations if op.name.lower() in _DIFFERENCES and self._cancels(op)
        ]

    def _cancels(self, op: Operation) -> bool:
        (y,), x = op.outputs, max(op.inputs, key=lambda x: x.array.size)
        if y.dtype is None or is_double(op.eps) or any(map(self._is_an_entry, op.inputs)):
            return False
        share = 4 * op.eps if is_half(op.eps) else CANCELLED * op.eps
        every = y.array.size // 4093 + 1
        sums, terms = (np.broadcast_to(z.array, y.array.shape).flat[::every] for z in (y, x))
        lost = np.abs(widen(sums)) < share * np.abs(widen(terms))
        # A large model has many sums, and in some of them an entry or two cancel by chance.
        by_chance = 8 * share * lost.size + 2 * (lost.size > _FEW_ENTRIES)
        return bool(lost.sum() > by_chance)

    def _is_an_entry(self, slot: Slot) -> bool:
        """Taking away the largest entry, as a softmax does, is exact."""
        for _ in range(_MOST_OPS_BACK):
            if (maker := self.makers.get(slot)) is None or not maker.inputs:
                return False
            if maker.name in ("Max", "reduce_max"):
                return True
            slot = next((x for x in maker.inputs if x in self.moving and x.carries), slot)
        return False

    def shadow(self, by: float = 0.0) -> tuple[dict[Slot, Any], dict[Slot, Array]]:
        """The values and the gradients in float64, with all that enters moved by this share."""
        rng = np.random.default_rng(0)
        entering = (x for x in self.users if x not in self.makers and x.dtype is not None)
        values: dict[Slot, Any] = {
            x: jittered(widen(x.array), 0.0 if x.is_literal else by, rng) for x in entering
        }
        for op in self.operations:
            with suppress(Exception):  # It then keeps the values that were recorded.
                if op.role not in ("draw", "opaque"):
                    outputs = op.run({x: values[x] for x in op.inputs if x in values}, "float64")
                    pairs = zip(op.outputs, outputs, strict=True)
                    values |= {y: z if y.dtype is None else np.asarray(z) for y, z in pairs}
        sums = {y: widen(g) for y, g in zip(self.taken.targets, self.taken.cotangents, strict=True)}
        for op in reversed(self.operations):
            received = [
                sums.get(y) if y in self.taken.sources else sums.pop(y, None) for y in op.outputs
            ]
            wanted = {x for x in op.inputs if x in self.moving and x.dtype is not None}
            if op.role != "stop" and wanted and any(g is not None for g in received):
                for slot, gradient in _wide_pull(op, received, wanted, values).items():
                    sums[slot] = sums.get(slot, 0) + widen(gradient)
        return values, sums


def _wide_pull(
    op: Operation, received: Results, wanted: Collection[Slot], values: Mapping[Slot, Any]
) -> Mapping[Slot, Array]:
    """A custom gradient is tied to its dtype, and perhaps to the values that it had."""
    moved = {x: values[x] for x in op.inputs if x in values}
    with suppress(Exception):
        return op.pull(received, wanted, moved, "float64")
    own = [g if g is None else g.astype(y.dtype) for g, y in zip(received, op.outputs, strict=True)]
    with suppress(Exception):
        return op.pull(own, wanted, {x: y.astype(x.dtype) for x, y in moved.items() if x.dtype})
    return op.pull(own, wanted)


def lost_digits(
    graph: Graph, found: Mapping[Slot, Incoming]
) -> tuple[Operation, dict[Slot, float]] | None:
    """Where the step parts from its float64 shadow, and the error of each gradient that it costs.

    An error counts only beyond what rounding the step's inputs would cause in any arithmetic.
    """
    if not (suspects := graph.cancellations()):
        return None
    eps = max(op.eps for op in graph.operations)
    values, true = graph.shadow()

    def error(slot: Slot, other: Array | None) -> float:
        size = max(length(true[slot]), band(eps) * found[slot].terms * (not is_half(eps)))
        if other is None or not 0 < length(true[slot]) < np.inf or not found[slot].is_healthy:
            return 0.0
        return length(widen(other) - true[slot]) / size

    errors = {x: error(x, found[x].gradient) for x in found if x in true}
    if not (errors := {x: size for x, size in errors.items() if size > coarsest(eps)}):
        return None
    _, nearby = graph.shadow(eps)
    # A gradient of zero, as of a bias that a normalisation takes out, is noise in float64 too.
    errors = {
        x: size
        for x, size in errors.items()
        if length(nearby[x] - true[x]) < RUINED * length(true[x])
    }
    errors = {x: size for x, size in errors.items() if size > SCATTER**2 * error(x, nearby.get(x))}

    def parting(op: Operation) -> float:
        ours, theirs = widen(op.outputs[0].array), values.get(op.outputs[0], op.outputs[0].array)
        return largest((ours - theirs) / np.maximum(np.abs(ours), np.abs(theirs)))

    first = next(
        (op for op in suspects if parting(op) > min(errors.values(), default=1) / 16), None
    )
    return (first or max(suspects, key=parting), errors) if errors else None
