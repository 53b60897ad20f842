"""Recording a TensorFlow function, and the backward pass of that very run."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from types import FrameType
from typing import Any

import numpy as np
import tensorflow as tf

from tapecheck.core.arrays import Array
from tapecheck.core.errors import UsageError
from tapecheck.user.callbacks import (
    CustomCall,
    ExecutedOp,
    listening,
    opened_functions,
    watching_custom_gradients,
)
from tapecheck.user.functions.base import Results, Values
from tapecheck.user.functions.in_tensorflow import TensorFlowFunction
from tapecheck.user.functions.variables import name_of
from tapecheck.user.steps.composite import CUSTOM, Composite, TracedBackward, free_inputs
from tapecheck.user.steps.step import Floats, Operation, RecordedStep, Slot, downstream, upstream
from tapecheck.user.steps.strangers import moving_strangers
from tapecheck.user.steps.tf_ops import WIDER, RawOp, Reread, array_of, role_of, slot_of, tensor_of
from tapecheck.user.tracing.log import is_write, variables_read
from tapecheck.user.tracing.places import Origin, is_in_a_function, is_library_file, origin_of

_GATHERS = ("ResourceGather", "ResourceGatherNd")


def record(
    function: TensorFlowFunction, values: Values, cotangents: Values, wholes: Collection[str]
) -> RecordedStep:
    """`wholes` names the library's functions that are to be judged as a whole too."""
    inputs = function.prepare(values)
    recorder = _Recorder(wholes)
    sources = [recorder.source(x) for x in inputs]
    with opened_functions(), tf.GradientTape() as tape:
        tape.watch(inputs)
        with recorder.recording():
            outputs = function.outputs(inputs)
    known = {id(x) for x in inputs}
    if made := [name_of(v) for v in tape.watched_variables() if id(v) not in known]:
        raise UsageError(
            f"The function makes new variables each time that it is called, such as {made[0]}: "
            "build the model outside it."
        )
    step = RecordedStep(
        framework="tf",
        operations=recorder.operations,
        sources=sources,
        targets=[recorder.slot(y) for y in outputs],
        cotangents=cotangents,
        spans=recorder.spans(),
        compiled=recorder.compiled,
    )
    watched = dict(zip(sources, inputs, strict=True))
    watched |= {slot: slot.value for slot in _joints(step) if slot not in watched}
    seeds = [tensor_of(g, y.dtype) for g, y in zip(cotangents, outputs, strict=True)]
    try:
        with opened_functions():
            gradients = tape.gradient(outputs, list(watched.values()), seeds)
    except Exception as error:
        step.failure, gradients = error, [None] * len(sources)
    else:
        step.observed = {x: partial(_dense, g) for x, g in zip(watched, gradients, strict=True)}
    # A source with no gradient at all is `why_none`'s to explain.
    live = [x for x, g in zip(sources, gradients, strict=False) if g is not None or step.failure]
    moving, random = moving_strangers(
        function, values, recorder.strangers, [x in live for x in sources]
    )
    for custom, call_again in recorder.customs.items():
        is_leaky = not (moving - recorder.arguments).isdisjoint(custom.inputs)
        if is_leaky or any(part.role == "opaque" for part in custom.parts):
            custom.call_again = call_again
            custom.inputs = [x for x in custom.inputs if x in recorder.arguments or x not in moving]
    behind = upstream(step.operations, step.targets) & moving - random
    for count, (slot, origin) in enumerate(recorder.strangers):
        if slot in behind and not step.hidden:
            step.hidden = origin, [x for x in live if recorder.first_reads.get(x, 0) <= count]
    return step


