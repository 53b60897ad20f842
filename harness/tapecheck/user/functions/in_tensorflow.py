"""A TensorFlow function. It starts every run from the state in which we found its variables."""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tapecheck.core.arrays import Array
from tapecheck.core.errors import UsageError
from tapecheck.user.callbacks import ExecutedOp, listening
from tapecheck.user.functions.base import (
    FrameworkName,
    Parameter,
    Refusal,
    Results,
    Run,
    Values,
    as_array,
    describe,
    eps_of,
    flat_arguments,
    widen,
)
from tapecheck.user.functions.variables import Snapshot, name_of, unwrapped
from tapecheck.user.functions.wide_graph import WideGraph
from tapecheck.user.nests import replace_leaves, told_apart
from tapecheck.user.scopes import within_reach
from tapecheck.user.tracing.log import is_write, variables_read

_READS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape")


def require_eager() -> None:
    if not tf.executing_eagerly():
        raise UsageError("This needs eager execution: call it outside tf.function.")


def is_differentiable(leaf: Any) -> bool:
    if not isinstance(leaf, tf.Tensor | tf.Variable):
        return False
    return bool(leaf.dtype.is_floating or leaf.dtype.is_complex)


class TensorFlowFunction:
    framework: FrameworkName = "tf"

    def __init__(self, fn: Callable[..., Any], args: Sequence[Any]) -> None:
        require_eager()
        self.fn, self.args = fn, tuple(args)
        names, self._arguments = flat_arguments(fn, args, tf.constant)
        self._snapshot = Snapshot()
        self._written: set[int] = set()
        """The handles of variables that it may write, and of those that it is seen to."""
        self._assigned: set[int] = set()
        self._dtypes: set[Any] = set()
        self._graphs: dict[object, WideGraph | Exception] = {}
        self.leaves: list[Parameter] = []
        self._variables: dict[int, Any] = {}
        """By the index of their leaf."""

        captured = self._first_run()
        for position, argument in enumerate(self._arguments):
            self._add(names[position], unwrapped(argument), position)
        known = {
            id(v): name for name, v in within_reach("fn", fn, lambda x: isinstance(x, tf.Variable))
        }
        for variable in captured:
            name = name_of(variable)  # The code's own name says more than TensorFlow's default.
            self._add(known.get(id(variable), name) if name == "Variable" else name, variable, None)
        self.overwritten: Collection[int] = [
            i for i, variable in self._variables.items() if variable.handle._id in self._assigned
        ]
        names = told_apart([leaf.name for leaf in self.leaves])
        self.leaves = [replace(x, name=name) for x, name in zip(self.leaves, names, strict=True)]
        dtypes = [np.dtype(dtype.as_numpy_dtype) for dtype in self._dtypes]
        self.eps = eps_of(*dtypes, *(leaf.value.dtype for leaf in self.leaves))

    @property
    def variables(self) -> Collection[Any]:
        return self._variables.values()

    def run(self, values: Values, seeds: Sequence[Values]) -> Results:
        cotangents = [[tf.constant(seed) for seed in level] for level in seeds]
        results = self.derivative(self.prepare(values), cotangents)
        return [None if y is None else as_array(y) for y in results]

    def prepare(self, values: Values) -> list[Any]:
        """Go back to the first state, and give a tensor or a variable that holds each value."""
        self._snapshot.restore(self._written)
        for i, variable in self._variables.items():
            self._assign(variable, values[i], self.leaves[i])
        return [
            self._variables[i] if i in self._variables else tf.constant(value)
            for i, value in enumerate(values)
        ]

    def outputs(self, inputs: Sequence[Any]) -> list[Any]:
        arguments = list(self._arguments)
        for i, leaf in enumerate(self.leaves):
            if leaf.position is not None and i not in self._variables:
                arguments[leaf.position] = inputs[i]
        return self._call(arguments)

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

    def widenings(self) -> Iterator[Run]:
        if not self._variables and not self._narrows():
            yield lambda values, seeds: self.run([widen(value) for value in values], seeds)
        yield self._run_as_wide_graph

    def standing_in(self, fn: Callable[..., Any]) -> Self:
        other = copy.copy(self)
        other.fn, other._graphs = fn, {}
        return other

    def restore(self) -> None:
        for i, variable in self._variables.items():
            self._assign(variable, self.leaves[i].value, self.leaves[i])
        self._snapshot.restore(self._written)

    def _assign(self, variable: Any, value: Array, leaf: Parameter) -> None:
        """The saved tensor shares the variable's memory, so going back to it copies nothing."""
        if value is leaf.value and variable.handle._id in self._snapshot:
            self._snapshot.restore([variable.handle._id])
        else:
            variable.assign(value, read_value=False)

    def _first_run(self) -> Sequence[Any]:
        """Learn which variables the function reads and writes, and which floats it uses."""

        used: dict[int, None] = {}

        def listen(call: ExecutedOp) -> None:
            self._dtypes.update(y.dtype for y in call.outputs if is_differentiable(y))
            if call.eager:
                handles = [x._id for x in call.inputs if x.dtype == tf.resource]
                self._written.update(handles if call.op not in _READS else ())
                self._assigned.update(handles[:1] if is_write(call.op) else ())
                handles += [variable.handle._id for _, variable in variables_read(call)]
                used.update(dict.fromkeys(handles if call.op != "VariableShape" else ()))

        try:
            with listening(listen), tf.GradientTape() as tape:
                self.forms = [np.zeros_like(as_array(y)) for y in self._call(self._arguments)]
        except UsageError:
            raise
        except Exception as error:
            raise Refusal(self.fn, describe(error)) from error
        finally:
            self._snapshot.restore(self._written)
        if not all(handle in self._snapshot for handle in self._written):
            self._snapshot.extend()  # A Keras model builds itself when it is first called.
        # The tape does not watch a variable that only `stop_gradient` reads.
        read = (self._snapshot.variable(handle) for handle in used if handle in self._snapshot)
        return [*tape.watched_variables(), *(variable for variable in read if variable.trainable)]

    def _add(self, name: str, source: Any, position: int | None) -> None:
        if not is_differentiable(source) or any(source is v for v in self._variables.values()):
            return
        if isinstance(source, tf.Variable):
            self._variables[len(self.leaves)] = source
        value = as_array(tf.convert_to_tensor(source))
        self.leaves.append(Parameter(name, value, position, isinstance(source, tf.Variable)))

    def _call(self, arguments: Sequence[Any]) -> list[Any]:
        result = self.fn(*replace_leaves(self.args, arguments))
        outputs = map(unwrapped, tf.nest.flatten(result, expand_composites=True))
        return [tf.convert_to_tensor(y) for y in outputs if is_differentiable(y)]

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
            results = self.derivative(inputs, [[next(remaining) for _ in c] for c in seeds])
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
