"""A TensorFlow function. It starts every run from the state in which we found its variables."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tapecheck.core.arrays import Array
from tapecheck.frameworks.tensorflow.live.log import Log
from tapecheck.frameworks.tensorflow.live.protection import Protection
from tapecheck.frameworks.tensorflow.live.variables import array_of, is_differentiable, unwrapped
from tapecheck.frameworks.tensorflow.live.wide_graph import WideGraph
from tapecheck.live.guard import Guard
from tapecheck.live.nests import told_apart
from tapecheck.live.seam import Function, Live, Parameter, Refusal, Run, refusing
from tapecheck.numeric.floats import Results, Values, widen


class TensorFlowFunction(Function):
    def __init__(
        self, live: Live, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]
    ) -> None:
        super().__init__(live, guard, fn, args)
        self._protection: Protection = guard.kept[Protection]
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
                self.leaves.append(Parameter(name, array_of(source), position, is_variable))
        names_apart = told_apart([leaf.name for leaf in self.leaves])
        self.leaves = [replace(x, name=y) for x, y in zip(self.leaves, names_apart, strict=True)]
        writes = Counter(step.inputs[0].key for step in log.steps if step.writes)
        writes.subtract(step.outputs[0].key for step in log.steps if step.op == "VarHandleOp")
        self.overwritten = [i for i, x in self.variables.items() if writes[x.handle._id] > 0]
        floats = {y.dtype for step in log.steps for y in step.outputs if y.is_float}
        self.inner_dtypes = [np.dtype(dtype.as_numpy_dtype) for dtype in floats]

    def convert(self, array: Array) -> Any:
        return tf.constant(array)

    def run(self, values: Values, seeds: Sequence[Values]) -> Results:
        cotangents = [[tf.constant(seed) for seed in level] for level in seeds]
        inputs = self.prepare(values)
        with self._protection.as_written():
            results = self.derivative(inputs, cotangents)
        return [None if y is None else array_of(y) for y in results]

    def prepare(self, values: Values) -> list[Any]:
        """Go back to the first state, and give a tensor or a variable that holds each value."""
        self.guard.reset()
        for i, variable in self.variables.items():
            if values[i] is not self.leaves[i].value:
                variable.assign(values[i], read_value=False)
        variables = self.variables
        return [variables[i] if i in variables else tf.constant(x) for i, x in enumerate(values)]

    def outputs(self, inputs: Sequence[Any] = ()) -> list[Any]:
        results = map(unwrapped, tf.nest.flatten(self.call(inputs), expand_composites=True))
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
        return [None if g is None else tf.convert_to_tensor(g) for g in gradients]

    def logged(self, values: Values, log: Log) -> Log:
        """One run, op by op. If it raises, as it may at values of our making, up to there."""
        inputs = self.prepare(values)
        with suppress(Exception), log.listening():
            self.outputs(inputs)
        self.guard.reset()
        return log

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
            log = Log(places=False)
            with log.listening(), tf.GradientTape() as tape:
                self.forms = [np.zeros_like(array_of(y)) for y in self.outputs()]
            # The tape does not watch a variable that only `stop_gradient` reads.
            read = [*tape.watched_variables(), *(x for x in log.variables.values() if x.trainable)]
            return log, list({id(variable): variable for variable in read}.values())

        try:
            with refusing(self.fn):
                found = run()
        except Refusal as refusal:
            self.guard.rewind()
            try:
                with self._protection.as_written():  # Some code runs only in a graph.
                    found = run()
            except Exception:
                raise refusal from refusal.__cause__
        self._protection.is_wary = False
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
                with self._protection.as_written():
                    self._graphs[key] = WideGraph(traced, examples)
            except Exception as error:
                self._graphs[key] = error
        graph = self._graphs[key]
        if isinstance(graph, Exception):
            raise graph
        held = {id(variable.handle): values[i] for i, variable in self.variables.items()}
        return list(graph([*(values[i] for i in fed), *flat_seeds], held))