class _Recorder:
    def __init__(self, wholes: Collection[str] = ()) -> None:
        self.operations: list[Operation] = []
        self.strangers: list[tuple[Slot, Origin]] = []
        """Floats that no op made, with their first use."""
        self.first_reads: dict[Slot, int] = {}
        """How many strangers had been met when each variable was first read."""
        self.customs: dict[Composite, Callable[..., Sequence[Any]]] = {}
        """With the means to call each again."""
        self.arguments: set[Slot] = set()
        """Of those custom gradients."""
        self.compiled = False
        self._slots: dict[int, Slot] = {}
        """By the serial number of a tensor, or of a variable's handle."""
        self._stale: set[int] = set()
        self._wholes = wholes
        self._calls: list[tuple[FrameType, list[Operation]]] = []
        self._is_busy = False

    @contextmanager
    def recording(self) -> Iterator[None]:
        with ExitStack() as hooks:
            hooks.enter_context(listening(self._listen))
            hooks.enter_context(watching_custom_gradients(self._custom_gradient))
            yield

    def source(self, source: Any) -> Slot:
        if isinstance(source, tf.Variable):
            slot = slot_of(tf.raw_ops.ReadVariableOp(resource=source.handle, dtype=source.dtype))
            return self._slots.setdefault(source.handle._id, slot)
        return self.slot(source)

    def slot(self, tensor: Any, origin: Origin | None = None) -> Slot:
        if tensor._id not in self._slots:
            slot = self._slots[tensor._id] = slot_of(tensor)
            if origin and slot.dtype is not None:
                self.strangers.append((slot, origin))
        return self._slots[tensor._id]

    def spans(self) -> dict[Operation, Operation]:
        users: dict[Slot, set[Operation]] = {}
        for op in self.operations:
            for slot in op.inputs:
                users.setdefault(slot, set()).add(op)
        spans: dict[Operation, Operation] = {}
        for frame, body in self._calls:
            made = [slot for op in body for slot in op.outputs if slot.dtype is not None]
            inside = set(body)
            results = [x for x in made if x in body[-1].outputs or users.get(x, inside) - inside]
            if len(body) > 1 and all(op.role in ("plain", "stop") for op in body):
                spans[body[-1]] = Composite(
                    name=frame.f_code.co_name,
                    inputs=free_inputs(body, results),
                    outputs=results,
                    origin=body[0].origin,
                    body=body,
                    results=results,
                )
        return spans

    def _listen(self, call: ExecutedOp) -> None:
        if self._is_busy or not call.eager:
            return
        self._is_busy = True  # Our own reads of variables come here too.
        try:
            self._add(call)
        finally:
            self._is_busy = False

    def _add(self, call: ExecutedOp) -> None:
        name, attrs = call.op, dict(call.attrs)
        if is_write(name):
            self._stale.add(call.inputs[0]._id)
            return
        if not call.outputs or name in ("VariableShape", "VarHandleOp"):
            return
        origin, whole = origin_of(call.frame, self._wholes)
        self.compiled = self.compiled or is_in_a_function(call.frame)
        if name == "ReadVariableOp":
            self._slots[call.outputs[0]._id] = self._read(call.inputs[0], call.outputs[0], origin)
            return
        for tensor, variable in variables_read(call):
            self._slots[tensor._id] = self._read(variable.handle, tensor, origin)
        if name in _GATHERS:
            handle, indices = call.inputs
            table = tf.raw_ops.ReadVariableOp(resource=handle, dtype=call.outputs[0].dtype)
            inputs = [self._read(handle, table, origin), self.slot(indices)]
            if name == "ResourceGather":
                inputs.append(slot_of(tf.constant(attrs.get("batch_dims") or 0)))
            name = "GatherV2" if name == "ResourceGather" else "GatherNd"
        else:
            inputs = [self.slot(tensor, origin) for tensor in call.inputs]
        outputs = [self.slot(tensor) for tensor in call.outputs]
        role = role_of(name, inputs, outputs)
        if any(tensor.dtype == tf.resource for tensor in call.inputs) and call.op not in _GATHERS:
            role = "opaque"
        op = RawOp(name=name, inputs=inputs, outputs=outputs, origin=origin, role=role, attrs=attrs)
        self.operations.append(op)
        if whole and self._calls and self._calls[-1][0] is whole:
            self._calls[-1][1].append(op)
        elif whole:
            self._calls.append((whole, [op]))

    def _read(self, handle: Any, value: Any, origin: Origin) -> Slot:
        """All reads of a variable are one value, until it is written."""
        old = self._slots.get(handle._id)
        if old is not None:
            self.first_reads.setdefault(old, len(self.strangers))
        if old is not None and old.value.dtype != tf.resource and handle._id not in self._stale:
            return old
        self._stale.discard(handle._id)
        new = self._slots[handle._id] = slot_of(value)
        if old is not None and old.dtype is not None:
            link = Reread(name="AssignVariableOp", inputs=[old], outputs=[new], origin=origin)
            self.operations.append(link)
        return new

    @contextmanager
    def _custom_gradient(self, call: CustomCall) -> Iterator[None]:
        """The body's ops stay in the step too, since a gradient penalty may use their results."""
        start = len(self.operations)
        origin, _ = origin_of(call.frame, ())
        yield
        outputs = [self.slot(y) for y in call.outputs]
        ran = self.operations[start:]
        copies = {op.outputs[0]: op.inputs[0] for op in ran if op.outputs[0] in outputs}
        ran = [op for op in ran if op.outputs[0] not in copies]
        self.operations[start:] = ran
        nested = {part for op in ran if isinstance(op, Composite) for part in op.body}
        body = [op for op in ran if op not in nested]
        results = [copies[slot] for slot in outputs]
        arguments = [self.slot(x) for x in call.inputs]
        self.arguments.update(arguments)
        name = _title(call.fn)
        composite = Composite(
            name=name,
            inputs=list(dict.fromkeys([*arguments, *free_inputs(body, results)])),
            outputs=outputs,
            origin=origin,
            role="estimator" if name == "grad_pass_through" else "plain",
            body=body,
            results=results,
            backward=partial(_backward, call.backward, arguments, outputs),
            trace_backward=partial(self._trace_backward, call.backward, arguments, outputs),
            honours_stops=name == "recompute_grad",
        )
        self.operations.append(composite)
        self.customs[composite] = partial(_call_again, call, self._slots)

    def _trace_backward(
        self,
        backward: Callable[..., Any],
        arguments: Sequence[Slot],
        outputs: Sequence[Slot],
        cotangents: Results,
        wanted: Slot,
    ) -> TracedBackward:
        recorder = _Recorder()
        recorder._slots = {key: x for key, x in self._slots.items() if x.value is not None}
        seeds = _seeds(outputs, cotangents)
        with opened_functions(), listening(recorder._listen):
            gradient = backward(*seeds)[arguments.index(wanted)] if wanted in arguments else None
            gradient = None if gradient is None else recorder.slot(tf.convert_to_tensor(gradient))
        return TracedBackward(recorder.operations, list(map(recorder.slot, seeds)), gradient)


