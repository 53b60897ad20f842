"""Following a source through the ops that ran, and noting where a gradient could not come back."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from tapecheck.frameworks.tensorflow.live.hooks import registered_gradient
from tapecheck.frameworks.tensorflow.live.log import CUSTOM_CALL, Log, LoggedOp, Node
from tapecheck.frameworks.tensorflow.live.why.causes import Break, Reason
from tapecheck.frameworks.tensorflow.live.why.graphs import FLAT_OPS, SHAPE_OPS, cut_inside


@dataclass(frozen=True)
class Path:
    first: LoggedOp | None = None
    last: LoggedOp | None = None
    breaks: tuple[Break, ...] = ()
    suspects: tuple[Break, ...] = ()
    """Steps that we cannot see into."""
    unrecorded: LoggedOp | None = None
    """The step at which an intact path was lost, because the tape tracked none of its inputs."""
    shape_only: bool = False

    @property
    def cost(self) -> tuple[bool, int, int, int]:
        """The path that the user had in mind is the one nearest to working."""
        detours = sum(b.reason is Reason.INTEGER_DETOUR for b in self.breaks)
        breaks = len(self.breaks) + (self.unrecorded is not None)
        return self.shape_only, breaks, detours, len(self.suspects)


class Paths:
    def __init__(self, log: Log, automatic: Collection[int]) -> None:
        """`automatic` holds the variables that the tape watched by itself."""
        self._log = log
        self.tracked = set(automatic)
        self._recorded: set[int] = set()
        for time, step in enumerate(log.steps):
            if not step.recording or step.op == "StopGradient":
                continue
            if any(node.carries_gradients and self._is_tracked(node, time) for node in step.inputs):
                self._recorded.add(time)
                self.tracked.update(node.key for node in step.outputs)
        self.tracked.update(key for key, watch in log.watches.items() if watch.effective)

    def leaving(self, source: int) -> dict[int, Path]:
        """The best path to each tensor that was computed from `source`."""
        paths = {source: Path()}
        for time, step in enumerate(self._log.steps):
            if step.writes:
                edges = [(node, step.inputs[0]) for node in step.inputs[1:] if node.key in paths]
            else:
                reached = [node for node in (*step.inputs, *step.body) if node.key in paths]
                edges = [(node, output) for node in reached for output in step.outputs]
            for start, end in edges:
                path = self._extended(paths[start.key], time, start, end)
                if end.key not in paths or path.cost < paths[end.key].cost:
                    paths[end.key] = path
        return paths

    def _is_tracked(self, node: Node, time: int) -> bool:
        watch = self._log.watches.get(node.key)
        return node.key in self.tracked or bool(watch and watch.effective and watch.time <= time)

    def _extended(self, path: Path, time: int, start: Node, end: Node) -> Path:
        step = self._log.steps[time]
        path = replace(path, first=path.first or step, last=step)
        if step.op in SHAPE_OPS:
            detail = f"Only its shape reaches the target, through {step.op}."
            found = Break(Reason.NO_GRADIENT, step.place, detail)
            return replace(path, breaks=(*path.breaks, found), shape_only=True)
        if cut := self._break(time, start, end):
            repeated = path.breaks and path.breaks[-1].reason is cut.reason
            return path if repeated else replace(path, breaks=(*path.breaks, cut))
        if not (time in self._recorded or path.breaks or path.unrecorded):
            path = replace(path, unrecorded=step)
        if suspect := _suspect(step):
            path = replace(path, suspects=(*path.suspects, suspect))
        return path

    def _break(self, time: int, start: Node, end: Node) -> Break | None:
        step, log = self._log.steps[time], self._log
        op, place = step.op, step.place
        if not start.carries_gradients:
            return None  # The path broke where it left the floats.
        if place.metric and (step.writes or not end.carries_gradients):
            detail = f"The path goes through the metric {place.metric}, which only keeps count."
            return Break(Reason.METRIC, place, detail)
        if op == "StopGradient":
            return Break(Reason.STOPPED, place, "The path goes through tf.stop_gradient.")
        if step.writes:
            if time and log.steps[time - 1].op == "VarHandleOp":
                detail = "The path goes into the initial value of a new variable."
                return Break(Reason.INITIAL_VALUE, place, detail)
            return Break(Reason.ASSIGNED, place, "The path goes through a write to a variable.")
        if not end.carries_gradients:
            detail = f"The path goes through {_title(step)}, whose result is {end.dtype.name}."
            return Break(Reason.INTEGER_DETOUR, place, detail)
        if log.reset and time < log.reset[0]:
            return Break(Reason.RESET, log.reset[1], f"The tape forgot what ran at {place}.")
        if not step.recording:
            return Break(Reason.PAUSED, place, "This ran while the tape was not recording.")
        if op == CUSTOM_CALL:
            if start in step.inputs:
                return None
            detail = "A tf.custom_gradient function uses it, but not as a positional argument."
            return Break(Reason.CUSTOM_CLOSURE, place, detail)
        if step.is_traced:
            positions = [k for k, node in enumerate(step.inputs) if node == start]
            return step.graph and cut_inside(step.graph, positions, step.outputs.index(end), place)
        registered = registered_gradient(op)
        if op in FLAT_OPS or registered == "none":
            detail = f"The path goes through {op}, which has no gradient."
            return Break(Reason.NO_GRADIENT, place, detail)
        if registered == "missing":
            detail = f"The path goes through {op}, for which tape.gradient raises LookupError."
            return Break(Reason.UNREGISTERED, place, detail)
        return None


def _suspect(step: LoggedOp) -> Break | None:
    if step.op == CUSTOM_CALL:
        detail = "The path goes through a tf.custom_gradient function, which gives it None."
        return Break(Reason.CUSTOM_NONE, step.place, detail)
    if step.is_traced or step.op == "EagerPyFunc":
        detail = f"The path is lost inside {_title(step)}, whose ops cannot be seen."
        return Break(Reason.TRACED, step.place, detail)
    return None


def _title(step: LoggedOp) -> str:
    """A traced function runs as an op such as `__forward_loss_81`."""
    traced = re.fullmatch(r"__[a-z]+_(.+)_\d+", step.op)
    return f"the traced function {traced[1]}" if traced else step.op
