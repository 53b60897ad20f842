"""From the log of a block to the cause of one None."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import tensorflow as tf

from tapecheck.frameworks.tensorflow.live.log import Log, Node, OutsideValue, mark_of, nodes_of
from tapecheck.frameworks.tensorflow.live.places import Place
from tapecheck.frameworks.tensorflow.live.variables import unwrapped
from tapecheck.frameworks.tensorflow.live.why.causes import Break, Reason
from tapecheck.frameworks.tensorflow.live.why.paths import Path, Paths
from tapecheck.frameworks.tensorflow.live.why.reading import (
    attribute_holding,
    numpy_line,
    rebinding,
)
from tapecheck.live.nests import named_leaves

_KERAS_LISTS = ("_trainable_variables", "_non_trainable_variables")
_BOOKKEEPING = (*_KERAS_LISTS, "_self_")

Experiment: TypeAlias = Callable[[Any], Collection[int] | None]
"""Runs the block again with a source changed, and tells which outside values changed too."""


@dataclass(frozen=True)
class Source:
    name: str
    value: Any
    """A tensor or a `tf.Variable`."""

    @property
    def node(self) -> Node:
        return nodes_of([self.value])[0]


class Diagnosis:
    def __init__(
        self,
        log: Log,
        automatic: Collection[int],
        targets: Sequence[Node],
        asked_at: Place,
        experiment: Experiment | None = None,
    ) -> None:
        self._log, self._targets, self._asked_at = log, targets, asked_at
        self._experiment = experiment
        self._paths = Paths(log, automatic)
        self._behind = log.ancestors(node.key for node in targets)

    def breaks(self, source: Source, is_none: bool | None) -> list[Break]:
        """None of them if the source is connected. `is_none` is the tape's word, if it gave one."""
        key = source.node.key
        if is_none is False or (is_none is None and any(t.key == key for t in self._targets)):
            return []
        reached = self._paths.leaving(key)
        ways = [reached[target.key] for target in self._targets if target.key in reached]
        path = min(ways, key=lambda path: path.cost, default=None)
        dtype = source.value.dtype
        if not (dtype.is_floating or dtype.is_complex):
            first = next((p.first.place for p in reached.values() if p.first), self._asked_at)
            return [Break(Reason.INTEGER_SOURCE, first, f"Its dtype is {dtype.name}.")]
        if path is None:
            found = self._second_pass(source) or self._off_the_log(source, reached)
            return [found or self._unused(source, reached)]
        if path.shape_only and (hidden := self._off_the_log(source, reached)):
            return [hidden]
        return self._along(source, path, is_none)

    def _along(self, source: Source, path: Path, is_none: bool | None) -> list[Break]:
        breaks = list(path.breaks)
        if metric := next((found for found in breaks if found.reason is Reason.METRIC), None):
            return [metric]
        if breaks and not any(target.carries_gradients for target in self._targets):
            breaks[-1] = replace(breaks[-1], reason=Reason.INTEGER_TARGET)
        first = path.first.place if path.first else self._asked_at
        if self._is_unwatched(source, path):
            breaks.insert(0, self._unwatched(source, first))
        if breaks:
            return breaks
        if not path.suspects:
            detail = "Every op from here to the target was recorded, and has a gradient."
            return [Break(Reason.UNKNOWN, first, detail, certain=False)] if is_none else []
        if is_none is None:
            detail = (
                "It may not be None: the path goes through a traced function or a custom gradient, "
                "and asking would use up the tape. Call tape.gradient first."
            )
            return [Break(Reason.UNKNOWN, path.suspects[0].place, detail, certain=False)]
        return [replace(suspect, certain=len(path.suspects) == 1) for suspect in path.suspects]

    def _is_unwatched(self, source: Source, path: Path) -> bool:
        if path.unrecorded:
            return True
        if source.node.key in self._paths.tracked or self._log.reset:
            return False
        # A trainable variable is watched when it is used, except in a pause or by stop_gradient.
        return not (path.breaks and getattr(source.value, "trainable", False))

    def _unwatched(self, source: Source, use: Place) -> Break:
        if watch := self._log.watches.get(source.node.key):
            if not watch.effective:
                detail = "The tape was not recording, so it ignored this call."
                return Break(Reason.WATCHED_IN_VAIN, watch.place, detail)
            return Break(Reason.LATE, use, f"It is used here, and watched only at {watch.place}.")
        if not isinstance(source.value, tf.Variable):
            detail = "It is a tensor, and a tape watches only trainable variables by itself."
            return self._replaced(source, use) or Break(Reason.NEVER_WATCHED, use, detail)
        if source.value.trainable:
            detail = "The tape was made with watch_accessed_variables=False."
            return Break(Reason.NOT_AUTOMATIC, use, detail)
        return Break(Reason.FROZEN, use, "It is a variable with trainable=False.")

    def _replaced(self, source: Source, use: Place) -> Break | None:
        if isinstance(source.value, tf.Variable):
            return None
        held = attribute_holding(use.owner, source.value)
        for name, near in [(held, use), (source.name, self._asked_at)]:
            if name and (place := rebinding(name, near)):
                detail = f"{name} began as a variable, but this line makes it a tensor."
                return Break(Reason.REPLACED, place, detail)
        return None

    def _second_pass(self, source: Source) -> Break | None:
        """The target comes of a twin: equal values, or the result of the same layer's last op."""
        log, key, mark = self._log, source.node.key, mark_of(source.value)
        own = log.ancestors([key])
        maker = next((step for step in log.steps if source.node in step.outputs), None)
        origin = maker and maker.place.layer and (maker.op, maker.place.layer)
        alike = None
        for step in log.steps:
            twins = [y.key for y in step.outputs if y.key in self._behind and y.key not in own]
            if mark and any(log.marks.get(twin) == mark for twin in twins):
                detail = "The target comes of another tensor with the same values, computed here."
                return Break(Reason.SECOND_PASS, step.place, detail)
            if twins and (step.op, step.place.layer) == origin:
                detail = "The target comes of another call of the layer that made it, here."
                alike = Break(Reason.SECOND_PASS, step.place, detail, certain=False)
        return alike

    def _off_the_log(self, source: Source, reached: dict[int, Path]) -> Break | None:
        """The ops show no path. Look for a value that the source became where we could not see."""
        log, key = self._log, source.node.key
        if not self._targets:
            detail = "The target is no tensor: it has left TensorFlow."
            return Break(Reason.NUMPY, self._asked_at, detail)
        for step in (step for step in log.steps if step.is_traced and source.node in step.outputs):
            if any(y.key in self._behind for y in step.outputs):
                detail = "A traced function returns it, and hides the path to its other results."
                return Break(Reason.SIBLING, step.place, detail)
        if not isinstance(source.value, tf.Variable) and key > max(t.key for t in self._targets):
            detail = "This source was made after the target, as a slice or a copy would be."
            later = Break(Reason.LATER_SOURCE, self._asked_at, detail)
            return self._replaced(source, self._asked_at) or later
        if all(log.edges_before(target.key) % 2 == 0 for target in self._targets):
            if any(target.is_variable for target in self._targets):
                return None
            count = log.edges_before(self._targets[0].key)
            when = "after the block that begins here" if count else "before this block began"
            place = log.edges[max(count - 2, 0)][1]
            return Break(Reason.OUTSIDE, place, f"The target was computed {when}.")
        # What is older than the source, or was met before the source was used, is not made of it.
        uses = (t for t, step in enumerate(log.steps) if any(n.key == key for n in step.inputs))
        first_use = next(uses, None)
        values = {k: s for k, s in log.outside.items() if k in self._behind and k > key}
        inside = {k: s for k, s in values.items() if log.edges_before(k) % 2}
        outside = [s for k, s in values.items() if k not in inside and k not in log.watches]
        if isinstance(source.value, tf.Variable):
            # Even `.numpy()` reads a variable with an op.
            after = len(log.steps) if first_use is None else first_use
            inside = {k: s for k, s in inside.items() if s.time > after}
        return self._through_numpy(source, inside) or self._beforehand(source, outside, reached)

    def _through_numpy(self, source: Source, values: dict[int, OutsideValue]) -> Break | None:
        if not values:
            return None
        start = self._log.edges[0][1]
        first_use = "This is the first use of a value that"
        changed = self._experiment(source.value) if self._experiment else None
        for key, value in values.items():
            line = numpy_line(value.place, start)
            is_predicted = any(step.place.in_predict for step in self._log.steps[: value.time])
            reason = Reason.PREDICT if is_predicted else Reason.NUMPY
            where = f" It seems to leave at line {line.line}: {line.text}" if line else ""
            if changed is not None and key in changed:
                detail = f"{first_use} changes with it, though no op connects them.{where}"
                return Break(reason, value.place, detail)
            if changed is None and line:
                detail = f"{first_use} came from outside TensorFlow.{where}"
                return Break(reason, value.place, detail, certain=False)
        array = next((s for s in values.values() if s.tensor.shape.rank), None)
        if changed is None and array:
            detail = (
                f"No op connects it to the target. {first_use} no op made: if that was computed "
                "from it in NumPy, the path broke there (NONE-06). If not, it is unused (NONE-01)."
            )
            return Break(Reason.UNKNOWN, array.place, detail, certain=False)
        return None

    def _beforehand(
        self, source: Source, values: Sequence[OutsideValue], reached: dict[int, Path]
    ) -> Break | None:
        for value in values:
            place = value.place
            if _owns(place.owner, source.value):
                if name := attribute_holding(place.owner, value.tensor):
                    detail = f"This is the first use of {name}, a tensor made before the block."
                    return Break(Reason.OUTSIDE, place, detail, certain=False)
            elif _once_owned(place.owner, source.value):
                heirs = self._paths.leaving(value.tensor._id)
                for attribute, held in vars(place.owner).items():
                    nodes = nodes_of([held]) if isinstance(held, tf.Tensor) else []
                    if any(node.key in heirs for node in nodes):
                        name = f"self.{attribute}"
                        detail = f"{name} is now a tensor, and no attribute holds the variable."
                        return Break(Reason.REPLACED, rebinding(name, place) or place, detail)
        # A tensor made between two blocks of one tape, or a target that nothing tracked leads to.
        for value in values:
            in_a_gap = self._log.edges_before(value.tensor._id) > 0
            if in_a_gap or (len(reached) == 1 and not self._behind & self._paths.tracked):
                detail = "This is the first use of a tensor that was made outside the block."
                return Break(Reason.OUTSIDE, value.place, detail, certain=False)
        return None

    def _unused(self, source: Source, reached: dict[int, Path]) -> Break:
        log, key = self._log, source.node.key
        if replaced := self._replaced(source, self._asked_at):
            return replaced
        if last := reached[max(reached)].last:
            detail = "It is used, but what comes of it ends here and never reaches the target."
            return Break(Reason.UNUSED, last.place, detail)
        detail = "No op in the block uses it."
        older = (
            value
            for k, value in log.outside.items()
            if k in self._behind and k > key and not log.edges_before(k) and k not in log.watches
        )
        if value := next(older, None):
            detail += (
                f" If the tensor first used at {value.place} was computed from it before the "
                "block, move that computation inside (WATCH-25)."
            )
        methods = {id(step.place.owner): step.place for step in log.steps}
        if home := next((p for p in methods.values() if _owns(p.owner, source.value)), None):
            return Break(Reason.UNUSED, replace(home, line=home.code.co_firstlineno), detail)
        targets = {target.key for target in self._targets}
        ends = (step.place for step in log.steps if any(n.key in targets for n in step.outputs))
        return Break(Reason.UNUSED, next(ends, self._asked_at), detail)


def _owns(owner: Any, variable: Any) -> bool:
    attributes = getattr(owner, "__dict__", {})
    held = [value for name, value in attributes.items() if not name.startswith(_BOOKKEEPING)]
    return any(unwrapped(leaf) is variable for _, leaf in named_leaves(held))


def _once_owned(owner: Any, variable: Any) -> bool:
    """Keras keeps a layer's own weights in lists, even after their attribute is overwritten."""
    weights = (weight for name in _KERAS_LISTS for weight in getattr(owner, name, ()))
    return any(unwrapped(weight) is variable for weight in weights)
