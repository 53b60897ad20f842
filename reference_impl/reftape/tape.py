"""The gradient tape.

A `Recording` is a list of ops and a table of the tensors that it *tracks*: those that were watched,
and the outputs of its ops. It takes an op that has a tracked input, and differentiates by walking
its ops backwards. A `GradientTape` adds only a slot for one recording, and a switch.

Three things happen elsewhere, and are all that one needs to know of the rest:

- Every op is offered to every recording that is switched on in this thread (`door`).
- A variable is tracked through its handle. Each use runs a read op from the handle to a fresh
  tensor, just after `variable_used` if the variable is trainable (`variables`).
- Backward functions are made of ordinary ops, so a tape that is on while another differentiates
  records them. That is all there is to higher derivatives (NEST-01).
"""

from collections import defaultdict, deque
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import reftape.jacobians as jacobians
import reftape.nest as nest
from reftape.door import Gradient, RecordedOp, UnconnectedGradients, convert_to_tensor, thread
from reftape.dtypes import string
from reftape.errors import InternalError
from reftape.logs import warn_at_most
from reftape.ops.arithmetic import add_n
from reftape.ops.creation import ones, zeros, zeros_like
from reftape.ops.indexing import joined
from reftape.tensor import IndexedSlices, SparseTensor, Tensor
from reftape.variables import Variable, tensor_of


class Recording:
    """What one tape knows. Tensors appear by id."""

    def __init__(self, *, persistent: bool, watch_accessed_variables: bool) -> None:
        self.persistent = persistent
        self.watch_accessed_variables = watch_accessed_variables
        self.ops: list[RecordedOp] = []
        self.tracked: dict[int, RecordedOp | None] = {}
        """For each tracked tensor, the op that made it, or None for a watched leaf."""
        self.variables: dict[int, Variable] = {}

    def watch(self, source: Tensor | Variable) -> None:
        if isinstance(source, Variable):
            self.variables.setdefault(source.handle.id, source)
        self.tracked.setdefault(tensor_of(source).id, None)  # WATCH-22: an entry is left alone.

    def variable_used(self, variable: Variable) -> None:
        if self.watch_accessed_variables:  # WATCH-01, WATCH-11
            self.watch(variable)

    def offer(self, op: RecordedOp, inputs: Sequence[Tensor]) -> None:
        """Take the op if some input is both tracked and differentiable.

        This is the tape's only test of dtypes. It then keeps the ids of all inputs, so a later
        `watch` of one still counts (WATCH-08), and tracks all outputs. So an integer output is
        tracked, yet cannot get the next op recorded (INT-06).
        """
        for x in inputs:
            if x.id in self.tracked and x.is_differentiable:
                self.ops.append(op)
                for output in op.outputs:
                    self.tracked[output] = op
                return

    def ops_behind(self, targets: Sequence[Tensor]) -> dict[RecordedOp, int]:
        """The ops that lead to the targets, each with how often the others use its outputs.

        The sources play no part (NONE-12).
        """
        uses = {self.tracked.get(target.id): 0 for target in targets}
        behind = {}
        for op in reversed(self.ops):
            if op in uses:
                behind[op] = uses[op]
                for maker in map(self.tracked.get, op.inputs):
                    uses[maker] = uses.get(maker, 0) + 1
        return behind

    def backward(
        self, targets: Sequence[Tensor], sources: Sequence[Tensor], seeds: Sequence[Gradient] | None
    ) -> list[Gradient]:
        """The gradient of the targets' sum for each source, or None if nothing reaches it."""
        uses = self.ops_behind(targets)
        contributions = self._seed(targets, sources, seeds, uses)
        if not self.persistent:
            self.ops = []

        def total(tensor: int) -> Gradient:
            # The sum is kept, since the tensor may be a source as well (TARGET-07).
            if len(parts := contributions[tensor]) > 1:
                parts[:] = [_add(parts)]
            return parts[0]

        # An op queues up once all uses of its outputs are done. The order shows in the rows of a
        # sparse gradient, and in when each custom gradient is called.
        ready = deque(op for op, count in uses.items() if not count)
        while ready:
            op = ready.popleft()
            needed = [x in self.tracked for x in op.inputs]
            # An op with no cotangent at all is skipped: this is how None travels (NONE-01).
            if not contributions.keys().isdisjoint(op.outputs):
                # Otherwise the missing ones are zeros: so zeros and NaN travel (TARGET-09).
                cotangents = [
                    total(output) if output in contributions else zeros(*output_type)
                    for output, output_type in zip(op.outputs, op.output_types, strict=True)
                ]
                for x, gradient in zip(op.inputs, op.backward(cotangents, needed), strict=True):
                    if gradient is not None:
                        contributions[x].append(gradient)
            for x in op.inputs:
                if x not in self.tracked:
                    # It keeps nothing (WATCH-04), not even its own seed (NONE-14).
                    contributions.pop(x, None)
                elif (maker := self.tracked[x]) in uses:
                    uses[maker] -= 1
                    if not uses[maker]:
                        ready.append(maker)
        return [total(source.id) if source.id in contributions else None for source in sources]

    def _seed(
        self,
        targets: Sequence[Tensor],
        sources: Sequence[Tensor],
        seeds: Sequence[Gradient] | None,
        ops: Container[RecordedOp],
    ) -> defaultdict[int, list[Gradient]]:
        """The first contributions. A repeated target gets one each time (TARGET-05)."""
        contributions: defaultdict[int, list[Gradient]] = defaultdict(list)
        for position, target in enumerate(targets):
            maker = self.tracked.get(target.id)
            if seeds is not None:
                contributions[target.id].append(seeds[position])  # TARGET-12, TARGET-13: unchecked.
            elif maker is not None and maker not in ops:
                raise InternalError("An earlier backward pass failed, and emptied this tape.")
            elif maker is not None or any(target is source for source in sources):  # NONE-13
                seed = None if target.dtype is string else ones(target.shape, target.dtype)
                contributions[target.id].append(seed)
        return contributions


