"""A TensorFlow function and its gradient in one `tf.function`, as a training loop has them."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tapecheck.user.callbacks import ExecutedOp, listening, opened_functions
from tapecheck.user.functions.base import Results, Values, as_array
from tapecheck.user.functions.in_tensorflow import TensorFlowFunction
from tapecheck.user.steps.tf_ops import is_draw


class CompiledStep:
    """Its random ops give the `draws` of the eager run: XLA, and each dtype, would draw others."""

    def __init__(
        self,
        function: TensorFlowFunction,
        examples: Values,
        cotangents: Values,
        draws: Sequence[Any],
        *,
        xla: bool,
        device: str | None,
    ) -> None:
        self._function, self._device = function, device
        inputs = function.prepare(examples)
        self._fed = [i for i, x in enumerate(inputs) if not isinstance(x, tf.Variable)]
        converted = function.standing_in(_with_autograph(function.fn))
        remaining = list(draws)

        def step(*tensors: Any) -> list[Any]:
            given = dict(zip(self._fed, tensors, strict=True))
            seeds = [[tf.constant(cotangent) for cotangent in cotangents]]
            return converted.derivative([given.get(i, x) for i, x in enumerate(inputs)], seeds)

        def pin(call: ExecutedOp) -> list[Any] | None:
            if call.eager or not is_draw(call.op):
                return None
            (output,) = call.outputs
            if not remaining or not output.shape.is_compatible_with(remaining[0].shape):
                raise NotImplementedError("traced, it does not draw the same random numbers")
            return [tf.cast(remaining.pop(0), output.dtype)]

        compiled = tf.function(step, autograph=False, jit_compile=xla)
        # Opened, or the user's own functions would keep a trace with our numbers in it.
        with opened_functions(), listening(pin), tf.device(device):
            self._run = compiled.get_concrete_function(*(inputs[i] for i in self._fed))
        if remaining:
            raise NotImplementedError("traced, it does not draw the same random numbers")

    def __call__(self, values: Values) -> Results:
        inputs = self._function.prepare(values)
        with tf.device(self._device):
            gradients = self._run(*(inputs[i] for i in self._fed))
        return [None if g is None else as_array(g) for g in gradients]


def _with_autograph(fn: Any) -> Any:
    """Only the user's code is converted, and not ours around it."""
    autograph = tf.__internal__.autograph
    plain = getattr(fn, "python_function", fn)
    return lambda *args: autograph.tf_convert(plain, autograph.control_status_ctx())(*args)
