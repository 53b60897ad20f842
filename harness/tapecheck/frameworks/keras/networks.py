"""Networks in Keras's words. Its layers are real ones, with variables and state of their own."""

import re
from collections.abc import Sequence
from textwrap import indent
from typing import ClassVar

from tapecheck.frameworks.jax import networks as on_jax
from tapecheck.frameworks.keras.probes import KerasOnJax, KerasOnTensorFlow, KerasOnTorch
from tapecheck.frameworks.tensorflow import networks as on_tensorflow
from tapecheck.frameworks.torch import networks as on_torch
from tapecheck.networks.words import NetworkWords, Transformation
from tapecheck.ops.row import Call, Op
from tapecheck.probes.printer import filled

_WAYS = ("gradient", "value")  # It has no forward mode of its own.
_STATELESS = """\
    variables = [w for layer in layers for w in layer.trainable_variables]
    count = len(values())

    def of_all(weights):
        with keras.StatelessScope(list(zip(variables, weights[count:]))):
            return loss(*weights[:count])
"""
_IN_TRAINING = """\
import keras


class Block(keras.Layer):
    def __init__(self, f):
        super().__init__(autocast=False)
        self.f, self.built = f, True

    def call(self, *xs):
        return self.f(*xs)


def in_training(loss):
    # As in a model, the layers learn from their caller that they are training.
    return lambda *weights: Block(lambda _: loss(*weights))(np.zeros(1), training=True)
"""
_REMAT_SCOPE = """\
def remat_scope(f, *xs):
    with keras.RematScope("full"):
        block = Block(f)
    return block(*xs)
"""
_COND = """\
def cond(f, x, *xs):
    is_true = keras.ops.cast(keras.ops.reshape(x, (-1,))[0] > 0, "int32") < 2
    return keras.ops.cond(is_true, lambda: f(x, *xs), lambda: -f(x, *xs))
"""
_SCAN = """\
def scan(step, y, scales):
    return keras.ops.scan(lambda y, s: (step(y, s),) * 2, y, scales)[0]
"""
_FORI = """\
def fori_loop(step, y, scales):
    return keras.ops.fori_loop(0, 2, lambda k, y: step(y, scales[k]), y)
"""
_OWN = {
    "remat": Transformation("call", "def remat(f, *xs):\n    return keras.remat(f)(*xs)\n"),
    "remat_scope": Transformation("call", _REMAT_SCOPE),
    "cond": Transformation("call", _COND),
    "vectorized_map": Transformation(
        "each", "def vectorized_map(f, xs):\n    return keras.ops.vectorized_map(f, xs)\n"
    ),
    "ops_map": Transformation("each", "def ops_map(f, xs):\n    return keras.ops.map(f, xs)\n"),
    "scan": Transformation("loop", _SCAN),
    "fori_loop": Transformation("loop", _FORI),
}


class KerasNetworks(NetworkWords):
    widest = "float32"  # Many of its functions cast float64 down.
    prelude = _IN_TRAINING
    training = "in_training(loss)"

    def spelled(self, op: Op, call: Call, layer: str) -> str | None:
        """A probe gives a layer its weights, and here it keeps its own."""
        text = super().spelled(op, call, layer)
        return text and re.sub(r"apply\(block, \w+, ", f"{layer}(", text).replace(
            ", training=True", ""
        )

    def making(self, op: Op, call: Call, layer: str) -> Sequence[str]:
        text = filled(op.setup and op.setup(call, "float32"), call) or ""
        return re.sub(r"\bblock\b", layer, text).splitlines()

    def made_in(self, dtype: str, lines: Sequence[str]) -> Sequence[str]:
        if dtype == "float32":
            return lines
        return [
            f'keras.config.set_dtype_policy("mixed_{dtype}")',
            "try:",
            *(indent(line, "    ") for line in lines),
            "finally:",
            '    keras.config.set_dtype_policy("float32")',
        ]


class KerasNetworksOnTensorFlow(KerasNetworks, on_tensorflow.TensorFlowNetworks):
    probes = KerasOnTensorFlow()
    transformations: ClassVar = _OWN | on_tensorflow.COMPILERS
    derivatives: ClassVar = {
        way: on_tensorflow.TensorFlowNetworks.derivatives[way] for way in _WAYS
    }


class KerasNetworksOnJax(KerasNetworks, on_jax.JaxNetworks):
    probes = KerasOnJax()
    transformations: ClassVar = _OWN | {"jit": on_jax.JIT}
    derivatives: ClassVar = {
        way: on_jax.DERIVATIVE.format(
            of_all=_STATELESS, step=on_jax.STEPS[way], held=" + [w.value for w in variables]"
        )
        for way in _WAYS
    }
    compilers: ClassVar = {"jax": "jax.jit", "jit": "jax.jit"}  # As `fit` does on this back end.


class KerasNetworksOnTorch(KerasNetworks, on_torch.TorchNetworks):
    probes = KerasOnTorch()
    transformations: ClassVar = _OWN
    derivatives: ClassVar = {way: on_torch.TorchNetworks.derivatives[way] for way in _WAYS}
    prelude = f"{_IN_TRAINING}\n\n{on_torch.PRELUDE}"
