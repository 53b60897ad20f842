"""A TensorFlow function and its gradient in one `tf.function`, as a training loop has them."""

from typing import Any

import tensorflow as tf

from tapecheck.frameworks.tensorflow.live.function import TensorFlowFunction
from tapecheck.frameworks.tensorflow.live.hooks import ExecutedOp, listening
from tapecheck.frameworks.tensorflow.live.raw_ops import is_draw
from tapecheck.frameworks.tensorflow.live.variables import array_of
from tapecheck.live.step import RecordedStep
from tapecheck.numeric.floats import Results, Values


class CompiledStep:
    """Its random ops give the draws of the eager run: XLA, and each dtype, would draw others."""

    def __init__(
        self,
        function: TensorFlowFunction,
        examples: Values,
        step: RecordedStep,
        *,
        xla: bool,
        device: str | None,
    ) -> None:
        self._function, self._device = function, device
        inputs = function.prepare(examples)
        self._fed = [i for i, x in enumerate(inputs) if not isinstance(x, tf.Variable)]
        converted = function.standing_in(_with_autograph(function.fn))
        remaining = list(step.draws)

        def gradient(*tensors: Any) -> list[Any]:
            given = dict(zip(self._fed, tensors, strict=True))
            seeds = [[tf.constant(cotangent) for cotangent in step.cotangents]]
            return converted.derivative([given.get(i, x) for i, x in enumerate(inputs)], seeds)

        def pin(call: ExecutedOp) -> list[Any] | None:
            if call.eager or not is_draw(call.op):
                return None
            (output,) = call.outputs
            if not remaining or not output.shape.is_compatible_with(remaining[0].shape):
                raise NotImplementedError("traced, it does not draw the same random numbers")
            return [tf.cast(remaining.pop(0), output.dtype)]

        compiled = tf.function(gradient, autograph=False, jit_compile=xla)
        with listening(pin), tf.device(device):
            self._run = compiled.get_concrete_function(*(inputs[i] for i in self._fed))
        if remaining:
            raise NotImplementedError("traced, it does not draw the same random numbers")

    def __call__(self, values: Values) -> Results:
        inputs = self._function.prepare(values)
        with tf.device(self._device):
            gradients = self._run(*(inputs[i] for i in self._fed))
        return [None if g is None else array_of(g) for g in gradients]


def _with_autograph(fn: Any) -> Any:
    """Only the user's code is converted, and not ours around it."""
    autograph = tf.__internal__.autograph
    plain = getattr(fn, "python_function", fn)
    return lambda *args: autograph.tf_convert(plain, autograph.control_status_ctx())(*args)
