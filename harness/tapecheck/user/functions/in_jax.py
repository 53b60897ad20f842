"""A JAX function."""

import copy
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Self

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np

from tapecheck.core.errors import UsageError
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
from tapecheck.user.nests import replace_leaves

_FLOATS = {"bf16": jnp.bfloat16, "f16": jnp.float16, "f32": jnp.float32, "c64": jnp.complex64}


def sixty_four_bits() -> AbstractContextManager[None]:
    home = jax if hasattr(jax, "enable_x64") else jax.experimental
    context: AbstractContextManager[None] = home.enable_x64(True)
    return context


class JaxFunction:
    def __init__(self, fn: Callable[..., Any], args: Sequence[Any]) -> None:
        self._fn, self._args = fn, tuple(args)
        names, self._arguments = flat_arguments(fn, args, jnp.asarray)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in self._arguments):
            raise UsageError("The arguments are being traced: call this outside jit, grad or vmap.")
        self.leaves = [
            Parameter(names[position], np.asarray(leaf), position)
            for position, leaf in enumerate(self._arguments)
            if _is_differentiable(leaf)
        ]
        values = [leaf.value for leaf in self.leaves]
        try:
            outputs = self._forward(*map(jnp.asarray, values))
        except Exception as error:
            raise Refusal(fn, describe(error)) from error
        self.eps = eps_of(*(x.dtype for x in (*values, *outputs)), *self._inner_dtypes(values))

    def run(self, values: Values, seeds: Sequence[Values]) -> Results:
        return [np.asarray(x) for x in self._derivative(seeds, *map(jnp.asarray, values))]

    def widenings(self) -> Iterator[Run]:
        def run(values: Values, seeds: Sequence[Values]) -> Results:
            with sixty_four_bits():
                return self.run([widen(value) for value in values], seeds)

        yield run

    def standing_in(self, fn: Callable[..., Any]) -> Self:
        other = copy.copy(self)
        other._fn = fn
        return other

    def restore(self) -> None:
        """JAX's arrays are immutable."""

    def _forward(self, *values: Any) -> list[Any]:
        arguments = list(self._arguments)
        for leaf, value in zip(self.leaves, values, strict=True):
            assert leaf.position is not None
            arguments[leaf.position] = value
        result = self._fn(*replace_leaves(self._args, arguments))
        return [x for x in jax.tree_util.tree_leaves(result) if _is_differentiable(x)]

    def _derivative(self, seeds: Sequence[Values], *values: Any) -> list[Any]:
        if not seeds:
            return self._forward(*values)
        outputs, pull_back = jax.vjp(partial(self._derivative, seeds[:-1]), *values)
        # JAX's cotangents and gradients are the conjugates of TensorFlow's (INT-10).
        pairs = zip(seeds[-1], outputs, strict=True)
        gradients = pull_back([jnp.asarray(np.conj(seed), y.dtype) for seed, y in pairs])
        return [jnp.conj(g) if jnp.iscomplexobj(g) else g for g in gradients]

    def _inner_dtypes(self, values: Values) -> list[np.dtype[Any]]:
        try:
            program = str(jax.make_jaxpr(self._forward)(*values))
        except Exception:
            return []  # Python control flow on values cannot be traced, but it can be checked.
        return [np.dtype(t) for name, t in _FLOATS.items() if re.search(rf"\b{name}\[", program)]


def _is_differentiable(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and bool(jnp.issubdtype(leaf.dtype, jnp.inexact))
