"""Probes in Keras's words, differentiated by the back end's own means."""

from collections.abc import Collection
from typing import ClassVar

from tapecheck.frameworks.jax.probes import JaxProbes
from tapecheck.frameworks.tensorflow.probes import TensorFlowProbes
from tapecheck.frameworks.torch.probes import TorchProbes
from tapecheck.ops.row import Op, Spelling
from tapecheck.probes.printer import ProbePrinter

_APPLY = """\
def apply(layer, numbers, *inputs, **options):
    # The layer's weights are the numbers, repeated. Nothing that the call writes is kept.
    weights, start = [], 0
    for variable in layer.trainable_variables:
        places = start + np.arange(np.prod(variable.shape, dtype=int)).reshape(variable.shape)
        weights.append(keras.ops.take(numbers, places % numbers.shape[0]))
        start += places.size
    state = [keras.ops.convert_to_tensor(v) for v in layer.non_trainable_variables]
    return layer.stateless_call(weights, state, *inputs, **options)[0]
"""


class KerasProbes(ProbePrinter):
    homes: ClassVar[Collection[str | None]] = ("keras",)

    def spelling(self, op: Op) -> Spelling | None:
        return op.own or f"{op.name}({', '.join(op.names)}, **args)"

    def imports(self, spelled: str) -> list[str]:
        return [*super().imports(""), "import keras\n", *([_APPLY] if "apply(" in spelled else [])]


class KerasOnTensorFlow(KerasProbes, TensorFlowProbes):
    pass


class KerasOnJax(KerasProbes, JaxProbes):
    # As `fit` does on this back end.
    decorators: ClassVar = {"jax": "@jax.jit\n"}


class KerasOnTorch(KerasProbes, TorchProbes):
    pass
