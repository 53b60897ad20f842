"""The one door that every op passes.

An op is computed, then offered to whatever is recording in this thread: tapes, and forward
accumulators. What they make of it is their business. An `Interceptor` can stand in the door to
watch or replace each computation, so nothing else in `reftape` needs to know of such uses.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

import numpy as np

from reftape.conversion import convert_to_tensor
from reftape.dtypes import DType
from reftape.errors import InvalidArgumentError
from reftape.tensor import Tensor

if TYPE_CHECKING:
    from reftape.tape import Recording
    from reftape.variables import Variable

# A tensor, `IndexedSlices` or None; but nothing checks what a custom gradient returns (CUSTOM-04).
Gradient: TypeAlias = Any
# From one cotangent for each output, and whether each input needs one, to the inputs' cotangents.
Backward: TypeAlias = Callable[[Sequence[Gradient], Sequence[bool]], Sequence[Gradient]]
Vjp: TypeAlias = Callable[..., Gradient]
Params: TypeAlias = dict[str, Any]


@dataclass(eq=False, slots=True)
class RecordedOp:
    """One run of an op. It names tensors by id, so only what `backward` saved is kept alive."""

    name: str
    inputs: list[int]
    outputs: list[int]
    output_types: list[tuple[tuple[int, ...], DType]]
    backward: Backward


class Recorder(Protocol):
    def offer(self, op: RecordedOp, inputs: Sequence[Tensor]) -> None: ...

    def variable_used(self, variable: Variable) -> None: ...


def record(
    name: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], backward: Backward
) -> None:
    """Offer an op that has run to every recorder, the earliest entered first."""
    types = [(output.value.shape, output.dtype) for output in outputs]
    op = RecordedOp(
        name, [x.id for x in inputs], [output.id for output in outputs], types, backward
    )
    for recorder in thread.recorders:
        recorder.offer(op, inputs)


class Primitive:
    """An op with one output: a NumPy kernel, and a vector-Jacobian product for each input.

    Tensors are positional and static parameters are keywords. A VJP is called as
    `vjp(g, *saved, **params)`, where `saves` says which tensors it reads; the others are free to
    die (PERSIST-15). It is written in ordinary ops, which gives the higher derivatives. An input
    with no VJP gets None. A `variadic` op has one VJP, which is also told the input's `index`.

    A sparse cotangent is made dense first, unless `keeps_slices(saved, needed)`.
    """

    def __init__(
        self,
        name: str,
        kernel: Callable[..., Any],
        *vjps: Vjp | None,
        saves: Literal["inputs", "output", "both", "nothing"] = "inputs",
        variadic: bool = False,
        keeps_slices: Callable[[Sequence[Tensor], Sequence[bool]], bool] | None = None,
    ) -> None:
        self.name = name
        self.kernel = kernel
        self._vjps = vjps
        self._saves_inputs = bool(vjps) and saves in ("inputs", "both")
        self._saves_output = saves in ("output", "both")
        self._variadic = variadic
        self._keeps_slices = keeps_slices

    def __call__(self, *inputs: Tensor, **params: Any) -> Tensor:
        output = thread.interceptor.evaluate(self, inputs, params)
        if thread.recorders:
            saved = inputs if self._saves_inputs else ()
            if self._saves_output:
                saved = (*saved, output)
            record(self.name, inputs, (output,), partial(self._backward, saved, params))
        return output

    def vjp(self, index: int) -> Vjp | None:
        if self._variadic and self._vjps[0]:
            return partial(self._vjps[0], index=index)
        return self._vjps[index] if index < len(self._vjps) else None

    def _backward(
        self,
        saved: Sequence[Tensor],
        params: Params,
        cotangents: Sequence[Gradient],
        needed: Sequence[bool],
    ) -> list[Gradient]:
        (g,) = cotangents
        if self._vjps and not (self._keeps_slices and self._keeps_slices(saved, needed)):
            g = convert_to_tensor(g)
        pull_back = thread.interceptor.pull_back
        return [
            pull_back(self, index, g, saved, params) if is_needed else None
            for index, is_needed in enumerate(needed)
        ]


class Interceptor:
    """What happens in the door. Subclass it, and install the subclass with `intercept`."""

    def evaluate(self, primitive: Primitive, inputs: Sequence[Tensor], params: Params) -> Tensor:
        """Compute an op, forward or backward. The result must be a new tensor, of any subclass."""
        try:
            with np.errstate(all="ignore"):
                return Tensor(np.asarray(primitive.kernel(*[x.value for x in inputs], **params)))
        except (ValueError, IndexError) as error:
            raise InvalidArgumentError(f"{primitive.name}: {error}") from None

    def pull_back(
        self, primitive: Primitive, index: int, g: Gradient, saved: Sequence[Tensor], params: Params
    ) -> Gradient:
        """The cotangent of an op's input number `index`, given that of its output."""
        vjp = primitive.vjp(index)
        return None if vjp is None else vjp(g, *saved, **params)

    def backward(
        self,
        recording: Recording,
        targets: Sequence[Tensor],
        sources: Sequence[Tensor],
        seeds: Sequence[Gradient] | None,
    ) -> list[Gradient]:
        """One whole backward pass. Variables appear as their handles."""
        return recording.backward(targets, sources, seeds)


class _Thread(threading.local):
    """Each thread has its own, so a tape misses the ops of other threads (WATCH-25)."""

    def __init__(self) -> None:
        self.recorders: list[Recorder] = []
        self.interceptor = Interceptor()
        self.variable_logs: list[dict[int, Variable]] = []
        """One for each custom gradient whose body is running: the variables used or watched."""
        self.symbolic_after: float = math.inf
        """Tensors with a later id stand for traced ones, which have no `.numpy()` (JAC-08)."""


thread = _Thread()


@contextmanager
def setting(**fields: Any) -> Iterator[None]:
    """Replace fields of this thread's state for the length of a block."""
    before = {name: getattr(thread, name) for name in fields}
    vars(thread).update(fields)
    try:
        yield
    finally:
        vars(thread).update(before)


def unrecorded() -> AbstractContextManager[None]:
    """A block whose ops no recorder sees."""
    return setting(recorders=[])


def intercept(interceptor: Interceptor) -> AbstractContextManager[None]:
    """A block whose ops pass `interceptor`. It has no recorders at first, and leaves none on."""
    return setting(interceptor=interceptor, recorders=[], variable_logs=[])


Op = RecordedOp
"""The name under which it was released."""
