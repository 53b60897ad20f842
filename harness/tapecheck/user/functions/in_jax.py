"""A JAX function."""

import copy
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Self

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np

from tapecheck.core.errors import UsageError
from tapecheck.user.functions.base import (
    FrameworkName,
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
from tapecheck.user.functions.keras_on_jax import keras_state
from tapecheck.user.nests import replace_leaves, told_apart

_FLOATS = {"bf16": jnp.bfloat16, "f16": jnp.float16, "f32": jnp.float32, "c64": jnp.complex64}


def sixty_four_bits() -> AbstractContextManager[None]:
    home = jax if hasattr(jax, "enable_x64") else jax.experimental
    context: AbstractContextManager[None] = home.enable_x64(True)
    return context


class JaxFunction:
    framework: FrameworkName = "jax"

    def __init__(self, fn: Callable[..., Any], args: Sequence[Any]) -> None:
        self.fn, self.args = fn, tuple(args)
        names, self._arguments = flat_arguments(fn, args, jnp.asarray)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in self._arguments):
            raise UsageError("The arguments are being traced: call this outside jit, grad or vmap.")
        self.leaves = [
            Parameter(names[position], np.asarray(leaf), position)
            for position, leaf in enumerate(self._arguments)
            if _is_differentiable(leaf)
        ]
        try:
            with keras_state([]) as state:
                outputs = self._call(self._arguments)
        except Exception as error:
            raise Refusal(fn, describe(error)) from error
        self.variables = [
            w for w in state.read.values() if w.trainable and _is_differentiable(w.value)
        ]
        """Keras's, which stand last among the leaves."""
        first = len(self.leaves)
        self.overwritten: Collection[int] = [
            i for i, w in enumerate(self.variables, first) if id(w) in state.written
        ]
        names = told_apart(
            [*(leaf.name for leaf in self.leaves), *(w.path for w in self.variables)]
        )
        self.leaves += [
            Parameter(name, np.asarray(weight.value), None, is_variable=True)
            for name, weight in zip(names[len(self.leaves) :], self.variables, strict=True)
        ]
        values = [leaf.value for leaf in self.leaves]
        self.forms = [np.zeros(y.shape, y.dtype) for y in outputs]
        self.eps = eps_of(*(x.dtype for x in (*values, *outputs)), *self._inner_dtypes(values))

    def run(self, values: Values, seeds: Sequence[Values]) -> Results:
        return [np.asarray(x) for x in self.derivative(seeds, *map(jnp.asarray, values))]

    def widenings(self) -> Iterator[Run]:
        def run(values: Values, seeds: Sequence[Values]) -> Results:
            with sixty_four_bits():
                return self.run([widen(value) for value in values], seeds)

        yield run

    def standing_in(self, fn: Callable[..., Any]) -> Self:
        other = copy.copy(self)
        other.fn = fn
        return other

    def restore(self) -> None:
        """JAX's arrays are immutable, and Keras's variables are never written."""

    def outputs(self, *values: Any) -> list[Any]:
        arguments, count = list(self._arguments), len(values) - len(self.variables)
        for leaf, value in zip(self.leaves, values[:count], strict=False):
            assert leaf.position is not None
            arguments[leaf.position] = value
        with keras_state(zip(self.variables, values[count:], strict=True)):
            return self._call(arguments)

    def _call(self, arguments: Sequence[Any]) -> list[Any]:
        result = self.fn(*replace_leaves(self.args, arguments))
        return [x for x in jax.tree_util.tree_leaves(result) if _is_differentiable(x)]

    def derivative(self, seeds: Sequence[Values], *values: Any) -> list[Any]:
        if not seeds:
            return self.outputs(*values)
        outputs, pull_back = jax.vjp(partial(self.derivative, seeds[:-1]), *values)
        # JAX's cotangents and gradients are the conjugates of TensorFlow's (INT-10).
        pairs = zip(seeds[-1], outputs, strict=True)
        gradients = pull_back([jnp.asarray(np.conj(seed), y.dtype) for seed, y in pairs])
        return [jnp.conj(g) if jnp.iscomplexobj(g) else g for g in gradients]

    def _inner_dtypes(self, values: Values) -> list[np.dtype[Any]]:
        try:
            program = str(jax.make_jaxpr(self.outputs)(*values))
        except Exception:
            return []  # Python control flow on values cannot be traced, but it can be checked.
        return [np.dtype(t) for name, t in _FLOATS.items() if re.search(rf"\b{name}\[", program)]


def _is_differentiable(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and bool(jnp.issubdtype(leaf.dtype, jnp.inexact))