def _add(gradients: Sequence[Gradient]) -> Gradient:
    """A sum of contributions, which stays sparse only if they all are (WATCH-21)."""
    if all(isinstance(gradient, IndexedSlices) for gradient in gradients):
        return joined(gradients)
    if not all(isinstance(gradient, Tensor | IndexedSlices) for gradient in gradients):
        raise AssertionError("Only tensors and IndexedSlices add up.")  # CUSTOM-04, TARGET-13
    return add_n(gradients)


class GradientTape:
    """A slot for a recording, and a switch. The whole life cycle follows from those two.

    The slot is empty before the first entry, and again once a default tape has been used. Switching
    on fills an empty slot with a blank recording (PERSIST-08, PERSIST-12), and otherwise resumes
    the one that is there (PERSIST-07).
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self.persistent = persistent
        self._watch_accessed_variables = watch_accessed_variables
        self.recording: Recording | None = None
        self.is_on = False
        self._variables: tuple[Variable, ...] = ()

    def __enter__(self) -> Self:
        self._switch_on()
        return self

    def __exit__(self, *exception: object) -> None:
        if self.is_on:
            self._switch_off()

    def _switch_on(self) -> None:
        if self.is_on:
            raise ValueError("This tape is already recording.")
        if self.recording is None:
            self.recording = Recording(
                persistent=self.persistent, watch_accessed_variables=self._watch_accessed_variables
            )
        thread.recorders = [*thread.recorders, self.recording]
        self.is_on = True

    def _switch_off(self) -> None:
        if not self.is_on:
            raise ValueError("This tape is not recording.")  # PERSIST-09, PERSIST-11
        # NEST-05: tapes may leave in any order.
        thread.recorders = [other for other in thread.recorders if other is not self.recording]
        self.is_on = False

    def live_recording(self) -> Recording:
        if self.recording is None:  # PERSIST-01
            raise RuntimeError(
                "This tape was never entered, or is used up: "
                "a non-persistent tape computes one set of gradients or Jacobians."
            )
        return self.recording

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Pause this tape, and no other (NEST-04)."""
        self.live_recording()
        self._switch_off()
        try:
            yield
        finally:
            self._switch_on()

    @contextmanager
    def resumed(self) -> Iterator[None]:
        """Record for a moment, whether or not the tape is on. Jacobians need it (JAC-04)."""
        if self.is_on:
            yield
        else:
            with self:
                yield

    def reset(self) -> None:
        """Start again with a blank recording (PERSIST-09)."""
        self._switch_off()
        self.recording = None
        self._switch_on()

    def watch(self, tensor: Any) -> None:
        for leaf in nest.flatten(tensor):
            source = leaf.values if isinstance(leaf, IndexedSlices | SparseTensor) else leaf
            if not isinstance(source, Tensor | Variable):  # WATCH-06
                raise ValueError(f"Only tensors and variables can be watched, not {leaf!r}.")
            if not source.dtype.is_differentiable:  # INT-02
                warn_at_most(
                    5, "The dtype of a watched tensor must be floating, not %r.", leaf.dtype
                )
            if self.recording is None:  # WATCH-09
                raise AttributeError("This tape was never entered, or is used up.")
            # WATCH-10: it takes effect only while some tape is on, be it another one.
            if any(isinstance(recorder, Recording) for recorder in thread.recorders):
                self.recording.watch(source)
            if isinstance(source, Variable):
                source.tell_custom_gradients()

    def watched_variables(self) -> tuple[Variable, ...]:
        """In order of construction (WATCH-12). A used-up tape remembers them (WATCH-13)."""
        if self.recording is not None:
            variables = self.recording.variables
            self._variables = tuple(variables[handle] for handle in sorted(variables))
        return self._variables

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    ) -> Any:
        """The gradient of the sum of all targets, in the structure of `sources`."""
        recording = self.start_answer()
        # PERSIST-05: a call that is refused here has not used the tape up.
        targets = [tensor_of(leaf) for leaf in nest.flatten(target)]
        flat_sources = [tensor_of(leaf) for leaf in nest.flatten(sources)]
        seeds = None if output_gradients is None else _seeds(output_gradients, len(targets))
        unconnected = UnconnectedGradients(unconnected_gradients)  # NONE-03

        gradients = thread.interceptor.backward(recording, targets, flat_sources, seeds)
        self.finish_answer()  # PERSIST-06: not reached if a backward function raises.

        if unconnected is UnconnectedGradients.ZERO:
            # NONE-02: this is an op on the source, which other tapes see like any other.
            gradients = [
                zeros_like(source) if gradient is None else gradient
                for source, gradient in zip(nest.flatten(sources), gradients, strict=True)
            ]
        return nest.pack_sequence_as(sources, gradients)

    def start_answer(self) -> Recording:
        """Inside its own block a default tape stops, and a persistent one records itself."""
        recording = self.live_recording()
        if self.is_on and self.persistent:  # PERSIST-04
            warn_at_most(1, "Calling gradient inside a persistent tape's block records it too.")
        elif self.is_on:  # PERSIST-03
            self._switch_off()
        return recording

    def finish_answer(self) -> None:
        """A default tape empties its slot, which frees all that it saved (PERSIST-14)."""
        if not self.persistent:
            self.watched_variables()
            self.recording = None

    jacobian = jacobians.jacobian
    batch_jacobian = jacobians.batch_jacobian


def _seeds(output_gradients: Any, targets: int) -> list[Gradient]:
    """Seeds are flattened by themselves, and paired with the targets by position (TARGET-11)."""
    # A variable among them is read, and so watched, even if the call is then refused.
    seeds = [None if x is None else convert_to_tensor(x) for x in nest.flatten(output_gradients)]
    if len(seeds) != targets:
        raise ValueError(f"There are {targets} targets, but {len(seeds)} output gradients.")
    return seeds
