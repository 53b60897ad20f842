"""From a log to ops that can be run again, with each custom gradient as one."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import FrameType
from typing import Any

import tensorflow as tf

from tapecheck.core.arrays import Array
from tapecheck.frameworks.tensorflow.live.hooks import read_unheard
from tapecheck.frameworks.tensorflow.live.log import CUSTOM_CALL, GATHERS, Log, LoggedOp
from tapecheck.frameworks.tensorflow.live.places import CUSTOM_GRADIENT
from tapecheck.frameworks.tensorflow.live.raw_ops import (
    WIDER,
    RawOp,
    Reread,
    as_asked,
    role_of,
    seeds_for,
    slot_of,
    summed,
    tensor_of,
)
from tapecheck.frameworks.tensorflow.live.tables import Rows
from tapecheck.frameworks.tensorflow.live.variables import handles_of
from tapecheck.live.composite import CUSTOM, Composite, TracedBackward, free_inputs, is_sampler
from tapecheck.live.places import Origin, is_library_file
from tapecheck.live.step import Floats, Operation, Slot
from tapecheck.numeric.floats import Results


class StepBuilder:
    def __init__(self, log: Log, slots: Mapping[int, Slot] | None = None) -> None:
        self.log = log
        self.slots = dict(slots or {})
        """By the serial number of a tensor, or of a variable's handle."""
        self.tables: dict[Slot, Rows] = {}
        self.first_reads: dict[Slot, int] = {}
        """When each variable was first read."""
        self.customs: dict[Composite, Callable[..., Sequence[Any]]] = {}
        """With the means to call each again."""
        self.arguments: set[Slot] = set()
        """Of those custom gradients."""
        self.sights: dict[Operation, Mapping[int, bool]] = {}
        self.has_reread = False
        """Whether a trainable variable was read again after a write."""
        self._first_seen: dict[tuple[int, int], Slot] = {}
        self._operations: list[Operation] = []
        self._time = 0
        self._stale: set[int] = set()
        self._open: list[tuple[FrameType, int]] = []
        """The custom gradients that are running, and where the ops of each begin."""
        self._wholes: dict[FrameType, list[Operation]] = {}

    def source(self, source: Any, rows: Rows | None = None) -> Slot:
        if isinstance(source, tf.Variable):
            handles = handles_of(source)
            slot = self.slots.get(handles[0]._id) or slot_of(
                rows.of(source) if rows else read_unheard(handles[0])
            )
            self.tables |= {slot: rows} if rows else {}
            self.slots.update((handle._id, slot) for handle in handles)
            return slot
        return self.slot(source)

    def current(self, source: Any, seen_by: int = 0) -> Slot:
        """Of a variable, the value that this tape saw first, or else the last that was read."""
        keys = [x._id for x in handles_of(source)] if isinstance(source, tf.Variable) else []
        seen = (self._first_seen.get((key, seen_by)) for key in keys)
        return next(filter(None, seen), None) or self.source(source)

    def slot(self, tensor: Any) -> Slot:
        if tensor._id not in self.slots:
            slot = self.slots[tensor._id] = slot_of(tensor)
            slot.is_literal = tensor._id in self.log.outside and not tensor.shape.rank
        return self.slots[tensor._id]

    def operations(self) -> list[Operation]:
        """Those that have run so far. The log lets go of their frames."""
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
            slot = self.slots[logged.outputs[0].key] = self._read(nodes[0].key, logged, origin)
            for tape in logged.sight:
                self._first_seen.setdefault((nodes[0].key, tape), slot)
            return
        nodes = logged.body or nodes
        inputs = [self.slot(node.tensor) for node in nodes]
        if inputs and inputs[0] in self.tables and logged.rows is not None:
            with self.log.muted():
                inputs[1] = slot_of(self.tables[inputs[0]].places(logged.rows))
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
        self.sights[op] = logged.sight
        wholes = (x for x in logged.place.calls if x.f_code.co_name != CUSTOM_GRADIENT)
        if whole := next(wholes, None):
            self._wholes.setdefault(whole, []).append(op)

    def _read(self, handle: int, logged: LoggedOp, origin: Origin) -> Slot:
        """All reads of a variable are one value, until it is written."""
        old = self.slots.get(handle)
        if old is not None:
            self.first_reads.setdefault(old, self._time)
        is_same = handle not in self._stale or old in self.tables
        if old is not None and old.value.dtype != tf.resource and is_same:
            return old
        self._stale.discard(handle)
        new = self.slots[handle] = slot_of(logged.outputs[0].tensor)
        if old is not None and old.dtype is not None:
            link = Reread(name="AssignVariableOp", inputs=[old], outputs=[new], origin=origin)
            self._operations.append(link)
            self.has_reread |= bool(getattr(self.log.variables.get(handle), "trainable", False))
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
            role="estimator" if name == "grad_pass_through" or is_sampler(body) else "plain",
            body=body,
            results=results,
            backward=partial(_backward, backward, arguments, outputs),
            trace_backward=partial(self._trace_backward, backward, arguments, outputs),
            honours_stops=name == "recompute_grad",
        )
        self._operations.append(composite)
        self.sights[composite] = self.sights[ends[0]]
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
        log, seeds = Log(keeps=True), seeds_for(outputs, cotangents)
        with log.listening():
            gradient = backward(*seeds)[arguments.index(wanted)] if wanted in arguments else None
            gradient = None if gradient is None else tf.convert_to_tensor(gradient)
        builder = StepBuilder(log, self.slots)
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
    gradients = as_asked(lambda: backward(*seeds_for(outputs, cotangents)))
    return summed(zip(arguments, gradients, strict=True), wanted)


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
