"""A TensorFlow function. It starts every run from the state in which we found its variables."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tapecheck.core.arrays import Array
from tapecheck.frameworks.tensorflow.live.hooks import private
from tapecheck.frameworks.tensorflow.live.log import Log, nodes_of
from tapecheck.frameworks.tensorflow.live.protection import Protection, opened
from tapecheck.frameworks.tensorflow.live.tables import Rows, rows_read
from tapecheck.frameworks.tensorflow.live.tapes import Listener, Request
from tapecheck.frameworks.tensorflow.live.variables import (
    array_of,
    handles_of,
    is_differentiable,
    unwrapped,
    whole_variable,
)
from tapecheck.frameworks.tensorflow.live.wide_graph import WideGraph
from tapecheck.live.guard import Guard
from tapecheck.live.nests import told_apart
from tapecheck.live.seam import Enough, Function, Live, Parameter, Refusal, Run, refusing
from tapecheck.numeric.floats import Results, Values, widen


class TensorFlowFunction(Function):
    def __init__(
        self, live: Live, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]
    ) -> None:
        super().__init__(live, guard, fn, args)
        self.protection: Protection = guard.kept[Protection]
        self.needs_a_graph = False
        self.updates: Collection[int] = ()
        """Which of the gradients that it takes are for training, and no part of a loss."""
        self._requests = 0
        self.tables: dict[int, Rows] = {}
        self._graphs: dict[object, WideGraph | Exception] = {}
        log, captured = self._first_run()
        sources: list[tuple[Any, int | None, str]]
        sources = [(x, k, self.names[k]) for k, x in enumerate(map(unwrapped, self.arguments))]
        sources += [(x, None, y) for x, y in zip(captured, self.names_for(captured), strict=True)]
        seen = set()
        for source, position, name in sources:
            if is_differentiable(source) and id(source) not in seen:
                if is_variable := isinstance(source, tf.Variable):
                    self.variables[len(self.leaves)] = source
                    seen.add(id(source))
                self.leaves.append(
                    Parameter(name, array_of(self.part(source)), position, is_variable)
                )
        names_apart = told_apart([leaf.name for leaf in self.leaves])
        self.leaves = [replace(x, name=y) for x, y in zip(self.leaves, names_apart, strict=True)]
        writes = Counter(step.inputs[0].key for step in log.steps if step.writes)
        writes.subtract(step.outputs[0].key for step in log.steps if step.op == "VarHandleOp")
        self.overwritten = [
            i for i, x in self.variables.items() if writes[handles_of(x)[0]._id] > 0
        ]
        floats = {y.dtype for step in log.steps for y in step.outputs if y.is_float}
        self.inner_dtypes = [np.dtype(dtype.as_numpy_dtype) for dtype in floats]

    def convert(self, array: Array) -> Any:
        return tf.constant(array)

    def part(self, source: Any, whole: Any = None) -> Any:
        """What we look at of a source, or of something in its shape, dense."""
        rows, whole = self.tables.get(id(source)), source if whole is None else whole
        return rows.of(whole) if rows else tf.convert_to_tensor(whole)

    def run(self, values: Values, seeds: Sequence[Values]) -> Results:
        cotangents = [[tf.constant(seed) for seed in level] for level in seeds]
        inputs = self.prepare(values)
        with self.protection.as_written():
            results = self.derivative(inputs, cotangents)
        return [None if y is None else array_of(y) for y in results]

    def prepare(self, values: Values) -> list[Any]:
        """Go back to the first state, and give a tensor or a variable that holds each value."""
        self.guard.reset()
        for i, variable in self.variables.items():
            if values[i] is self.leaves[i].value:
                continue
            if rows := self.tables.get(id(variable)):
                variable.scatter_update(tf.IndexedSlices(tf.constant(values[i]), rows.numbers))
            else:
                variable.assign(values[i], read_value=False)
        variables = self.variables
        return [variables[i] if i in variables else tf.constant(x) for i, x in enumerate(values)]

    def outputs(self, inputs: Sequence[Any] = ()) -> list[Any]:
        results = map(unwrapped, tf.nest.flatten(self.result(inputs), expand_composites=True))
        return [tf.convert_to_tensor(y) for y in results if is_differentiable(y)]

    def derivative(self, inputs: Sequence[Any], seeds: Sequence[Sequence[Any]]) -> list[Any]:
        if not seeds:
            return self.outputs(inputs)
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = self.derivative(inputs, seeds[:-1])
        pairs = [(y, seed) for y, seed in zip(outputs, seeds[-1], strict=True) if y is not None]
        gradients = tape.gradient(
            [y for y, _ in pairs],
            inputs,
            [tf.cast(seed, y.dtype) for y, seed in pairs] or None,
        )
        return [g if g is None else self.part(x, g) for x, g in zip(inputs, gradients, strict=True)]

    def logged(self, values: Values, log: Log) -> Log:
        """One run, op by op. If it raises, as it may at values of our making, up to there."""
        inputs = self.prepare(values)
        with suppress(Exception):
            self.heard(inputs, log)
        self.guard.reset()
        return log

    def heard(self, inputs: Sequence[Any], log: Log, take: Listener = Request.answer) -> list[Any]:
        """The outputs. A training step has none: it ends at its last gradient."""
        numbers = count()

        def listener(request: Request) -> None:
            with log.muted((number := next(numbers)) in self.updates):
                take(request)
            if self.updates and number == self._requests - 1:
                raise Enough

        with suppress(Enough), log.listening(), self.protection.tapes.listening(listener):
            return self.outputs(inputs)
        return []

    def until(self, number: int) -> Self:
        """The same step, up to what it takes this gradient of."""

        def targets(*args: Any) -> Any:
            numbers = count()

            def listener(request: Request) -> None:
                if next(numbers) == number:
                    raise Enough(request.targets)

            try:
                with opened(), self.protection.tapes.listening(listener):
                    return self.fn(*args)
            except Enough as enough:
                return dict(enumerate(*enough.args))

        return self.standing_in(targets)

    def widenings(self) -> Iterator[Run]:
        if not self.variables and not self._narrows():
            yield from super().widenings()
        yield self._run_as_wide_graph

    def standing_in(self, fn: Callable[..., Any]) -> Self:
        other = super().standing_in(fn)
        other._graphs = {}
        return other

    def _first_run(self) -> tuple[Log, list[Any]]:
        """Learn which variables the function reads and writes, and which floats it uses."""

        def run() -> tuple[Log, list[Any]]:
            log, asked = Log(places=False), list[_Asked]()

            def note(request: Request) -> None:
                if tf.executing_eagerly():
                    ends = (request.targets, request.answer())
                    targets, results = ({x.key for x in nodes_of(xs)} for xs in ends)
                    asked.append(_Asked(targets, results, [*filter(_is_weight, request.sources)]))

            watcher = private("ops.custom_gradient", "record", "tape_lib").VariableWatcher()
            with log.listening(), watcher, self.protection.tapes.listening(note):
                outputs = self.outputs()
            self.forms = [np.zeros_like(array_of(y)) for y in outputs]
            self._requests = len(asked)
            self.updates = _updates(log, asked, outputs) if self.guard.reads_steps else ()
            self.takes_gradients = bool(self.updates)
            if self.guard.reads_steps and not self.guard.has_drawn:
                ends = [key for each in asked for key in each.targets]
                self.tables = rows_read(log, ends + [y._id for y in outputs if not self.updates])
            # A watcher misses a variable that only `stop_gradient` reads, or another thread.
            read = [*watcher.watched_variables(), *log.variables.values()]
            read += [x for k in self.updates for x in asked[k].weights]
            weights = map(whole_variable, filter(_is_weight, read))
            return log, list({id(variable): variable for variable in weights}.values())

        try:
            with refusing(self.fn):
                found = run()
        except Refusal as refusal:
            self.guard.rewind()
            try:
                with self.protection.as_written():  # Some code runs only in a graph.
                    found, self.needs_a_graph = run(), True
            except Exception:
                raise refusal from refusal.__cause__
            self.takes_gradients = self.guard.reads_steps and "tf.gradients" in refusal.why
        self.protection.is_wary = False
        self.guard.reset()
        return found

    def _narrows(self) -> bool:
        """Whether float64 arguments are quietly cast down, as Keras does."""
        log = self.logged([widen(value) for value in self.values], Log(places=False))
        return any(
            any(x.dtype in (tf.float64, tf.complex128) for x in step.inputs)
            and any(y.dtype in (tf.float32, tf.float16, tf.bfloat16) for y in step.outputs)
            for step in log.steps
        )

    def _run_as_wide_graph(self, values: Values, seeds: Sequence[Values]) -> Results:
        fed = [i for i in range(len(values)) if i not in self.variables]
        flat_seeds = [seed for level in seeds for seed in level]

        def traced(*tensors: Any) -> list[Any]:
            remaining = iter(tensors)
            inputs = [
                self.variables[i] if i in self.variables else next(remaining)
                for i in range(len(values))
            ]
            results = self.derivative(inputs, [[next(remaining) for _ in c] for c in seeds])
            if not seeds:
                return results
            pairs = zip(results, inputs, strict=True)
            return [tf.zeros_like(x) if g is None else g for g, x in pairs]

        key = tuple(tuple(seed.shape for seed in level) for level in seeds)
        if key not in self._graphs:
            self.guard.reset()
            examples = [*(self.leaves[i].value for i in fed), *flat_seeds]
            try:
                with self.protection.as_written():
                    self._graphs[key] = WideGraph(traced, examples)
            except Exception as error:
                self._graphs[key] = error
        graph = self._graphs[key]
        if isinstance(graph, Exception):
            raise graph
        held = {id(variable.handle): values[i] for i, variable in self.variables.items()}
        return list(graph([*(values[i] for i in fed), *flat_seeds], held))


@dataclass(frozen=True)
class _Asked:
    targets: set[int]
    results: set[int]
    weights: Sequence[Any]


def _updates(log: Log, asked: Sequence[_Asked], outputs: Sequence[Any]) -> list[int]:
    """A gradient by weights is for training unless it goes into a later target, or into the loss
    of a function that changes none of them."""
    written = {id(log.variables.get(step.inputs[0].key)) for step in log.steps if step.writes}
    trains = any(id(x) in written for each in asked for x in each.weights)
    is_loss = [y.shape.rank for y in outputs] == [0] and not trains
    ends = [key for each in asked for key in each.targets] + [y._id for y in outputs if is_loss]
    used = log.ancestors(ends, by_writes=False) if asked else set()
    return [k for k, each in enumerate(asked) if each.weights and used.isdisjoint(each.results)]


def _is_weight(source: Any) -> bool:
    return isinstance(source, tf.Variable) and source.trainable
