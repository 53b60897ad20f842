"""Forward mode, derived from the backward functions: no op has a second rule."""

from collections.abc import Sequence
from typing import Any, Self

from reftape import nest
from reftape.conversion import convert_to_tensor
from reftape.door import Gradient, Op, setting, thread
from reftape.ops.creation import ones, zeros
from reftape.tape import GradientTape, Recording, UnconnectedGradients, tensor_of
from reftape.tensor import Tensor
from reftape.variables import Variable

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

    def offer(self, op: Op, inputs: Sequence[Tensor]) -> None:
        needed = [x.id in self.tangents and x.is_differentiable for x in inputs]
        if not any(needed):
            return
        # Only recorders that were entered earlier see how the tangents are computed.
        with setting(recorders=thread.recorders[: thread.recorders.index(self)]):
            tangents = self._push_forward(op, needed)
        for output, tangent in zip(op.outputs, tangents, strict=True):
            # An output keeps its first tangent. So, unlike a tape, an accumulator differentiates
            # the body of a custom gradient, and uses `grad_fn` only where that gave nothing.
            if tangent is not None:
                self.tangents.setdefault(output, convert_to_tensor(tangent))

    def _push_forward(self, op: Op, needed: Sequence[bool]) -> list[Gradient]:
        """The backward function is linear in its cotangents, and its transpose is the JVP."""
        cotangents = [ones(*output_type) for output_type in op.output_types]
        recording = Recording(persistent=False, watch_accessed_variables=False)
        for cotangent in cotangents:
            recording.watch(cotangent)
        with setting(recorders=[*thread.recorders, recording]):
            gradients = op.backward(cotangents, needed)
            pairs = [
                (convert_to_tensor(gradient), self.tangents[x])
                for x, gradient, is_needed in zip(op.inputs, gradients, needed, strict=True)
                if is_needed and gradient is not None
            ]
        targets, seeds = [target for target, _ in pairs], [seed for _, seed in pairs]
        return recording.backward(targets, cotangents, seeds)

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
                return zeros(primal.shape, primal.dtype)
            return tangent

        return nest.map_structure(tangent_of, primals)
