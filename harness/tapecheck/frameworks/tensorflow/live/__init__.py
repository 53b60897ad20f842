"""The user's own TensorFlow code."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np
import tensorflow as tf

from tapecheck.core.arrays import Array
from tapecheck.frameworks.tensorflow.live.compiled import CompiledStep, handed
from tapecheck.frameworks.tensorflow.live.function import TensorFlowFunction
from tapecheck.frameworks.tensorflow.live.kinks import kinks_in
from tapecheck.frameworks.tensorflow.live.log import Log
from tapecheck.frameworks.tensorflow.live.protection import Protection
from tapecheck.frameworks.tensorflow.live.recording import record
from tapecheck.frameworks.tensorflow.live.variables import array_of, unwrapped
from tapecheck.frameworks.tensorflow.live.why.trial import explain_leaves
from tapecheck.live.guard import Guard
from tapecheck.live.nests import Opened
from tapecheck.live.seam import Function, Live, Lost, RecordOrder
from tapecheck.live.step import RecordedStep
from tapecheck.numeric.floats import Results, Values

_PRELUDE = """
import tensorflow as tf


def given(name, wide=lambda dtype: dtype, value=None):
    dtype = tf.as_dtype(DTYPES[name])
    return tf.cast(tf.constant(DATA[name] if value is None else value), wide(dtype))


def wider(dtype):
    if dtype.is_complex:
        return tf.complex128 if FLOATS == "float64" else dtype
    return tf.as_dtype(FLOATS) if dtype.is_floating else dtype


def pull_back(x, cotangents):
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = forward(x)
    gradient = tape.gradient(outputs, x, cotangents, unconnected_gradients="zero")
    return tf.convert_to_tensor(gradient)
"""


class TensorFlowLive(Live):
    name, version = "tf", tf.__version__
    libraries = ("tensorflow", "tf_keras")
    model_classes = (
        "tensorflow.python.module.",
        "tensorflow.python.trackable.data_struct",
        "tf_keras.",
    )
    compilers = ("function", "xla")
    prelude = _PRELUDE

    def owns(self, value: Any) -> bool:
        return bool(tf.is_tensor(unwrapped(value)))

    def function(self, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]) -> Function:
        return TensorFlowFunction(self, guard, fn, args)

    def protect(self, guard: Guard) -> None:
        guard.kept[Protection] = Protection(guard)

    def ops_run(self, guard: Guard) -> int:
        return int(guard.kept[Protection].ops_run)

    def array_of(self, value: Any) -> Any:
        return array_of(unwrapped(value))

    def opened(self, nest: Any) -> Opened | None:
        if isinstance(nest, tf.RaggedTensor):
            return [("", nest.flat_values)], lambda parts: nest.with_flat_values(*parts)
        if isinstance(nest, tf.SparseTensor):
            return [("", nest.values)], lambda parts: nest.with_values(*parts)
        return None

    def record(self, function: Any, order: RecordOrder) -> RecordedStep:
        return record(function, order)

    def fast_path(
        self, function: Any, step: RecordedStep, mode: str, device: Any
    ) -> Callable[[Values], Results]:
        return CompiledStep(function, step, mode, device)

    def handed(self, function: Any, step: RecordedStep) -> tuple[list[Results], list[Array]]:
        return handed(function)

    def ops_of(self, spelled: str, operands: Mapping[str, Array]) -> set[str]:
        tensors = {name: tf.constant(operand) for name, operand in operands.items()}
        with (log := Log(places=False)).listening():
            eval(spelled, {"tf": tf, "np": np, **tensors})
        return {step.op for step in log.steps}

    def explain_none(self, function: Any, chosen: Sequence[int]) -> dict[int, Lost]:
        return explain_leaves(function, chosen)

    def kinks(self, function: Any, values: Values) -> Counter[str]:
        return kinks_in(function.logged(values, Log(keeps=True)))

    def devices(self) -> Mapping[str, Any]:
        found = tf.config.list_logical_devices()
        return {x.name.lower().rpartition("device:")[2]: x.name for x in found}

    def names_of(self, op: str) -> set[str]:
        with suppress(AttributeError):
            return {*super().names_of(op), attrgetter(op)(tf).__name__}
        return super().names_of(op)


LIVE = TensorFlowLive()
