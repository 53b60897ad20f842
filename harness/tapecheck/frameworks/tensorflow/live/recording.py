"""One run of a step, with each gradient as its own tape gave it."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tapecheck.core.arrays import Array
from tapecheck.core.errors import UsageError
from tapecheck.frameworks.tensorflow.live.builder import StepBuilder
from tapecheck.frameworks.tensorflow.live.function import TensorFlowFunction
from tapecheck.frameworks.tensorflow.live.log import Log
from tapecheck.frameworks.tensorflow.live.places import CUSTOM_GRADIENT, place_of
from tapecheck.frameworks.tensorflow.live.raw_ops import (
    Reread,
    tensor_of,
)
from tapecheck.frameworks.tensorflow.live.tables import Rows
from tapecheck.frameworks.tensorflow.live.tapes import Request
from tapecheck.frameworks.tensorflow.live.variables import (
    array_of,
    handles_of,
    is_differentiable,
    name_of,
    untracked_by,
)
from tapecheck.live.seam import RecordOrder, Unrecorded
from tapecheck.live.step import Operation, RecordedStep, Slot, Taken, downstream, upstream
from tapecheck.numeric.floats import Values, draw_like, nudged


def record(function: TensorFlowFunction, order: RecordOrder) -> RecordedStep:
    if function.needs_a_graph:
        raise Unrecorded("The function runs only in a graph, where no op can be judged alone.")
    return _Recorder(function, order).run()


class _Recorder:
    def __init__(self, function: TensorFlowFunction, order: RecordOrder) -> None:
        self._function, self._order = function, order
        self._inputs = function.prepare(order.values)
        self._tapes = function.protection.tapes
        self._log = Log(
            keeps=True, sought={*order.wholes, CUSTOM_GRADIENT}, sight=self._tapes.sight
        )
        self._builder = StepBuilder(self._log)
        self._sources = [self._builder.source(x, function.tables.get(id(x))) for x in self._inputs]
        large = (x for x in self._inputs if id(x) in function.tables)
        self._log.tables = {handle._id for x in large for handle in handles_of(x)}
        self._weights = {id(x): i for i, x in function.variables.items() if function.updates}
        self._taken: list[Taken] = []
        self._reached: list[Slot] = []
        self._thread = threading.current_thread()

    def run(self) -> RecordedStep:
        function, builder, inputs = self._function, self._builder, self._inputs
        function.protection.modes.clear()
        with nullcontext() if function.updates else tf.GradientTape() as tape:
            if tape:
                tape.watch(inputs)
            outputs = function.heard(inputs, self._log, self._take)
        known = {handle._id for x in function.variables.values() for handle in handles_of(x)}
        read = self._log.variables.items()
        if made := [
            name_of(x)
            for key, x in read
            if x.trainable and is_differentiable(x) and key not in known
        ]:
            raise UsageError(
                "The function makes new variables each time that it is called, such as "
                f"{made[0]}: build the model outside it."
            )
        operations = builder.operations()
        if tape:
            self._taken.append(self._of_the_result(tape, outputs))
        step = RecordedStep(
            operations=operations,
            sources=self._sources,
            taken=self._taken,
            is_whole=bool(function.updates),
            spans=builder.spans(),
            modes={*function.protection.modes},
            draws=[op.outputs[0].value for op in operations if op.role == "draw"],
            untrained=self._untrained(),
        )
        _find_hidden_paths(function, self._order.values, step, builder, self._reached)
        return step

    def _of_the_result(self, tape: Any, outputs: Sequence[Any]) -> Taken:
        cotangents, inputs = self._order.cotangents, self._inputs
        taken = Taken(
            sources=self._sources,
            targets=[self._builder.slot(y) for y in outputs],
            cotangents=cotangents,
            weights=range(len(inputs)),
            whole=self._function,
        )
        seeds = [tensor_of(g, y.dtype) for g, y in zip(cotangents, outputs, strict=True)]
        with suppress(Exception):
            self._observe(taken, lambda more: tape.gradient(outputs, [*inputs, *more], seeds))
        return taken

    def _take(self, request: Request) -> None:
        builder, tape = self._builder, id(request.tape)
        builder.operations()
        rng = np.random.default_rng(0)
        pairs = zip(request.targets, request.cotangents, strict=True)
        seeds = [(builder.current(y), g) for y, g in pairs if is_differentiable(y)]
        taken = Taken(
            sources=[builder.current(x, seen_by=tape) for x in request.sources],
            targets=[y for y, _ in seeds],
            cotangents=[np.ones(y.array.shape) if g is None else array_of(g) for y, g in seeds],
            weights=[self._weights.get(id(x)) for x in request.sources],
            origin=place_of(request.frame).origin,
        )
        taken.unseen = self._unseen(request, taken)
        is_alone = not (
            taken.unseen or builder.has_reread or threading.current_thread() is not self._thread
        )
        if request.is_jacobian:
            taken.cotangents = [draw_like(y.array, rng) for y in taken.targets]
            taken.weights = [None] * len(taken.sources)
        elif is_alone and self._weights:
            taken.whole = self._function.until(len(self._taken))
        self._taken.append(taken)
        if not request.is_jacobian:
            self._observe(taken, request.answer)

    def _unseen(self, request: Request, taken: Taken) -> set[Operation]:
        """The last op on each path that ran out of its tape's sight. A pause is meant."""
        builder, tape, operations = self._builder, id(request.tape), self._builder.operations()
        pairs = zip(taken.sources, request.sources, strict=True)
        watched = {slot: self._tapes.watched_at(request.tape, x) for slot, x in pairs}
        moving, reached, unseen = downstream(operations, taken.sources), {*taken.targets}, set()
        for op in reversed(operations):
            if op.role == "stop" or reached.isdisjoint(op.outputs) or moving.isdisjoint(op.inputs):
                continue
            sight = builder.sights.get(op, {tape: False})
            fed = [x for x in op.inputs if x in moving]
            if sight.get(tape) and self._weights:
                op.role = "stop"
            elif tape not in sight or all(op.outputs[0].value._id < watched.get(x, 0) for x in fed):
                unseen.add(op)
            else:
                reached.update(fed)
        return unseen

    def _observe(self, taken: Taken, ask: Callable[[Sequence[Any]], Sequence[Any]]) -> None:
        """What a tape has at a sum says nothing of the paths that it did not see."""
        sums = [] if taken.unseen else _sums(self._builder.operations(), taken)
        try:
            gradients = ask([slot.value for slot in sums])
        except Exception as error:
            taken.failure = error
            raise
        pairs = zip([*taken.sources, *sums], gradients, strict=True)
        taken.observed = {x: partial(_dense, g, self._builder.tables.get(x)) for x, g in pairs}
        if self._weights or taken.whole:  # One with no gradient at all is `why_none`'s to explain.
            ends = zip(taken.weights, gradients, strict=False)
            self._reached += [self._sources[i] for i, g in ends if i is not None and g is not None]

    def _untrained(self) -> list[int]:
        """Those that a step takes the gradient of all the same are trained."""
        layers = {id(x): x for op in self._log.steps for x in op.place.models}
        strays = {id(x) for layer in layers.values() for x in untracked_by(layer)}
        trained = {i for taken in self._taken for i in taken.weights if self._weights}
        return [
            i for i, x in self._function.variables.items() if id(x) in strays and i not in trained
        ]


