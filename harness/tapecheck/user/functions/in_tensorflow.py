"""A TensorFlow function. It starts every run from the state in which we found its variables."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tapecheck.core.errors import UsageError
from tapecheck.user.callbacks import ExecutedOp, listening
from tapecheck.user.functions.base import (
    Parameter,
    Refusal,
    Results,
    Run,
    Values,
    describe,
    eps_of,
    flat_arguments,
    widen,
)
from tapecheck.user.functions.variables import Snapshot, name_of, unwrapped
from tapecheck.user.functions.wide_graph import WideGraph
from tapecheck.user.nests import replace_leaves, told_apart

_READS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape")


def require_eager() -> None:
    if not tf.executing_eagerly():
        raise UsageError("This needs eager execution: call it outside tf.function.")


def is_differentiable(leaf: Any) -> bool:
    if not isinstance(leaf, tf.Tensor | tf.Variable):
        return False
    return bool(leaf.dtype.is_floating or leaf.dtype.is_complex)


class TensorFlowFunction:
    def __init__(self, fn: Callable[..., Any], args: Sequence[Any]) -> None:
        require_eager()
        self._fn, self._args = fn, tuple(args)
        names, self._arguments = flat_arguments(fn, args, tf.constant)
        self._snapshot = Snapshot()
        self._written: set[int] = set()
        self._dtypes: set[Any] = set()
        self._graphs: dict[object, WideGraph | Exception] = {}
        self.leaves: list[Parameter] = []
        self._variables: dict[int, Any] = {}
        """By the index of their leaf."""

        captured = self._first_run()
        for position, argument in enumerate(self._arguments):
            self._add(names[position], unwrapped(argument), position)
        for variable in captured:
            self._add(name_of(variable), variable, None)
        names = told_apart([leaf.name for leaf in self.leaves])
        self.leaves = [replace(x, name=name) for x, name in zip(self.leaves, names, strict=True)]
        dtypes = [np.dtype(dtype.as_numpy_dtype) for dtype in self._dtypes]
        self.eps = eps_of(*dtypes, *(leaf.value.dtype for leaf in self.leaves))

    def run(self, values: Values, seeds: Sequence[Values]) -> Results:
        self._snapshot.restore(self._written)
        for i, variable in self._variables.items():
            variable.assign(values[i], read_value=False)
        inputs = [
            self._variables[i] if i in self._variables else tf.constant(value)
            for i, value in enumerate(values)
        ]
        cotangents = [[tf.constant(seed) for seed in level] for level in seeds]
        return [None if y is None else np.asarray(y) for y in self._derivative(inputs, cotangents)]

    def widenings(self) -> Iterator[Run]:
        if not self._variables and not self._narrows():
            yield lambda values, seeds: self.run([widen(value) for value in values], seeds)
        yield self._run_as_wide_graph

    def standing_in(self, fn: Callable[..., Any]) -> Self:
        other = copy.copy(self)
        other._fn, other._graphs = fn, {}
        return other

    def restore(self) -> None:
        for i, variable in self._variables.items():
            variable.assign(self.leaves[i].value, read_value=False)
        self._snapshot.restore(self._written)

    def _first_run(self) -> Sequence[Any]:
        """Learn which variables the function reads and writes, and which floats it uses."""

        def listen(call: ExecutedOp) -> None:
            self._dtypes.update(y.dtype for y in call.outputs if is_differentiable(y))
            if call.eager and call.op not in _READS:
                self._written.update(x._id for x in call.inputs if x.dtype == tf.resource)

        try:
            with listening(listen), tf.GradientTape() as tape:
                self._call(self._arguments)
        except UsageError:
            raise
        except Exception as error:
            raise Refusal(self._fn, describe(error)) from error
        finally:
            self._snapshot.restore(self._written)
        if not all(handle in self._snapshot for handle in self._written):
            self._snapshot.extend()  # A Keras model builds itself when it is first called.
        watched: Sequence[Any] = tape.watched_variables()
        return watched

    def _add(self, name: str, source: Any, position: int | None) -> None:
        if not is_differentiable(source) or any(source is v for v in self._variables.values()):
            return
        if isinstance(source, tf.Variable):
            self._variables[len(self.leaves)] = source
        self.leaves.append(Parameter(name, np.asarray(source.numpy()), position))

    def _call(self, arguments: Sequence[Any]) -> list[Any]:
        result = self._fn(*replace_leaves(self._args, arguments))
        outputs = map(unwrapped, tf.nest.flatten(result, expand_composites=True))
        return [tf.convert_to_tensor(y) for y in outputs if is_differentiable(y)]

    def _derivative(self, inputs: Sequence[Any], seeds: Sequence[Sequence[Any]]) -> list[Any]:
        if not seeds:
            arguments = list(self._arguments)
            for i, leaf in enumerate(self.leaves):
                if leaf.position is not None and i not in self._variables:
                    arguments[leaf.position] = inputs[i]
            return self._call(arguments)
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = self._derivative(inputs, seeds[:-1])
        pairs = [(y, seed) for y, seed in zip(outputs, seeds[-1], strict=True) if y is not None]
        gradients = tape.gradient(
            [y for y, _ in pairs],
            inputs,
            [tf.cast(seed, y.dtype) for y, seed in pairs] or None,
        )
        return [None if g is None else tf.convert_to_tensor(g) for g in gradients]

    def _narrows(self) -> bool:
        """Whether float64 arguments are refused, or quietly cast down as Keras does."""
        narrowed = False

        def listen(call: ExecutedOp) -> None:
            nonlocal narrowed
            given, made = ([x.dtype for x in xs] for xs in (call.inputs, call.outputs))
            if tf.float64 in given or tf.complex128 in given:
                narrowed |= any(t in (tf.float32, tf.float16, tf.bfloat16) for t in made)

        try:
            with listening(listen):
                self.run([widen(leaf.value) for leaf in self.leaves], [])
        except Exception:
            return True
        return narrowed

    def _run_as_wide_graph(self, values: Values, seeds: Sequence[Values]) -> Results:
        fed = [i for i in range(len(values)) if i not in self._variables]
        flat_seeds = [seed for level in seeds for seed in level]

        def traced(*tensors: Any) -> list[Any]:
            remaining = iter(tensors)
            inputs = [
                self._variables[i] if i in self._variables else next(remaining)
                for i in range(len(values))
            ]
            results = self._derivative(inputs, [[next(remaining) for _ in c] for c in seeds])
            if not seeds:
                return results
            pairs = zip(results, inputs, strict=True)
            return [tf.zeros_like(x) if g is None else g for g, x in pairs]

        key = tuple(tuple(seed.shape for seed in level) for level in seeds)
        if key not in self._graphs:
            self._snapshot.restore(self._written)
            try:
                self._graphs[key] = WideGraph(
                    traced, [*(self.leaves[i].value for i in fed), *flat_seeds]
                )
            except Exception as error:
                self._graphs[key] = error
        graph = self._graphs[key]
        if isinstance(graph, Exception):
            raise graph
        held = {id(variable.handle): values[i] for i, variable in self._variables.items()}
        return list(graph([*(values[i] for i in fed), *flat_seeds], held))
