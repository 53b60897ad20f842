"""Several ops with one gradient: a custom gradient, or a function of the library."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.step import Floats, Operation, Slot, pull_through
from tapecheck.numeric.floats import Results, largest
from tapecheck.numeric.tolerances import ANOTHER_VALUE, RESIDUE

Backward: TypeAlias = Callable[
    [Results, Collection[Slot], Mapping[Slot, Array] | None], Mapping[Slot, Array]
]

CUSTOM = "the custom gradient "
"""Begins the name of one whose backward pass is the user's code, not the library's."""


@dataclass(frozen=True)
class TracedBackward:
    """A backward pass as the ops that it ran."""

    operations: Sequence[Operation]
    cotangents: Sequence[Slot]
    gradient: Slot | None


@dataclass(eq=False, kw_only=True)
class Composite(Operation):
    body: Sequence[Operation]
    results: Sequence[Slot]
    """What the body computed for each output."""
    backward: Backward | None = None
    """None if the gradient is that of the body's ops, one after another."""
    trace_backward: Callable[[Results, Slot], TracedBackward] | None = None
    honours_stops: bool = False
    """A `stop_gradient` inside is the user's own, and not part of how the values are computed."""
    call_again: Callable[[Mapping[Slot, Array], Floats], Sequence[Any]] | None = None
    """Runs the function itself, if it computes in ways that its ops do not show."""
    _unmoved: dict[tuple[Operation, Floats], Sequence[Any]] = field(default_factory=dict)

    @property
    def parts(self) -> Sequence[Operation]:
        return [part for op in self.body for part in op.parts]

    @property
    def is_users(self) -> bool:
        return self.name.startswith(CUSTOM)

    def run(self, moved: Mapping[Slot, Array], floats: Floats) -> Sequence[Any]:
        """Each op adds its change to the value that was recorded.

        Run afresh in float64, the body would land on the other side of some of its kinks.
        """
        if self.call_again:
            return self.call_again(moved, floats)
        values = dict(moved)
        for op in self.body:
            changed = {slot: values[slot] for slot in op.inputs if slot in values}
            if not changed or op.role == "draw" or (op.role == "stop" and self.honours_stops):
                continue
            if (op, floats) not in self._unmoved:
                self._unmoved[op, floats] = op.run({}, floats)
                require_same_values(op, self._unmoved[op, floats])
            pairs = zip(self._unmoved[op, floats], op.run(changed, floats), strict=True)
            for slot, (before, after) in zip(op.outputs, pairs, strict=True):
                values[slot] = after if slot.dtype is None else _shifted(slot, before, after)
        return [values[slot] if slot in values else slot.at_least(floats) for slot in self.results]

    def pull(
        self,
        cotangents: Results,
        wanted: Collection[Slot],
        moved: Mapping[Slot, Array] | None = None,
        floats: Floats | None = None,
    ) -> Mapping[Slot, Array]:
        if floats or (moved and not self.backward):
            raise NotImplementedError
        if self.backward:
            if any(part.role == "draw" for part in self.parts):
                # Seeds are restored after each run, which a real backward pass never sees: one that
                # draws anew would get the forward pass's numbers the first time.
                self.backward(cotangents, wanted, moved)
            return self.backward(cotangents, wanted, moved)
        return pull_through(self.body, self.results, cotangents, wanted)

    def release(self) -> None:
        self._unmoved.clear()


def is_sampler(body: Sequence[Operation]) -> bool:
    """A library's draw from a distribution, whose gradient is right only on average."""
    draws = (part for op in body for part in op.parts if part.role in ("draw", "estimator"))
    return any("gamma" in f"{op.name} {op.origin.file}".lower() for op in draws)


def free_inputs(body: Sequence[Operation], results: Sequence[Slot]) -> list[Slot]:
    """What the body uses and does not make."""
    made = {slot for op in body for slot in op.outputs}
    used = [*(slot for op in body for slot in op.inputs), *results]
    return [slot for slot in dict.fromkeys(used) if slot not in made]


def require_same_values(op: Operation, outputs: Sequence[Any]) -> None:
    """In wider floats the outputs may be others, as eigenvectors may."""
    for slot, output in zip(op.outputs, outputs, strict=True):
        if slot.dtype is not None and output is not None:
            wide = np.asarray(output)
            recorded = slot.array.astype(wide.dtype)
            gap, size = largest(wide - recorded), largest(wide)
            if wide.shape != recorded.shape or gap > ANOTHER_VALUE * max(size, _scale(op)):
                raise ArithmeticError(f"{op.name} gives other values in {wide.dtype}")


def _scale(op: Operation) -> float:
    """An output that is small beside the inputs may be all rounding, as the mean of noise is."""
    floats = (slot.array for slot in op.inputs if slot.dtype is not None)
    return RESIDUE * op.eps * max((float(np.abs(x).max(initial=0)) for x in floats), default=0.0)


def _shifted(slot: Slot, before: Any, after: Any) -> Array:
    before, after = np.asarray(before), np.asarray(after)
    recorded = slot.array.astype(after.dtype)
    return np.asarray(np.where(after == before, recorded, recorded + (after - before)))
