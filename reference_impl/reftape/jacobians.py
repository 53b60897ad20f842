"""Jacobians: one backward pass for each entry of the target, from a one-hot seed (JAC-09).

TensorFlow runs those passes in a loop or, by default, traces one and vectorises it ("pfor"). The
numbers are the same, so here both are a loop, and only their errors differ (JAC-06 to JAC-08).
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Protocol

import numpy as np

import reftape.nest as nest
from reftape.door import UnconnectedGradients, convert_to_tensor, stack, thread
from reftape.errors import InvalidArgumentError, StagingError
from reftape.ops.arrays import transpose
from reftape.ops.creation import zeros, zeros_like
from reftape.ops.kernels import reshape
from reftape.tensor import Array, Tensor, fresh_id, symbolic_after
from reftape.variables import tensor_of


class AnsweringTape(Protocol):
    """What a Jacobian needs of the `GradientTape` whose method it is."""

    persistent: bool

    def live_recording(self) -> Any: ...
    def resumed(self) -> AbstractContextManager[None]: ...
    def start_answer(self) -> Any: ...
    def finish_answer(self) -> None: ...


def jacobian(
    tape: AnsweringTape,
    target: Any,
    sources: Any,
    unconnected_gradients: Any = "none",
    parallel_iterations: int | None = None,
    experimental_use_pfor: bool = True,
) -> Any:
    """For each source, a tensor of shape `target.shape + source.shape`, or None (JAC-01)."""
    tape.live_recording()
    shape = target.shape  # JAC-03: a list has none.
    with tape.resumed():
        flat = reshape(target, [-1])
    flat_sources = nest.flatten(sources)
    seeds = np.eye(math.prod(shape))
    if experimental_use_pfor:
        _check_chunks(tape, len(seeds), parallel_iterations, ValueError)
    stacks = _stacked_gradients(
        tape, flat, seeds, flat_sources, unconnected_gradients, pfor=experimental_use_pfor
    )
    for rows, source in zip(stacks, flat_sources, strict=True):
        if rows is not None and rows.shape[1:] != source.shape:  # Unlike `gradient`: CUSTOM-04.
            raise ValueError(f"A gradient of shape {rows.shape[1:]} does not fit {source.shape}.")
    return nest.pack_sequence_as(
        sources,
        [None if rows is None else reshape(rows, shape + rows.shape[1:]) for rows in stacks],
    )


def batch_jacobian(
    tape: AnsweringTape,
    target: Any,
    source: Any,
    unconnected_gradients: Any = "none",
    parallel_iterations: int | None = None,
    experimental_use_pfor: bool = True,
) -> Tensor:
    """The Jacobian of each row of the target for the same row of the source (JAC-10).

    A seed picks a whole column of the target, so rows that do mix are summed (JAC-12).
    """
    tape.live_recording()
    if len(target.shape) < 2 or len(source.shape) < 2 or target.shape[0] != source.shape[0]:
        raise ValueError(
            "The target and the source need rank 2 or more and the same first dimension, "
            f"but have the shapes {target.shape} and {source.shape}."
        )
    batch = target.shape[0]
    width = math.prod(target.shape) // batch
    convert_to_tensor(source)  # WATCH-14: the tapes that are on now watch it, if it is a variable.
    with tape.resumed():
        table = reshape(target, [batch, width])
    seeds = np.broadcast_to(np.eye(width)[:, np.newaxis], (width, batch, width))
    if experimental_use_pfor:
        _check_chunks(tape, width, parallel_iterations, RuntimeError)
    (columns,) = _stacked_gradients(
        tape, table, seeds, [source], unconnected_gradients, pfor=experimental_use_pfor
    )
    shape = target.shape + source.shape[1:]
    if columns is None:
        return zeros(shape, target.dtype)  # JAC-11
    if width or experimental_use_pfor:  # A loop that never ran has no batch axis to bring forward.
        columns = transpose(columns, [1, 0, *range(2, columns.ndim)])
    return reshape(columns, shape)


def _stacked_gradients(
    tape: AnsweringTape,
    target: Tensor,
    seeds: Array,
    sources: Sequence[Any],
    unconnected_gradients: Any,
    *,
    pfor: bool,
) -> list[Tensor | None]:
    """For each source, its dense gradients from all the seeds, stacked. It counts as one answer."""
    count = len(seeds)
    if not pfor and not tape.persistent:
        raise RuntimeError("A Jacobian with experimental_use_pfor=False needs a persistent tape.")
    if not pfor and count == 0:
        # JAC-07: with no pass to go by, the loop takes each source for a connected float32 scalar.
        return [zeros([0]) for _ in sources]

    recording = tape.start_answer()
    handles = [tensor_of(source) for source in sources]
    unconnected = UnconnectedGradients(unconnected_gradients)
    # Traced, an empty target still takes one pass, to learn which sources are connected.
    seeds = seeds if count else np.zeros((1, *target.shape))
    recording.persistent = True
    try:
        with _as_if_traced() if pfor else nullcontext():
            rows = [
                thread.interceptor.backward(recording, [target], handles, [seed])
                for seed in map(Tensor, seeds.astype(target.dtype.as_numpy_dtype))
            ]
    finally:
        recording.persistent = tape.persistent
        if not tape.persistent:
            recording.ops = []  # PERSIST-06
    tape.finish_answer()

    stacks: list[Tensor | None] = []
    for source, gradients in zip(sources, zip(*rows, strict=True), strict=True):
        if gradients[0] is not None:
            stacks.append(stack(gradients) if count else stack(gradients)[:0])
        elif unconnected is UnconnectedGradients.NONE:
            stacks.append(None)
        elif pfor:
            stacks.append(zeros((count, *source.shape), source.dtype))
        else:  # NONE-02: outside a trace the zeros are an op on the source.
            stacks.append(stack([zeros_like(source)] * count))
    if not pfor and any(each is not None and each.dtype is not target.dtype for each in stacks):
        raise InvalidArgumentError("The loop collects the rows in the target's dtype.")  # JAC-07
    return stacks


def _check_chunks(
    tape: AnsweringTape, rows: int, chunk: int | None, refusal: type[Exception]
) -> None:
    """JAC-06: whole chunks are traced apart from the remainder, even an empty one."""
    if chunk is not None and chunk <= 1:
        raise ValueError("parallel_iterations must be None or greater than 1.")
    if chunk is not None and rows >= chunk and not tape.persistent:
        tape.start_answer()
        tape.finish_answer()
        raise refusal("Chunks take two answers, so they need a persistent tape.")


@contextmanager
def _as_if_traced() -> Iterator[None]:
    """JAC-08: a traced backward function sees no values, and some of its errors are wrapped."""
    before = symbolic_after.set(fresh_id())
    try:
        yield
    except KeyError:
        raise
    except (LookupError, ArithmeticError) as error:
        raise StagingError(str(error)) from error
    finally:
        symbolic_after.reset(before)
