"""A JAX function."""

import re
import sys
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NoReturn, Self
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import api

from tapecheck.core.arrays import Array
from tapecheck.core.errors import UsageError
from tapecheck.frameworks.jax.live.equations import placed
from tapecheck.frameworks.jax.live.notes import GIVEN, Note, notes_in, noting
from tapecheck.frameworks.jax.live.step_trace import StepTrace
from tapecheck.live.guard import Guard
from tapecheck.live.seam import Enough, Function, Live, Parameter, refusing
from tapecheck.numeric.floats import Results, Values

_STATE = re.compile(r"\b(batch_stats|opt_state)\b")


class JaxFunction(Function):
    is_pure = True
    """Whether tracing it may stand in for its first run."""

    def __init__(
        self, live: Live, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]
    ) -> None:
        super().__init__(live, guard, fn, args)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in self.arguments):
            raise UsageError("The arguments are being traced: call this outside jit, grad or vmap.")
        self.leaves = [
            Parameter(self.names[position], np.asarray(leaf), position)
            for position, leaf in enumerate(self.arguments)
            if is_differentiable(leaf)
        ]
        kept = _state_of_nnx(args)
        self.state = [
            i
            for i, x in enumerate(self.leaves)
            if _STATE.search(x.name) or id(self.arguments[x.position or 0]) in kept
        ]
        self._programs: dict[int, StepTrace] = {}
        self.forms = [np.zeros(y.shape, y.dtype) for y in self.first_run()]
        if guard.reads_steps:
            with suppress(Exception):
                self.program()

    @cached_property
    def eps(self) -> float:
        with suppress(Exception):  # What branches in Python cannot be traced, but can be checked.
            self.inner_dtypes = self.program().dtypes
        return super().eps

    def convert(self, array: Array) -> Any:
        return jnp.asarray(array)

    def first_run(self) -> list[Any]:
        if self.guard.reads_steps and self.is_pure:
            with suppress(Exception):
                return self.program().forms
        with refusing(self.fn):
            return self.outputs()

    def run(self, values: Values, seeds: Sequence[Values]) -> Results:
        return [np.asarray(x) for x in self.derivative(seeds, *self.arrays(values))]

    def arrays(self, values: Values, device: Any = None) -> list[Any]:
        """Each is sharded as the user's own was."""
        own = (None if x.position is None else self.arguments[x.position] for x in self.leaves)
        shardings = (x.sharding if x is not None and len(x.devices()) > 1 else None for x in own)
        return [
            jax.device_put(np.array(x), device or at)
            for x, at in zip(values, shardings, strict=True)
        ]

    def call(self, inputs: Sequence[Any] = ()) -> Any:
        result = super().call(inputs)
        self._shapes = [y.shape for y in jax.tree.leaves(result) if is_differentiable(y)]
        return result

    def outputs(self, *values: Any) -> list[Any]:
        return [x for x in jax.tree.leaves(self.result(values)) if is_differentiable(x)]

    def program(self) -> StepTrace:
        if len(self.leaves) not in self._programs:
            self._programs[len(self.leaves)] = self.traced()
        return self._programs[len(self.leaves)]

    def traced(self, scope: str = "", values: Values = ()) -> StepTrace:
        try:
            traced = self._trace(self.outputs, [], scope, values)
        except jax.errors.JAXTypeError:
            if not self.guard.reads_steps:
                raise
            traced = self._up_to_the_logging(scope)
        is_loss = [y.shape for y in traced.out_avals] == [()]
        program = StepTrace(traced, self._shapes[is_loss:], reads_steps=self.guard.reads_steps)
        self.takes_gradients = bool(program.updates)
        return program

    def _trace(
        self, fn: Callable[..., Any], met: list[Note], scope: str, values: Values = ()
    ) -> Any:
        """A function that keeps its results, as a trainer does, must not be left with tracers."""
        try:
            with noting(met, scope):
                return jax.make_jaxpr(lambda *xs: fn(*xs))(*self.arrays(values or self.values))
        finally:
            self.takes_gradients |= self.guard.reads_steps and any(x.is_outer for x in met)
            self.guard.rewind()

    def _up_to_the_logging(self, scope: str) -> Any:
        """A step may end with `float(loss)`, or the like. It must have taken all its gradients."""
        errors, traced, run = list[Exception](), list[Note](), list[Note]()

        def as_far_as_it_goes(*values: Any) -> list[Any]:
            try:
                self.call(values)
            except jax.errors.JAXTypeError as error:
                errors.append(error)
            return []

        # Each scope is new, to see into functions that are traced already.
        result = self._trace(as_far_as_it_goes, traced, scope + uuid.uuid4().hex)
        try:
            if traced:
                with noting(run, uuid.uuid4().hex):
                    self.call()
        finally:
            self.guard.rewind()
        self._shapes = []
        notes = notes_in(result.jaxpr, GIVEN)
        if len(run) != len(traced) or not any(note.could_train for note in notes):
            raise errors[0]
        return result

    def until_its_gradient(self) -> Self:
        """The same step, up to what it takes its one gradient of."""

        def targets(*args: Any) -> Any:
            def vjp(fun: Any, *primals: Any, has_aux: bool = False) -> NoReturn:
                result = fun(*primals)
                raise Enough(result[0] if has_aux else result)

            try:
                with jax.disable_jit(), mock.patch.object(api, "vjp", vjp):
                    self.fn(*args)
            except Enough as enough:
                return enough.args[0]
            raise NotImplementedError

        return self.standing_in(targets)

    def standing_in(self, fn: Callable[..., Any]) -> Self:
        other = super().standing_in(fn)
        other._programs = {}
        return other

    def derivative(self, seeds: Sequence[Values], *values: Any) -> list[Any]:
        if not seeds:
            return self.outputs(*values)
        outputs, pull_back = jax.vjp(partial(self.derivative, seeds[:-1]), *values)
        # JAX's cotangents and gradients are the conjugates of TensorFlow's (INT-10).
        pairs = zip(seeds[-1], outputs, strict=True)
        gradients = pull_back(
            [placed(jnp.asarray(np.conj(seed), y.dtype), jax.typeof(y)) for seed, y in pairs]
        )
        return [jnp.conj(g) if jnp.iscomplexobj(g) else g for g in gradients]


def _state_of_nnx(args: Sequence[Any]) -> set[int]:
    """The ids of the arrays in any variable but a `Param`."""
    if not (nnx := sys.modules.get("flax.nnx")):
        return set()
    found = jax.tree.leaves(args, is_leaf=lambda x: isinstance(x, nnx.Variable))
    state = [x for x in found if isinstance(x, nnx.Variable) and not isinstance(x, nnx.Param)]
    return set(map(id, jax.tree.leaves(state)))


def is_differentiable(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and bool(jnp.issubdtype(leaf.dtype, jnp.inexact))
