"""The one door that every op passes.

An op is computed, then offered to whatever is recording in this thread: tapes, and forward
accumulators. What they make of it is their business. An `Interceptor` can stand in the door to
watch or replace each computation, so nothing else in `reftape` needs to know of such uses.

Conversion to a tensor comes last. It and the door need each other: a list of tensors is converted
by an op, `stack`, and every op converts its cotangent.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

import reftape.nest as nest
from reftape.conversion import is_tensor, to_array
from reftape.dtypes import DType, as_dtype, common_dtype
from reftape.errors import InvalidArgumentError
from reftape.tensor import Array, Tensor, TensorLike

# A tensor, `IndexedSlices` or None; but nothing checks what a custom gradient returns (CUSTOM-04).
Gradient: TypeAlias = Any
# From one cotangent for each output, and whether each input needs one, to the inputs' cotangents.
Backward: TypeAlias = Callable[[Sequence[Gradient], Sequence[bool]], Sequence[Gradient]]
Vjp: TypeAlias = Callable[..., Gradient]
Params: TypeAlias = dict[str, Any]


class UnconnectedGradients(Enum):
    NONE = "none"
    ZERO = "zero"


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

    def variable_used(self, variable: Any) -> None: ...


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
        recording: Any,
        targets: Sequence[Tensor],
        sources: Sequence[Tensor],
        seeds: Sequence[Gradient] | None,
    ) -> list[Gradient]:
        """One whole backward pass over a `tape.Recording`. Variables appear as their handles."""
        return list(recording.backward(targets, sources, seeds))


class _Thread(threading.local):
    """Each thread has its own, so a tape misses the ops of other threads (WATCH-25)."""

    def __init__(self) -> None:
        self.recorders: list[Recorder] = []
        self.interceptor = Interceptor()
        self.variable_logs: list[dict[int, Any]] = []
        """One for each custom gradient whose body is running: the variables used or watched."""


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


def convert_to_tensor(
    value: TensorLike, dtype: Any = None, dtype_hint: Any = None, name: str | None = None
) -> Tensor:
    """A tensor is returned itself (WATCH-23), a variable is read, and a list of them stacked."""
    if dtype is None and isinstance(value, Tensor):
        return value
    dtype = None if dtype is None else as_dtype(dtype)
    if isinstance(value, Tensor):
        tensor = value
    elif hasattr(value, "__tf_tensor__"):
        tensor = value.__tf_tensor__(dtype or dtype_hint, name)
    elif isinstance(value, list | tuple) and any(map(_holds_tensor, nest.flatten(value))):
        tensor = stack(value)  # WATCH-24
    elif dtype is None and dtype_hint is not None:
        try:
            tensor = Tensor(to_array(value, as_dtype(dtype_hint)))
        except TypeError:
            tensor = Tensor(to_array(value, None))
    else:
        tensor = Tensor(to_array(value, dtype))
    if dtype is not None and tensor.dtype is not dtype:
        raise ValueError(f"Expected a tensor of {dtype.name}, but got one of {tensor.dtype.name}.")
    return tensor


def _holds_tensor(value: Any) -> bool:
    return isinstance(value, Tensor) or hasattr(value, "__tf_tensor__")


def matching(*values: TensorLike) -> Sequence[Tensor]:
    """An op's operands. Those that are not tensors take the first tensor's dtype, if they can."""
    tensors: list[Tensor] = []
    for value in values:
        if not isinstance(value, Tensor):
            model = next(filter(is_tensor, (*values, *tensors)), None)
            value = convert_to_tensor(value, dtype_hint=None if model is None else model.dtype)
        tensors.append(value)
    return tensors


def _stack_kernel(*parts: Array, axis: int) -> Array:
    common_dtype(*parts)
    return np.stack(parts, axis)


def _stack_vjp(g: Tensor, *, axis: int, index: int) -> Tensor:
    return g[(*[slice(None)] * axis, index)]


_stack = Primitive("stack", _stack_kernel, _stack_vjp, saves="nothing", variadic=True)


def stack(values: Any, axis: int = 0, name: str | None = None) -> Tensor:
    if not isinstance(values, list | tuple) or not values:
        return convert_to_tensor(values)
    parts = matching(*values)
    if not -parts[0].ndim - 1 <= axis <= parts[0].ndim:
        raise ValueError(f"Axis {axis} is out of range for a stack of rank {parts[0].ndim + 1}.")
    return _stack(*parts, axis=axis % (parts[0].ndim + 1))