def _find_hidden_paths(
    function: TensorFlowFunction,
    values: Values,
    step: RecordedStep,
    builder: StepBuilder,
    reached: Collection[Slot],
) -> None:
    """No op shows a trip through NumPy. So change the sources, and see what else changes."""
    log, sources = builder.log, step.sources
    targets = [y for each in step.taken for y in each.targets]
    outside = {key: slot for key in log.outside if (slot := builder.slots.get(key))}
    outside = {key: slot for key, slot in outside.items() if slot not in sources}

    def changed(values: Values) -> set[Slot]:
        draws, again = iter(step.draws), Log(places=False, made={x._id for x in step.draws})
        with function.protection.drawing(lambda drawn: next(draws, drawn)):
            keys = log.changed_in(function.logged(values, again))
        return {outside[key] for key in keys if key in outside}

    others = [nudged(x) if y in reached else x for x, y in zip(values, sources, strict=True)]
    moving = changed(others) if outside else set()
    random = changed(values) if moving else set()
    for custom, call_again in builder.customs.items():
        is_leaky = not (moving - builder.arguments).isdisjoint(custom.inputs)
        if is_leaky or any(part.role == "opaque" for part in custom.parts):
            custom.call_again = call_again
            custom.inputs = [x for x in custom.inputs if x in builder.arguments or x not in moving]
    behind = upstream(step.operations, targets) & moving - random
    if first := next((log.outside[key] for key in outside if outside[key] in behind), None):
        read_before = [x for x in reached if builder.first_reads.get(x, 0) <= first.time]
        step.hidden = first.place.origin, read_before


def _dense(gradient: Any, rows: Rows | None) -> Array | None:
    return None if gradient is None else array_of(rows.of(gradient) if rows else gradient)


def _sums(operations: Sequence[Operation], taken: Taken) -> list[Slot]:
    """The tensors whose gradient is a sum, or comes out of an op that we cannot run again."""
    needed, behind = downstream(operations, taken.sources), upstream(operations, taken.targets)
    uses = Counter(taken.targets)
    for op in operations:
        if any(y in needed and y in behind for y in op.outputs):
            uses.update([*op.inputs] * (2 if op.role == "opaque" else 1))
    needed -= {*taken.sources, *(op.outputs[0] for op in operations if isinstance(op, Reread))}
    return [x for x, count in uses.items() if count > 1 and x.dtype is not None and x in needed]
