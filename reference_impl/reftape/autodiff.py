"""Forward mode, derived from the backward functions: no op has a second rule."""

from collections.abc import Sequence
from typing import Any, Self

import reftape.nest as nest
from reftape.door import (
    Gradient,
    RecordedOp,
    UnconnectedGradients,
    convert_to_tensor,
    setting,
    thread,
)
from reftape.ops.creation import ones, zeros, zeros_like
from reftape.tape import GradientTape, Recording
from reftape.tensor import Tensor
from reftape.variables import Variable, tensor_of

__all__ = ["ForwardAccumulator", "GradientTape"]


class ForwardAccumulator:
    """Carries a tangent along with each tensor that depends on the primals (NEST-11)."""

    def __init__(self, primals: Any, tangents: Any) -> None:
        self.is_on = False
        self.tangents: dict[int, Gradient] = {}
        nest.assert_same_structure(primals, tangents)
        for primal, tangent in zip(nest.flatten(primals), nest.flatten(tangents), strict=True):
            if tensor_of(primal).id in self.tangents:
                raise ValueError("A primal is listed twice: give it the sum of its tangents.")
            self.tangents[tensor_of(primal).id] = convert_to_tensor(tangent, primal.dtype)

    def __enter__(self) -> Self:
        if self.is_on:
            raise ValueError("This accumulator is already recording.")
        thread.recorders = [*thread.recorders, self]
        self.is_on = True
        return self

    def __exit__(self, *exception: object) -> None:
        thread.recorders = [other for other in thread.recorders if other is not self]
        self.is_on = False

    def variable_used(self, variable: Variable) -> None:
        """An accumulator watches nothing by itself."""

    def offer(self, op: RecordedOp, inputs: Sequence[Tensor]) -> None:
        given = [self.tangents.get(x.id) if x.is_differentiable else None for x in inputs]
        if all(tangent is None for tangent in given):
            return
        # Only recorders that were entered earlier see how the tangents are computed.
        earlier = thread.recorders[: thread.recorders.index(self)]
        if earlier:
            # To them a constant has a tangent of zeros, so the JVP of `3 * x` reads `x`, and its
            # derivative is zero where that of the gradient is None (NEST-06).
            given = [
                zeros(x.shape, x.dtype) if tangent is None and x.is_differentiable else tangent
                for x, tangent in zip(inputs, given, strict=True)
            ]
        with setting(recorders=earlier):
            tangents = _push_forward(op, given)
        for output, tangent in zip(op.outputs, tangents, strict=True):
            # An output keeps its first tangent. So, unlike a tape, an accumulator differentiates
            # the body of a custom gradient, and uses `grad_fn` only where that gave nothing.
            if tangent is not None:
                self.tangents.setdefault(output, convert_to_tensor(tangent))

    def jvp(
        self,
        primals: Any,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    ) -> Any:
        """The tangents of tensors computed so far, in their structure."""
        unconnected = UnconnectedGradients(unconnected_gradients)

        def tangent_of(primal: Any) -> Gradient:
            tangent = self.tangents.get(tensor_of(primal).id)
            if tangent is None and unconnected is UnconnectedGradients.ZERO:
                return zeros_like(primal)  # NONE-02
            return tangent

        return nest.map_structure(tangent_of, primals)


def _push_forward(op: RecordedOp, tangents: Sequence[Gradient]) -> list[Gradient]:
    """The backward function is linear in its cotangents, and its transpose is the JVP."""
    cotangents = [ones(*output_type) for output_type in op.output_types]
    recording = Recording(persistent=False, watch_accessed_variables=False)
    for cotangent in cotangents:
        recording.watch(cotangent)
    with setting(recorders=[*thread.recorders, recording]):
        gradients = op.backward(cotangents, [tangent is not None for tangent in tangents])
        pairs = [
            (convert_to_tensor(gradient), tangent)
            for gradient, tangent in zip(gradients, tangents, strict=True)
            if gradient is not None and tangent is not None
        ]
    targets, seeds = [target for target, _ in pairs], [seed for _, seed in pairs]
    return recording.backward(targets, cotangents, seeds)
