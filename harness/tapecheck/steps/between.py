"""The ops of one gradient as a graph, and those of them that are judged together around a kink."""

import heapq
from collections.abc import Iterable, Sequence
from itertools import islice

from tapecheck.live.composite import Composite
from tapecheck.live.step import Operation, Slot, Taken, ancestry

# Around a kink, so many ops are searched for the value that feeds it and the one where it rejoins.
_MOST_OPS_BACK, _MOST_OPS_AROUND = 6, 48

# At their minimum the two sides differ, as at a kink.
_POLYNOMIALS = frozenset({"square", "integer_pow", "mul", "squareddifference"})


class Graph:
    """The ops that lead from the sources of one gradient to its targets."""

    def __init__(self, operations: Sequence[Operation], taken: Taken) -> None:
        self.taken, self._recorded = taken, operations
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

    def with_makers(self, slots: Iterable[Slot]) -> list[Operation]:
        """Its ops, with the last few that these values come from, even those on data alone."""
        depths, ops = dict.fromkeys(slots, 0), []
        for op in reversed(self._recorded):
            depth = min((depths[y] for y in op.outputs if y in depths), default=_MOST_OPS_BACK)
            if (
                depth < _MOST_OPS_BACK
                and op.role == "plain"
                and all(y.dtype is not None for y in op.outputs)
            ):
                ops += [op] * (op.outputs[0] not in self.makers)
                depths |= {x: depth + 1 for x in op.inputs if x not in depths}
        return [*reversed(ops), *self.operations]

    def around(self, kinked: Operation) -> Composite | None:
        """From the nearest value that reaches the targets both by this op and otherwise, to the
        first at which those ways have joined."""
        if kinked.name.lower() in _POLYNOMIALS:
            return None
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
