"""A step run again, compiled as it is written or as it is asked, with the draws that it had."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf

from tapecheck.core.arrays import Array
from tapecheck.frameworks.tensorflow.live.function import TensorFlowFunction
from tapecheck.frameworks.tensorflow.live.hooks import ExecutedOp, listening, private
from tapecheck.frameworks.tensorflow.live.raw_ops import is_draw
from tapecheck.frameworks.tensorflow.live.tapes import Request
from tapecheck.frameworks.tensorflow.live.variables import array_of, is_differentiable, unwrapped
from tapecheck.live.seam import AS_WRITTEN, Unrecorded
from tapecheck.live.step import RecordedStep
from tapecheck.numeric.floats import Results, Values, widen


class CompiledStep:
    """Its functions are traced anew, so that the gradients which they take can be seen."""

    def __init__(
        self, function: TensorFlowFunction, step: RecordedStep, mode: str, device: str | None
    ) -> None:
        self._function, self._device, self._is_whole = function, device, step.is_whole
        self._clones: dict[int, tuple[Any, Any]] = {}
        self._is_as_written = mode == AS_WRITTEN
        self._draws = _Draws(step.draws)
        self._seeds = [[tf.constant(cotangent) for cotangent in step.taken[-1].cotangents]]
        self._sums = {
            id(variable): (i, _scratch(tf.zeros_like(function.values[i])))
            for i, variable in function.variables.items()
            if step.is_whole
        }
        self._run = partial(self._gradients, function)
        if not self._is_as_written:
            converted = partial(self._gradients, function.standing_in(_with_autograph(function.fn)))
            self._run = tf.function(converted, autograph=False, jit_compile=mode == "xla")

    def __call__(self, values: Values) -> Results:
        function, protection = self._function, self._function.protection
        if any(values[i].dtype != function.leaves[i].value.dtype for i in function.variables):
            raise NotImplementedError(
                "only Keras's layers, and tensors given as arguments, can be recast"
            )
        if self._is_as_written:  # Otherwise its Python runs only once, in the trace.
            function.guard.rewind()
        inputs = function.prepare(values)
        with (
            protection.traced_anew(self._clones),
            protection.drawing(self._draws.next),
            protection.tapes.listening(self._add if self._is_whole else None),
            listening(self._pin),
            tf.device(self._device),
        ):
            gradients = self._run(
                {i: x for i, x in enumerate(inputs) if i not in function.variables}
            )
        self._draws.require_used()
        sums = dict(self._sums.values())
        results = [sums.get(i) for i in range(len(values))] if self._is_whole else gradients
        return [None if g is None else array_of(g) for g in results]

    def _gradients(self, function: TensorFlowFunction, tensors: Mapping[int, Any]) -> list[Any]:
        inputs = [x for _, x in sorted({**tensors, **function.variables}.items())]
        if not self._is_whole:
            return function.derivative(inputs, self._seeds)
        function.call(inputs)
        return []

    def _add(self, request: Request) -> None:
        gradients = [] if request.is_jacobian else request.answer()
        for source, gradient in zip(request.sources, gradients, strict=False):
            if gradient is not None and id(source) in self._sums:
                self._sums[id(source)][1].assign_add(self._function.part(source, gradient))

    def _pin(self, call: ExecutedOp) -> list[Any] | None:
        return None if call.eager or not is_draw(call.op) else [self._draws.next(*call.outputs)]


class _Draws:
    """XLA, and each dtype, would draw others. A counter serves loops, which are traced once."""

    def __init__(self, draws: Sequence[Any]) -> None:
        dtype = tf.float64 if any(x.dtype.size > 4 for x in draws) else tf.float32
        self._count = sum(x.shape.num_elements() for x in draws)
        self._all = tf.concat([[0], *(tf.reshape(tf.cast(x, dtype), [-1]) for x in draws)], 0)
        self._used = _scratch(tf.constant(0, tf.int64))

    def next(self, like: Any) -> Any:
        size = tf.size(like, tf.int64)
        end = self._used.assign_add(size)
        entries = tf.minimum(tf.range(size) + (end - size + 1), self._count)
        drawn = tf.reshape(tf.gather(self._all, entries), tf.shape(like))
        return tf.ensure_shape(tf.cast(drawn, like.dtype), like.shape)

    def require_used(self) -> None:
        """Those after the last gradient were not recorded, and do not matter."""
        if int(self._used) < self._count:
            raise Unrecorded("compiled, it does not draw the same random numbers")


def handed(function: TensorFlowFunction) -> tuple[list[Results], list[Array]]:
    """Keras's optimisers add up what the replicas give them."""
    sums: dict[int, Array] = {}

    def note(pairs: Iterable[tuple[Any, Any]], scale: float | None) -> None:
        for gradient, variable in (pair for pair in pairs if pair[0] is not None):
            source = unwrapped(variable)
            term = widen(array_of(function.part(source, gradient))) / (scale or 1)
            sums[id(source)] = np.asarray(sums.get(id(source), 0) + term)

    def apply(optimizer: Any, grads: Any, trainable_variables: Any = None) -> None:
        variables = trainable_variables or optimizer._trainable_variables
        note(zip(grads, variables, strict=True), optimizer.loss_scale_factor)

    def apply_gradients(_: Any, grads_and_vars: Any, *args: Any, **kwargs: Any) -> None:
        note(grads_and_vars, None)

    inputs = function.prepare(function.values)
    with ExitStack() as patches:
        for keras in filter(None, map(sys.modules.get, ("keras", "tf_keras"))):
            base = keras.optimizers.Optimizer
            method = apply if hasattr(base, "apply") else apply_gradients
            patches.enter_context(mock.patch.object(base, method.__name__, method))
        result = tf.nest.flatten(function.call(inputs))
    arrays = [
        array_of(y) for y in result if is_differentiable(y) or isinstance(y, tf.IndexedSlices)
    ]
    return [[sums.get(id(x)) for x in inputs]] if sums else [], arrays


def _scratch(value: Any) -> Any:
    """Past any strategy's scope. The guard sets it back before each run, as it does all others."""
    return private("ops.resource_variable_ops", "ResourceVariable")(value, trainable=False)


def _with_autograph(fn: Any) -> Any:
    """Only the user's code is converted, and not ours around it."""
    autograph = tf.__internal__.autograph
    plain = getattr(fn, "python_function", fn)
    return lambda *args: autograph.tf_convert(plain, autograph.control_status_ctx())(*args)
