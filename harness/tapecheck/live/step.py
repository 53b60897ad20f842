"""A recorded step, whichever framework ran it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import Any, Literal, TypeAlias

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.places import NOWHERE, Origin
from tapecheck.numeric.floats import Results, eps_of

Floats: TypeAlias = Literal["float32", "float64"]
"""What every narrower float of an op is replaced by."""

Role: TypeAlias = Literal["plain", "wire", "stop", "estimator", "draw", "opaque"]
"""A `stop` passes no gradient, and an `estimator` one that is not meant to be the derivative.

A `draw` makes random numbers from no float. An `opaque` op cannot be run again by itself. A `wire`
is our own, and only hands values on.
"""

Linearity: TypeAlias = Literal["in each", "in all at once"]
"""In which of its floats an op is linear: a product is in each, and a sum in all at once."""

COMPILER: ContextVar[str] = ContextVar("compiler", default="")
"""The mode in which `Operation.pull` is to compile the backward pass, if any."""


@contextmanager
def compiling(mode: str) -> Iterator[None]:
    token = COMPILER.set(mode)
    try:
        yield
    finally:
        COMPILER.reset(token)


@dataclass(eq=False, slots=True)
class Slot:
    """A value that passes between ops."""

    value: Any
    """The framework's own array."""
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

    def at_least(self, floats: Floats) -> Any:
        return self.value if self.dtype is None else in_floats(self.array, floats)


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

    @property
    def linear(self) -> Linearity | None:
        return None

    @property
    def addends(self) -> Collection[Slot]:
        """Of a linear op: the floats that are only added to the rest, as a bias is to a product."""
        return [x for x in self.inputs if x.dtype is not None and self.linear == "in all at once"]

    def excuse(self) -> tuple[str, str] | None:
        """What is amiss with its inputs, if that explains a bad gradient; and the fix."""
        return None

    def release(self) -> None:  # noqa: B027
        """Let go of what was kept to judge it."""

    @property
    def parts(self) -> Sequence["Operation"]:
        """The plain ops that it is made of."""
        return [self]

    @property
    def eps(self) -> float:
        slots = (slot for op in (self, *self.parts) for slot in (*op.inputs, *op.outputs))
        return eps_of(*{slot.dtype for slot in slots if slot.dtype is not None})


@dataclass(eq=False, kw_only=True)
class Taken:
    """One gradient of a recorded step: one that the step takes itself, or that of its result."""

    sources: Sequence[Slot]
    targets: Sequence[Slot]
    cotangents: Sequence[Array]
    """One for each target."""
    weights: Sequence[int | None]
    """For each source, which of the step's it is. A gradient that is part of the loss has none."""
    origin: Origin = NOWHERE
    observed: dict[Slot, Callable[[], Array | None]] = field(default_factory=dict)
    """The gradient that the framework's own backward pass had here, in the very run recorded.

    It is kept at the sources and wherever paths join, so that every sum can be checked.
    """
    watched_to: float = 0.0
    """If it is kept at nearly every value: the coarsest rounding of the backward pass. A sum that
    is not ours is then no doubt, but a fault at that very place."""
    unseen: Collection[Operation] = ()
    """The ops that ran out of the sight of the tape that took it."""
    failure: Exception | None = None
    """What the framework's backward pass raised."""
    whole: Any = None
    """The targets as a `Function` of the same leaves, if they can be had so."""
    key: Hashable = None
    """By which the framework knows it in another run."""


