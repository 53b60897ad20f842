"""A JAX function."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property, partial
from typing import Any

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.core.errors import UsageError
from tapecheck.live.guard import Guard
from tapecheck.live.seam import Function, Live, Parameter, refusing
from tapecheck.numeric.floats import Results, Values, eps_of

_FLOATS = {"bf16": jnp.bfloat16, "f16": jnp.float16, "f32": jnp.float32, "c64": jnp.complex64}


def sixty_four_bits(is_on: bool = True) -> AbstractContextManager[object]:
    home = jax if hasattr(jax, "enable_x64") else jax.experimental
    context: AbstractContextManager[object] = home.enable_x64(is_on)
    return context


def pin(guard: Guard, arrays: Iterable[Any]) -> None:
    """A compiled step may donate its arguments, which deletes them. One that is lent out is not."""
    pins = guard.kept.setdefault(pin, [])
    for array in arrays:
        with suppress(Exception):  # It has been deleted already, or has no such form.
            pins += [shard.data.__dlpack__() for shard in array.addressable_shards]


class JaxFunction(Function):
    def __init__(
        self, live: Live, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]
    ) -> None:
        super().__init__(live, guard, fn, args)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in self.arguments):
            raise UsageError("The arguments are being traced: call this outside jit, grad or vmap.")
        pin(guard, (leaf for leaf in self.arguments if isinstance(leaf, jax.Array)))
        self.leaves = [
            Parameter(self.names[position], np.asarray(leaf), position)
            for position, leaf in enumerate(self.arguments)
            if is_differentiable(leaf)
        ]
        self.forms = [np.zeros(y.shape, y.dtype) for y in self.first_run()]

    @cached_property
    def eps(self) -> float:
        program = ""
        with suppress(Exception):  # What branches in Python cannot be traced, but can be checked.
            program = str(self.traced(self.values))
        inner = [np.dtype(t) for name, t in _FLOATS.items() if re.search(rf"\b{name}\[", program)]
        return max(super().eps, eps_of(*inner))

    def convert(self, array: Array) -> Any:
        return jnp.asarray(array)

    def first_run(self) -> list[Any]:
        with refusing(self.fn):
            return self.outputs()

    def run(self, values: Values, seeds: Sequence[Values]) -> Results:
        return [np.asarray(x) for x in self.derivative(seeds, *map(jnp.array, values))]

    def outputs(self, *values: Any) -> list[Any]:
        return [x for x in jax.tree_util.tree_leaves(self.call(values)) if is_differentiable(x)]

    def traced(self, values: Values) -> Any:
        """A function that keeps its results, as a trainer does, must not be left with tracers."""
        try:
            return jax.make_jaxpr(lambda *xs: self.outputs(*xs))(*values)
        finally:
            self.guard.rewind()

    def derivative(self, seeds: Sequence[Values], *values: Any) -> list[Any]:
        if not seeds:
            return self.outputs(*values)
        outputs, pull_back = jax.vjp(partial(self.derivative, seeds[:-1]), *values)
        # JAX's cotangents and gradients are the conjugates of TensorFlow's (INT-10).
        pairs = zip(seeds[-1], outputs, strict=True)
        gradients = pull_back([jnp.asarray(np.conj(seed), y.dtype) for seed, y in pairs])
        return [jnp.conj(g) if jnp.iscomplexobj(g) else g for g in gradients]


def is_differentiable(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and bool(jnp.issubdtype(leaf.dtype, jnp.inexact))
