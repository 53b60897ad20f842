"""The ops that ran, as a graph over the serial numbers of tensors. It is our one record of them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from types import FrameType
from typing import Any

import numpy as np
import tensorflow as tf

from tapecheck.frameworks.tensorflow.live.hooks import ExecutedOp, listening, read_unheard
from tapecheck.frameworks.tensorflow.live.places import CUSTOM_GRADIENT, Place, place_of, self_of
from tapecheck.frameworks.tensorflow.live.variables import unwrapped, whole_variable
from tapecheck.live.places import module_of, stack

CUSTOM_CALL = "custom_gradient"
GATHERS = ("ResourceGather", "ResourceGatherNd")

_WRITES = ("Assign", "ResourceScatter", "ResourceStridedSliceAssign", "ResourceApply")
_UNPLACED = Place("", 0, compile("", "", "exec"))

# A variable's own method is at most so many calls above the op that reads it.
_NEAREST_FRAMES = 6


@dataclass(frozen=True)
class Node:
    """A tensor, or the handle that stands for a variable."""

    key: int
    dtype: Any
    tensor: Any = field(default=None, compare=False)
    """Itself, in a log that keeps them."""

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
    attrs: Mapping[str, Any] = field(default_factory=dict)
    sight: Mapping[int, bool] = field(default_factory=dict)
    rows: Any = None
    """The indices, if it looks up rows."""

    @property
    def writes(self) -> bool:
        """Whether it stores its other inputs in the variable that comes first."""
        return self.op.startswith(_WRITES)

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
class OutsideValue:
    """A float tensor that no op of the log made: a literal, a NumPy value or an older tensor."""

    tensor: Any
    time: int
    place: Place


@dataclass(kw_only=True)
class Log:
    keeps: bool = False
    """Whether to hold on to each tensor, and each op's attributes, so that it can be run again."""
    places: bool = True
    """Otherwise only outside values get a place, which saves most of the time."""
    sought: Collection[str] = ()
    """As for `place_of`."""
    sight: Callable[[], Mapping[int, bool]] = dict
    """As `Tapes.sight`."""
    tables: Collection[int] = ()
    """The handles of variables that are too large to read whole."""
    steps: list[LoggedOp] = field(default_factory=list)
    watches: dict[int, LoggedWatch] = field(default_factory=dict)
    outside: dict[int, OutsideValue] = field(default_factory=dict)
    variables: dict[int, Any] = field(default_factory=dict)
    """Those that were read, by their handles."""
    edges: list[tuple[int, Place]] = field(default_factory=list)
    """The serial number and the place at each entry to a tape's block and each exit, in turn."""
    reset: tuple[int, Place] | None = None
    """When and where the tape last forgot everything."""
    marks: dict[int, int] = field(default_factory=dict)
    """The `mark_of` each tensor that an op made in such a block."""
    made: set[int] = field(default_factory=set)
    """The tensors that are no outside values."""
    _is_muted: bool = False

    def listening(
        self, is_recording: Callable[[], bool] = lambda: True
    ) -> AbstractContextManager[None]:
        def hear(call: ExecutedOp) -> None:
            if call.eager and not self._is_muted:
                self._add(call, is_recording())

        return listening(hear)

    @contextmanager
    def muted(self, is_on: bool = True) -> Iterator[None]:
        before, self._is_muted = self._is_muted, is_on or self._is_muted
        try:
            yield
        finally:
            self._is_muted = before

    def meet(self, tensor: Any, place: Place | FrameType) -> None:
        for node in nodes_of([tensor]):
            if node.is_float and node.key not in self.made and node.key not in self.outside:
                place = place if isinstance(place, Place) else place_of(place)
                self.outside[node.key] = OutsideValue(tensor, len(self.steps), place)

    def changed_in(self, other: "Log") -> set[int]:
        """The outside values that are others in another run, for as long as it takes our path."""
        changed = set()
        for (key, old), new in zip(self.outside.items(), other.outside.values(), strict=False):
            if old.place != new.place:
                break
            if old.tensor.numpy().tobytes() != new.tensor.numpy().tobytes():
                changed.add(key)
        return changed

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

    def ancestors(self, keys: Iterable[int], *, by_writes: bool = True) -> set[int]:
        found = set(keys)
        for step in reversed(self.steps):
            results = step.inputs[:1] if step.writes else step.outputs
            if any(node.key in found for node in results) and (by_writes or not step.writes):
                found.update(node.key for node in step.inputs)
        return found

    def _add(self, call: ExecutedOp, recording: bool) -> None:
        place = place_of(call.frame, self.sought) if self.places else _UNPLACED
        sight = self.sight()

        def nodes(tensors: Iterable[Any]) -> list[Node]:
            return [Node(x._id, x.dtype, x if self.keeps else None) for x in tensors]

        def append(op: str, inputs: Sequence[Node], outputs: Iterable[Any], **rest: Any) -> None:
            self.steps.append(
                LoggedOp(op, inputs, nodes(outputs), place, recording, sight=sight, **rest)
            )
            self.made.update(node.key for node in self.steps[-1].outputs)

        for tensor, variable in _variables_read(call):
            self.variables.setdefault(variable.handle._id, whole_variable(variable))
            if tensor is not None:
                append("ReadVariableOp", nodes([variable.handle]), [tensor])
        for tensor in call.inputs:
            if tensor._id not in self.made:
                self.meet(tensor, place if self.places else call.frame)
        inputs = nodes(call.inputs)
        if (arguments := _custom_gradient_arguments(call)) is not None:
            append(CUSTOM_CALL, nodes_of(arguments), call.outputs, body=inputs)
            return
        if self.keeps and call.op in GATHERS and inputs[0].key not in self.tables:
            append("ReadVariableOp", inputs[:1], [read_unheard(call.inputs[0])])
        attrs = call.attrs if self.keeps else {}
        append(call.op, inputs, call.outputs, graph=_graph_of(call), attrs=attrs, rows=_rows(call))
        if self.edges:
            self.marks.update((y._id, mark) for y in call.outputs if (mark := mark_of(y)))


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


def _rows(call: ExecutedOp) -> Any:
    is_lookup = call.op == "ResourceGather" or (
        call.op == "GatherV2" and not call.inputs[2].numpy()
    )
    return call.inputs[1] if is_lookup and not call.attrs.get("batch_dims") else None


def _graph_of(call: ExecutedOp) -> Any:
    frames = stack(call.frame) if call.op.startswith("__") else ()
    caller = next((frame for frame in frames if frame.f_code.co_name == "_call_flat"), None)
    return getattr(caller.f_locals.get("self"), "graph", None) if caller else None


def _variables_read(call: ExecutedOp) -> list[tuple[Any, Any]]:
    """Each with its value, if TensorFlow's fast path read that without telling the callbacks."""
    if call.op in ("ReadVariableOp", *GATHERS):
        owners = map(self_of, islice(stack(call.frame), _NEAREST_FRAMES))
        variables = (x for x in owners if isinstance(x, tf.Variable))
        return [(None, x) for x in islice(variables, 1) if type(x).__name__ != "_UnreadVariable"]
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
            if frame.f_code.co_name == CUSTOM_GRADIENT:
                scope = frame.f_locals
                finished = "variables" in scope
                return [*tf.nest.flatten(scope["args"]), *scope["variables"]] if finished else None
        elif not module_of(frame).startswith("tensorflow."):
            break
    return None