def _backward(
    backward: Callable[..., Any],
    arguments: Sequence[Slot],
    outputs: Sequence[Slot],
    cotangents: Results,
    wanted: Collection[Slot],
    moved: Mapping[Slot, Array] | None,
) -> Mapping[Slot, Array]:
    if moved:
        raise NotImplementedError
    with opened_functions():
        gradients = backward(*_seeds(outputs, cotangents))
    sums: dict[Slot, Array] = {}
    for slot, gradient in zip(arguments, gradients, strict=True):
        if slot in wanted and gradient is not None:
            array = array_of(gradient)
            sums[slot] = np.asarray(sums[slot] + array) if slot in sums else array
    return sums


def _title(fn: Callable[..., Any]) -> str:
    """TensorFlow's own are named by the function that users call."""
    code = getattr(fn, "__code__", None)
    if code is not None and is_library_file(code.co_filename):
        return str(code.co_qualname.partition(".")[0])
    return CUSTOM + str(getattr(fn, "__name__", "function"))


def _call_again(
    call: CustomCall, slots: Mapping[int, Slot], moved: Mapping[Slot, Array], floats: Floats
) -> list[Any]:
    unused = set(moved)

    def given(leaf: Any) -> Any:
        slot = slots.get(leaf._id) if isinstance(leaf, tf.Tensor) else None
        if slot is None or slot.dtype is None:
            return leaf
        unused.discard(slot)
        return tensor_of(moved.get(slot, leaf), WIDER[floats].get(leaf.dtype, leaf.dtype))

    arguments = tf.nest.map_structure(given, call.args)
    if unused:
        raise NotImplementedError("it takes this input from a variable or from its closure")
    with opened_functions():
        result, _ = call.fn(*arguments, **call.kwargs)
    return [tf.convert_to_tensor(y) for y in tf.nest.flatten(result)]


def _seeds(outputs: Sequence[Slot], cotangents: Results) -> list[Any]:
    pairs = zip(outputs, cotangents, strict=True)
    return [tf.zeros_like(y.value) if g is None else tensor_of(g, y.value.dtype) for y, g in pairs]


def _dense(gradient: Any) -> Array | None:
    return None if gradient is None else array_of(gradient)


def _joints(step: RecordedStep) -> list[Slot]:
    """The tensors whose gradient is a sum, or comes out of an op that we cannot run again."""
    needed = downstream(step.operations, step.sources)
    uses = Counter(step.targets)
    for op in step.operations:
        if not needed.isdisjoint(op.outputs):
            uses.update([*op.inputs] * (2 if op.role == "opaque" else 1))
    rereads = {op.outputs[0] for op in step.operations if isinstance(op, Reread)}
    joints = (slot for slot, count in uses.items() if count > 1 and slot.dtype is not None)
    return [slot for slot in joints if slot in needed and slot not in rereads]
