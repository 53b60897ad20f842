"""The ops that ran inside a tape's block, as a graph over the serial numbers of tensors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np
import tensorflow as tf

from tapecheck.user.callbacks import ExecutedOp
from tapecheck.user.functions.variables import unwrapped
from tapecheck.user.tracing.places import Place, module_of, place_of, stack

CUSTOM = "custom_gradient"


@dataclass(frozen=True)
class Node:
    """A tensor, or the handle that stands for a variable."""

    key: int
    dtype: Any

    @property
    def is_variable(self) -> bool:
        return bool(self.dtype == tf.resource)

    @property
    def is_float(self) -> bool:
        return bool(self.dtype.is_floating or self.dtype.is_complex)

    @property
    def carries_gradients(self) -> bool:
        return self.is_float or self.dtype in (tf.resource, tf.variant)


@dataclass(frozen=True)
class LoggedOp:
    op: str
    inputs: Sequence[Node]
    outputs: Sequence[Node]
    place: Place
    recording: bool
    body: Sequence[Node] = ()
    """What the body of a custom gradient computed. Its gradient goes to `inputs` instead."""
    graph: Any = None
    """That of a traced function."""

    @property
    def writes(self) -> bool:
        """Whether it stores its other inputs in the variable that comes first."""
        return is_write(self.op)

    @property
    def is_traced(self) -> bool:
        return self.op.startswith("__")


@dataclass(frozen=True)
class LoggedWatch:
    time: int
    """How many steps had run."""
    place: Place
    effective: bool


@dataclass(frozen=True)
class ExternalTensor:
    """A float tensor that no op of the log made: a literal, a NumPy value or an older tensor."""

    tensor: Any
    time: int
    place: Place


@dataclass
class Log:
    steps: list[LoggedOp] = field(default_factory=list)
    watches: dict[int, LoggedWatch] = field(default_factory=dict)
    strangers: dict[int, ExternalTensor] = field(default_factory=dict)
    edges: list[tuple[int, Place]] = field(default_factory=list)
    """The serial number and the place at each entry to the block and each exit, in turn."""
    reset: tuple[int, Place] | None = None
    """When and where the tape last forgot everything."""
    marks: dict[int, int] = field(default_factory=dict)
    """The `mark_of` each tensor that an op made."""
    _made: set[int] = field(default_factory=set)

    def add(self, call: ExecutedOp, *, recording: bool) -> None:
        if not call.eager:
            return
        place = place_of(call.frame)
        inputs, outputs = nodes_of(call.inputs), nodes_of(call.outputs)
        for tensor, variable in variables_read(call):
            read = nodes_of([variable]), nodes_of([tensor])
            self._append(LoggedOp("ReadVariableOp", *read, place, recording))
        arguments = _custom_gradient_arguments(call)
        if arguments is not None:
            self._append(LoggedOp(CUSTOM, nodes_of(arguments), outputs, place, recording, inputs))
            return
        for tensor in call.inputs:
            self.meet(tensor, place)
        self._append(LoggedOp(call.op, inputs, outputs, place, recording, graph=_graph_of(call)))
        self.marks.update((y._id, mark) for y in call.outputs if (mark := mark_of(y)))

    def meet(self, tensor: Any, place: Place) -> None:
        for node in nodes_of([tensor]):
            if node.is_float and node.key not in self._made:
                self.strangers.setdefault(node.key, ExternalTensor(tensor, len(self.steps), place))

    def watch(self, tensors: Any, place: Place, *, effective: bool) -> None:
        for node in nodes_of(tf.nest.flatten(tensors, expand_composites=False)):
            known = self.watches.get(node.key)
            if known is None or not known.effective:
                self.watches[node.key] = LoggedWatch(len(self.steps), place, effective)

    def forget(self, place: Place) -> None:
        self.reset = len(self.steps), place
        self.watches.clear()

    def edges_before(self, key: int) -> int:
        """Odd for a tensor that was made inside the block."""
        return sum(serial < key for serial, _ in self.edges)

    def ancestors(self, keys: Iterable[int]) -> set[int]:
        found = set(keys)
        for step in reversed(self.steps):
            results = step.inputs[:1] if step.writes else step.outputs
            if any(node.key in found for node in results):
                found.update(node.key for node in step.inputs)
        return found

    def _append(self, step: LoggedOp) -> None:
        self.steps.append(step)
        self._made.update(node.key for node in step.outputs)


def nodes_of(values: Iterable[Any]) -> list[Node]:
    """Values that are no eager tensors or variables are left out."""
    nodes = []
    for value in map(unwrapped, values):
        if isinstance(value, tf.Variable):
            value = value.handle
        elif isinstance(value, tf.RaggedTensor):
            value = value.flat_values
        elif isinstance(value, tf.IndexedSlices):
            value = value.values
        if isinstance(value, tf.Tensor) and hasattr(value, "numpy"):
            nodes.append(Node(value._id, value.dtype))
    return nodes


def mark_of(tensor: Any) -> int | None:
    """Tells tensors of equal values without keeping them. None for one too plain to tell by."""
    if not (isinstance(tensor, tf.Tensor) and tensor.dtype.is_floating and tensor.shape.rank):
        return None
    flat = np.asarray(tensor).ravel()
    sample = flat[:: flat.size // 251 + 1]
    return hash((tuple(tensor.shape), sample.tobytes())) if (sample != flat[:1]).any() else None


def _graph_of(call: ExecutedOp) -> Any:
    frames = stack(call.frame) if call.op.startswith("__") else ()
    caller = next((frame for frame in frames if frame.f_code.co_name == "_call_flat"), None)
    return getattr(caller.f_locals.get("self"), "graph", None) if caller else None


def is_write(op: str) -> bool:
    updates = ("Assign", "ResourceScatter", "ResourceStridedSliceAssign", "ResourceApply")
    return op.startswith(updates)


def variables_read(call: ExecutedOp) -> list[tuple[Any, Any]]:
    """The inputs that TensorFlow's fast path read from variables, without telling the callbacks."""
    pairs = zip(call.inputs, _raw_inputs(call.frame), strict=False)
    return [(x, raw) for x, raw in pairs if isinstance(raw, tf.Variable) and x.dtype != tf.resource]


def _raw_inputs(frame: FrameType) -> list[Any]:
    """What an op's generated wrapper was given. Its inputs come before its attributes."""
    if ".gen_" not in module_of(frame):
        return []
    names, values = frame.f_code.co_varnames[: frame.f_code.co_argcount], frame.f_locals
    arguments = (values.get(name) for name in names)
    return [item for x in arguments for item in (x if isinstance(x, list | tuple) else [x])]


def _custom_gradient_arguments(call: ExecutedOp) -> list[Any] | None:
    """`tf.custom_gradient` ends in an identity, which it tells the tape came from its inputs."""
    if call.op != "Identity":
        return None
    for frame in stack(call.frame):
        if module_of(frame).endswith(".custom_gradient"):
            if frame.f_code.co_name == "_eager_mode_decorator":
                scope = frame.f_locals
                finished = "variables" in scope
                return [*tf.nest.flatten(scope["args"]), *scope["variables"]] if finished else None
        elif not module_of(frame).startswith("tensorflow."):
            break
    return None