@dataclass(kw_only=True)
class RecordedStep:
    operations: list[Operation]
    sources: list[Slot]
    """One for each leaf of the function, and then one for each of `names`."""
    taken: Sequence[Taken]
    names: list[str] = field(default_factory=list)
    """Of the weights that the step differentiates by, though they are no leaves."""
    is_whole: bool = False
    """Whether it takes the gradients of its weights itself. If not, its result's is last."""
    spans: dict[Operation, Operation] = field(default_factory=dict)
    """Library functions made of several ops, by their last op, to be judged as a whole too."""
    modes: Collection[str] = ()
    """Those in which its parts are compiled, so that the step as written takes another path."""
    draws: Sequence[Any] = ()
    """What its random ops gave, if they would give other numbers when compiled."""
    hidden: tuple[Origin, Collection[Slot]] | None = None
    """The first use of a value that changes with some of these sources, by no op."""
    untrained: Collection[int] = ()
    """The sources that a model holds without knowing, so that its `fit` never trains them."""


@dataclass(eq=False, kw_only=True)
class Wire(Operation):
    """It splits an array into its rows, stacks rows, or hands one array on, in NumPy."""

    role: Role = "wire"
    axis: int = 0

    @classmethod
    def of(cls, name: str, inputs: Sequence[Slot], origin: Origin, axis: int = 0) -> "Wire":
        wire = cls(name=name, inputs=inputs, outputs=[], origin=origin, axis=axis)
        values = wire._apply(name, [slot.value for slot in inputs])
        wire.outputs = [replace(inputs[0], value=value) for value in values]
        return wire

    def run(self, moved: Mapping[Slot, Array], floats: Floats) -> Sequence[Any]:
        return self._apply(self.name, [moved.get(x, x.at_least(floats)) for x in self.inputs])

    def pull(
        self,
        cotangents: Results,
        wanted: Collection[Slot],
        moved: Mapping[Slot, Array] | None = None,
        floats: Floats | None = None,
    ) -> Mapping[Slot, Array]:
        like = next(g for g in cotangents if g is not None)
        given = [np.zeros_like(like) if g is None else g for g in cotangents]
        inverse = {"stack": "unstack", "unstack": "stack"}.get(self.name, self.name)
        sums: dict[Slot, Array] = {}
        for slot, gradient in zip(self.inputs, self._apply(inverse, given), strict=True):
            sums[slot] = np.asarray(sums[slot] + gradient) if slot in sums else gradient
        return {slot: sums[slot] for slot in wanted if slot in sums}

    def _apply(self, name: str, values: Sequence[Any]) -> list[Any]:
        if name == "stack":
            return [np.stack(values, self.axis)]
        if name == "unstack":
            return [np.asarray(row) for row in np.moveaxis(np.asarray(values[0]), self.axis, 0)]
        return list(values)


def pull_through(
    operations: Sequence[Operation],
    targets: Sequence[Slot],
    cotangents: Results,
    wanted: Collection[Slot],
    pull: Callable[[Operation, Results, Collection[Slot]], Mapping[Slot, Array]] | None = None,
) -> dict[Slot, Array]:
    """The backward pass, by each op's own `pull` unless another is given."""
    needed, kept = downstream(operations, wanted), set(wanted)
    sums: dict[Slot, Array] = {}

    def add(pairs: Iterable[tuple[Slot, Array | None]]) -> None:
        for slot, g in pairs:
            if g is not None:
                sums[slot] = np.asarray(sums[slot] + g) if slot in sums else g

    add(zip(targets, cotangents, strict=True))
    for op in reversed(operations):
        received = [sums.get(y) if y in kept else sums.pop(y, None) for y in op.outputs]
        inputs = {x for x in op.inputs if x in needed and x.dtype is not None}
        if op.role != "stop" and inputs and any(g is not None for g in received):
            add((pull or type(op).pull)(op, received, inputs).items())
    return {slot: sums[slot] for slot in wanted if slot in sums}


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
            bits.update(
                (slot, union | sources.get(slot, 0))
                for slot in op.outputs
                if slot.carries or not by_gradient
            )
    return bits


def in_floats(array: Array, floats: Floats) -> Array:
    """At least this wide."""
    wider = np.result_type(floats, np.complex64) if array.dtype.kind == "c" else np.dtype(floats)
    return np.asarray(array, wider if wider.itemsize > array.dtype.itemsize else array.dtype)
