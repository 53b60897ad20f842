"""From the log of one run to a step whose ops can be run again, with that run's backward pass."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import FrameType
from typing import Any

import numpy as np
import tensorflow as tf

from tapecheck.core.arrays import Array
from tapecheck.core.errors import UsageError
from tapecheck.frameworks.tensorflow.live.function import TensorFlowFunction
from tapecheck.frameworks.tensorflow.live.hooks import read_unheard
from tapecheck.frameworks.tensorflow.live.log import CUSTOM_CALL, GATHERS, Log, LoggedOp
from tapecheck.frameworks.tensorflow.live.places import CUSTOM_GRADIENT
from tapecheck.frameworks.tensorflow.live.raw_ops import (
    WIDER,
    RawOp,
    Reread,
    role_of,
    slot_of,
    tensor_of,
)
from tapecheck.frameworks.tensorflow.live.variables import array_of, name_of
from tapecheck.live.composite import CUSTOM, Composite, TracedBackward, free_inputs
from tapecheck.live.places import Origin, is_library_file
from tapecheck.live.step import Floats, Operation, RecordedStep, Slot, downstream, upstream
from tapecheck.numeric.floats import Results, Values


def record(
    function: TensorFlowFunction, values: Values, cotangents: Values, wholes: Collection[str]
) -> RecordedStep:
    inputs = function.prepare(values)
    log = Log(keeps=True, sought={*wholes, CUSTOM_GRADIENT})
    builder = _StepBuilder(log)
    sources = [builder.source(x) for x in inputs]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        with log.listening():
            outputs = function.outputs(inputs)
    known = {id(x) for x in inputs}
    if made := [name_of(v) for v in tape.watched_variables() if id(v) not in known]:
        raise UsageError(
            f"The function makes new variables each time that it is called, such as {made[0]}: "
            "build the model outside it."
        )
    operations = builder.operations()
    step = RecordedStep(
        operations=operations,
        sources=sources,
        targets=[builder.slot(y) for y in outputs],
        cotangents=cotangents,
        spans=builder.spans(),
        compiled=any(op.place.in_function for op in log.steps),
        draws=[op.outputs[0].value for op in operations if op.role == "draw"],
    )
    watched = dict(zip(sources, inputs, strict=True))
    watched |= {slot: slot.value for slot in _sums(step) if slot not in watched}
    seeds = [tensor_of(g, y.dtype) for g, y in zip(cotangents, outputs, strict=True)]
    try:
        gradients = tape.gradient(outputs, list(watched.values()), seeds)
    except Exception as error:
        step.failure, gradients = error, [None] * len(sources)
    else:
        step.observed = {x: partial(_dense, g) for x, g in zip(watched, gradients, strict=True)}
    # A source with no gradient at all is `why_none`'s to explain.
    reached = [x for x, g in zip(sources, gradients, strict=False) if g is not None or step.failure]
    _find_hidden_paths(function, values, step, builder, reached)
    return step


def _find_hidden_paths(
    function: TensorFlowFunction,
    values: Values,
    step: RecordedStep,
    builder: "_StepBuilder",
    reached: Collection[Slot],
) -> None:
    """No op shows a trip through NumPy. So change the sources, and see what else changes."""
    log, sources = builder.log, step.sources
    outside = {key: slot for key in log.outside if (slot := builder.slots.get(key))}
    outside = {key: slot for key, slot in outside.items() if slot not in sources}

    def changed(values: Values) -> set[Slot]:
        keys = log.changed_in(function.logged(values, Log(places=False)))
        return {outside[key] for key in keys if key in outside}

    nudged = [_nudged(x) if y in reached else x for x, y in zip(values, sources, strict=True)]
    moving = changed(nudged) if outside else set()
    random = changed(values) if moving else set()
    for custom, call_again in builder.customs.items():
        is_leaky = not (moving - builder.arguments).isdisjoint(custom.inputs)
        if is_leaky or any(part.role == "opaque" for part in custom.parts):
            custom.call_again = call_again
            custom.inputs = [x for x in custom.inputs if x in builder.arguments or x not in moving]
    behind = upstream(step.operations, step.targets) & moving - random
    if first := next((log.outside[key] for key in outside if outside[key] in behind), None):
        read_before = [x for x in reached if builder.first_reads.get(x, 0) <= first.time]
        step.hidden = first.place.origin, read_before


def _nudged(value: Array) -> Array:
    """Each entry keeps its sign, and zeros go up."""
    return np.asarray(np.where(value == 0, 1 / 64, value * 0.96875), value.dtype)


class _StepBuilder:
    def __init__(self, log: Log, slots: Mapping[int, Slot] | None = None) -> None:
        self.log = log
        self.slots = dict(slots or {})
        """By the serial number of a tensor, or of a variable's handle."""
        self.first_reads: dict[Slot, int] = {}
        """When each variable was first read."""
        self.customs: dict[Composite, Callable[..., Sequence[Any]]] = {}
        """With the means to call each again."""
        self.arguments: set[Slot] = set()
        """Of those custom gradients."""
        self._operations: list[Operation] = []
        self._time = 0
        self._stale: set[int] = set()
        self._open: list[tuple[FrameType, int]] = []
        """The custom gradients that are running, and where the ops of each begin."""
        self._wholes: dict[FrameType, list[Operation]] = {}

    def source(self, source: Any) -> Slot:
        if isinstance(source, tf.Variable):
            return self.slots.setdefault(source.handle._id, slot_of(read_unheard(source.handle)))
        return self.slot(source)

    def slot(self, tensor: Any) -> Slot:
        if tensor._id not in self.slots:
            slot = self.slots[tensor._id] = slot_of(tensor)
            slot.is_literal = tensor._id in self.log.outside and not tensor.shape.rank
        return self.slots[tensor._id]

    def operations(self) -> list[Operation]:
        """It takes the tensors over from the log, so that releasing an op frees them."""
        steps = self.log.steps
        while self._time < len(steps):
            logged = steps[self._time]
            self._enter([x for x in logged.place.calls if x.f_code.co_name == CUSTOM_GRADIENT])
            self._add(logged)
            steps[self._time] = LoggedOp(logged.op, (), (), replace(logged.place, calls=()), True)
            self._time += 1
        self._enter([])
        return self._operations

    def spans(self) -> dict[Operation, Operation]:
        users: dict[Slot, set[Operation]] = {}
        for op in self._operations:
            for slot in op.inputs:
                users.setdefault(slot, set()).add(op)
        spans: dict[Operation, Operation] = {}
        while self._wholes:
            frame, body = self._wholes.popitem()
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

    def _add(self, logged: LoggedOp) -> None:
        name, nodes = logged.op, logged.inputs
        if logged.writes:
            self._stale.add(nodes[0].key)
            return
        if not logged.outputs or name in ("VariableShape", "VarHandleOp"):
            return
        origin = logged.place.origin
        if name == "ReadVariableOp":
            self.slots[logged.outputs[0].key] = self._read(nodes[0].key, logged, origin)
            return
        nodes = logged.body or nodes
        inputs = [self.slot(node.tensor) for node in nodes]
        if name in GATHERS:
            if name == "ResourceGather":
                inputs.append(slot_of(tf.constant(logged.attrs.get("batch_dims") or 0)))
            name, nodes = "GatherV2" if name == "ResourceGather" else "GatherNd", ()
        outputs = [self.slot(node.tensor) for node in logged.outputs]
        role = "opaque" if any(x.is_variable for x in nodes) else role_of(name, inputs, outputs)
        op = RawOp(
            name=name, inputs=inputs, outputs=outputs, origin=origin, role=role, attrs=logged.attrs
        )
        self._operations.append(op)
        wholes = (x for x in logged.place.calls if x.f_code.co_name != CUSTOM_GRADIENT)
        if whole := next(wholes, None):
            self._wholes.setdefault(whole, []).append(op)

    def _read(self, handle: int, logged: LoggedOp, origin: Origin) -> Slot:
        """All reads of a variable are one value, until it is written."""
        old = self.slots.get(handle)
        if old is not None:
            self.first_reads.setdefault(old, self._time)
        if old is not None and old.value.dtype != tf.resource and handle not in self._stale:
            return old
        self._stale.discard(handle)
        new = self.slots[handle] = slot_of(logged.outputs[0].tensor)
        if old is not None and old.dtype is not None:
            link = Reread(name="AssignVariableOp", inputs=[old], outputs=[new], origin=origin)
            self._operations.append(link)
        return new

    def _enter(self, calls: Sequence[FrameType]) -> None:
        while self._open and self._open[-1][0] not in calls:
            self._custom_gradient(*self._open.pop())
        self._open += [(call, len(self._operations)) for call in calls[len(self._open) :]]

    def _custom_gradient(self, frame: FrameType, start: int) -> None:
        """The body's ops stay in the step too, since a gradient penalty may use their results."""
        scope = frame.f_locals
        if "actual_grad_fn" not in scope:
            return  # It raised, and the user's code went on.
        ran = self._operations[start:]
        ends = [op for op in ran if op.name == CUSTOM_CALL]
        copies = {op.outputs[0]: op.inputs[0] for op in ends}
        ran = self._operations[start:] = [op for op in ran if op.outputs[0] not in copies]
        nested = {part for op in ran if isinstance(op, Composite) for part in op.body}
        body, outputs, results = (
            [op for op in ran if op not in nested],
            [*copies],
            [*copies.values()],
        )
        arguments = [self.slot(x) for x in scope["input_tensors"]]
        self.arguments.update(arguments)
        name, backward = _title(scope["f"]), scope["actual_grad_fn"]
        composite = Composite(
            name=name,
            inputs=list(dict.fromkeys([*arguments, *free_inputs(body, results)])),
            outputs=outputs,
            origin=replace(ends[0].origin, within=()),
            role="estimator" if name == "grad_pass_through" else "plain",
            body=body,
            results=results,
            backward=partial(_backward, backward, arguments, outputs),
            trace_backward=partial(self._trace_backward, backward, arguments, outputs),
            honours_stops=name == "recompute_grad",
        )
        self._operations.append(composite)
        call = scope["f"], scope["args"], scope["kwargs"]
        self.customs[composite] = partial(_call_again, *call, self.slots)

    def _trace_backward(
        self,
        backward: Callable[..., Any],
        arguments: Sequence[Slot],
        outputs: Sequence[Slot],
        cotangents: Results,
        wanted: Slot,
    ) -> TracedBackward:
        log, seeds = Log(keeps=True), _seeds(outputs, cotangents)
        with log.listening():
            gradient = backward(*seeds)[arguments.index(wanted)] if wanted in arguments else None
            gradient = None if gradient is None else tf.convert_to_tensor(gradient)
        builder = _StepBuilder(log, {k: x for k, x in self.slots.items() if x.value is not None})
        operations, result = builder.operations(), gradient is not None and builder.slot(gradient)
        return TracedBackward(operations, list(map(builder.slot, seeds)), result or None)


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
    fn: Callable[..., Any],
    args: Any,
    kwargs: Any,
    slots: Mapping[int, Slot],
    moved: Mapping[Slot, Array],
    floats: Floats,
) -> list[Any]:
    unused = set(moved)

    def given(leaf: Any) -> Any:
        slot = slots.get(leaf._id) if isinstance(leaf, tf.Tensor) else None
        if slot is None or slot.dtype is None:
            return leaf
        unused.discard(slot)
        return tensor_of(moved.get(slot, leaf), WIDER[floats].get(leaf.dtype, leaf.dtype))

    arguments = tf.nest.map_structure(given, args)
    if unused:
        raise NotImplementedError("it takes this input from a variable or from its closure")
    result, _ = fn(*arguments, **kwargs)
    return [tf.convert_to_tensor(y) for y in tf.nest.flatten(result)]


def _seeds(outputs: Sequence[Slot], cotangents: Results) -> list[Any]:
    pairs = zip(outputs, cotangents, strict=True)
    return [tf.zeros_like(y.value) if g is None else tensor_of(g, y.value.dtype) for y, g in pairs]


def _dense(gradient: Any) -> Array | None:
    return None if gradient is None else array_of(gradient)


def _sums(step: RecordedStep) -> list[Slot]:
    """The tensors whose gradient is a sum, or comes out of an op that we cannot run again."""
    needed = downstream(step.operations, step.sources)
    uses = Counter(step.targets)
    for op in step.operations:
        if not needed.isdisjoint(op.outputs):
            uses.update([*op.inputs] * (2 if op.role == "opaque" else 1))
    rereads = {op.outputs[0] for op in step.operations if isinstance(op, Reread)}
    sums = (slot for slot, count in uses.items() if count > 1 and slot.dtype is not None)
    return [slot for slot in sums if slot in needed and slot not in rereads]
