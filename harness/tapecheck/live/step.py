"""A recorded step, whichever framework ran it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any, Literal, TypeAlias

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.places import Origin
from tapecheck.numeric.floats import Results, eps_of

Floats: TypeAlias = Literal["float32", "float64"]
"""What every narrower float of an op is replaced by."""

Role: TypeAlias = Literal["plain", "stop", "estimator", "draw", "opaque"]
"""A `stop` passes no gradient, and an `estimator` one that is not meant to be the derivative.

A `draw` makes random numbers from no float. An `opaque` op cannot be run again by itself.
"""


@dataclass(eq=False, slots=True)
class Slot:
    """A value that passes between ops."""

    value: Any
    """The framework's own array. None once it is no longer needed."""
    dtype: np.dtype[Any] | None
    """None unless it holds real or complex numbers."""
    carries: bool
    """Whether a gradient can pass through it, as through floats and lists of them."""
    is_literal: bool = False
    """Whether it is a number written in the code, and so none of the user's data."""

    @property
    def array(self) -> Array:
        try:
            return np.asarray(self.value)
        except ValueError:  # TensorFlow cannot hand over a bfloat16 scalar without a copy.
            return np.asarray(self.value.numpy())


@dataclass(eq=False, kw_only=True)
class Operation(ABC):
    name: str
    inputs: Sequence[Slot]
    outputs: Sequence[Slot]
    origin: Origin
    role: Role = "plain"

    @abstractmethod
    def run(self, moved: Mapping[Slot, Array], floats: Floats) -> Sequence[Any]:
        """The outputs, with some inputs replaced."""

    @abstractmethod
    def pull(
        self,
        cotangents: Results,
        wanted: Collection[Slot],
        moved: Mapping[Slot, Array] | None = None,
        floats: Floats | None = None,
    ) -> Mapping[Slot, Array]:
        """The framework's gradient for each wanted input that it gives one, in its own dtype.

        With `moved` or `floats`, it raises `NotImplementedError` if it is tied to the values that
        were recorded.
        """

    def spelled(self, names: Sequence[str]) -> str:
        """An expression for the list of outputs, given one for each input and `wide(dtype)`."""
        raise NotImplementedError

    @property
    def settings(self) -> Collection[Slot]:
        """The inputs that are axes, shapes and the like, and so none of the user's data."""
        return ()

    def release(self) -> None:
        """Let go of the outputs, which nothing earlier in the step can need."""
        for slot in self.outputs:
            slot.value = None

    @property
    def parts(self) -> Sequence["Operation"]:
        """The plain ops that it is made of."""
        return [self]

    @property
    def eps(self) -> float:
        slots = (slot for op in (self, *self.parts) for slot in (*op.inputs, *op.outputs))
        return eps_of(*{slot.dtype for slot in slots if slot.dtype is not None})


@dataclass(kw_only=True)
class RecordedStep:
    operations: list[Operation]
    sources: Sequence[Slot]
    """One for each leaf of the function."""
    targets: Sequence[Slot]
    cotangents: Sequence[Array]
    """One for each target."""
    observed: dict[Slot, Callable[[], Array | None]] = field(default_factory=dict)
    """The gradient that the framework's own backward pass had here, in the very run recorded.

    It is kept at the sources and wherever paths join, so that every sum can be checked.
    """
    spans: dict[Operation, Operation] = field(default_factory=dict)
    """Library functions made of several ops, by their last op, to be judged as a whole too."""
    compiled: bool = False
    """Whether a compiled function was opened, so that the step as written takes another path."""
    draws: Sequence[Any] = ()
    """What its random ops gave, if they would give other numbers when compiled."""
    hidden: tuple[Origin, Collection[Slot]] | None = None
    """The first use of a value that changes with some of these sources, by no op."""
    failure: Exception | None = None
    """What the framework's backward pass raised."""


def downstream(operations: Iterable[Operation], sources: Iterable[Slot]) -> set[Slot]:
    """The sources, and all that a gradient could come back to them from."""
    return set(ancestry(operations, dict.fromkeys(sources, 1), by_gradient=True))


def upstream(operations: Sequence[Operation], targets: Iterable[Slot]) -> set[Slot]:
    """The targets, and all that a gradient could go back to from them."""
    reached = set(targets)
    for op in reversed(operations):
        if op.role != "stop" and not reached.isdisjoint(op.outputs):
            reached.update(slot for slot in op.inputs if slot.carries)
    return reached


def ancestry(
    operations: Iterable[Operation], sources: Mapping[Slot, int], *, by_gradient: bool
) -> dict[Slot, int]:
    """For each value computed from the sources, the union of their bits.

    With `by_gradient`, only along paths that a gradient could come back by.
    """
    bits = dict(sources)
    for op in operations:
        union = reduce(or_, (bits.get(slot, 0) for slot in op.inputs), 0)
        if union and not (by_gradient and op.role == "stop"):
            bits.update((slot, union) for slot in op.outputs if slot.carries or not by_gradient)
    return bits


def in_floats(array: Array, floats: Floats) -> Array:
    """At least this wide."""
    wider = np.result_type(floats, np.complex64) if array.dtype.kind == "c" else np.dtype(floats)
    return np.asarray(array, wider if wider.itemsize > array.dtype.itemsize else array.dtype)
