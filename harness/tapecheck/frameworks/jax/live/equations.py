"""One equation of a trace, run again by itself."""

import enum
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self, TypeAlias

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
from jax._src.interpreters import partial_eval as pe
from jax.extend import core

from tapecheck.core.arrays import Array
from tapecheck.frameworks.jax.live.small import in_numpy
from tapecheck.live.step import COMPILER, Floats, Operation, Slot, in_floats
from tapecheck.numeric.floats import Results, is_inexact

Bind: TypeAlias = Callable[[Sequence[Any], Floats | None], list[Any]]
"""Computes the outputs from a value for each input."""


@dataclass(frozen=True)
class Bound:
    """A `Bind`. Those of equations that do the same are equal, and share a backward pass."""

    eqn: Any = field(compare=False)
    key: Hashable
    is_users: bool
    """Its rule may need concrete values, or give another result each time."""
    devices: int = 0
    """If there are any, it is run for each in turn, and its outputs are stacked."""
    stacked: tuple[bool, ...] = ()
    """Which of its inputs then hold a block for each."""

    @classmethod
    def of(cls, eqn: Any, *, is_users: bool = False) -> Self:
        key = eqn.primitive, tuple(eqn.params.items()), tuple(var.aval for var in eqn.invars)
        return cls(eqn, key, is_users)

    def __call__(self, values: Sequence[Any], floats: Floats | None) -> list[Any]:
        if not self.devices:
            return bound(self.eqn, values, floats)
        is_traced = any(isinstance(x, jax.core.Tracer) for x in values)
        xp = jnp if is_traced else np
        pairs = list(zip(map(xp.asarray, values), self.stacked, strict=True))
        blocks = (
            [x[k] if is_stacked else x for x, is_stacked in pairs] for k in range(self.devices)
        )
        results = (bound(self.eqn, each, floats) for each in blocks)
        return [xp.concatenate([y[None] for y in ys]) for ys in zip(*results, strict=True)]


@dataclass(eq=False, kw_only=True)
class Equation(Operation):
    bind: Bind
    params: Mapping[str, Any] | None = None
    """None if it runs on each device of a mesh."""

    def run(self, moved: Mapping[Slot, Array], floats: Floats) -> Sequence[Any]:
        with _allowing(floats):
            return self.bind(_values(self.inputs, moved, floats), floats)

    def pull(
        self,
        cotangents: Results,
        wanted: Collection[Slot],
        moved: Mapping[Slot, Array] | None = None,
        floats: Floats | None = None,
    ) -> Mapping[Slot, Array]:
        return pull(self.bind, self.inputs, cotangents, wanted, moved, floats)

    def spelled(self, names: Sequence[str]) -> str:
        if self.params is None:
            raise NotImplementedError
        settings = [f"{name}={_spelled(value)}" for name, value in self.params.items()]
        return f"bind({', '.join([repr(self.name), *names, *settings])})"

    def excuse(self) -> tuple[str, str] | None:
        if self.name != "gather" or not self.params:
            return None
        table, indices = self.inputs[0].array, self.inputs[1].array
        axes = list(self.params["dimension_numbers"].start_index_map)
        last = np.subtract(table.shape, self.params["slice_sizes"])[axes]
        if ((indices < 0) | (indices > last)).any():
            why = "An index is out of range: JAX reads the nearest entry, and drops its gradient."
            return why, 'Mend the index, or say what is meant: `.at[i].get(mode="clip")`.'
        return None


def pull(
    bind: Bind,
    inputs: Sequence[Slot],
    cotangents: Results,
    wanted: Collection[Slot],
    moved: Mapping[Slot, Array] | None = None,
    floats: Floats | None = None,
) -> Mapping[Slot, Array]:
    distinct = list(dict.fromkeys(inputs))
    chosen = tuple(k for k, slot in enumerate(distinct) if slot in wanted)
    with _allowing(floats):
        values = _values(distinct, moved or {}, floats)
        is_shared = isinstance(bind, Bound) and not bind.is_users
        make = _shared if is_shared else backward_of
        backward = make(bind, tuple(map(distinct.index, inputs)), chosen, floats)
        if COMPILER.get():
            gradients = jax.jit(backward)(values, list(cotangents))
        elif is_shared:
            traced = jax.make_jaxpr(backward)(values, list(cotangents))
            gradients = _run(traced, jax.tree.leaves([values, list(cotangents)]))
        else:
            gradients = backward(values, cotangents)
    return {distinct[k]: np.asarray(g) for k, g in zip(chosen, gradients, strict=True)}


def backward_of(
    bind: Bind, places: Sequence[int], chosen: Sequence[int], floats: Floats | None
) -> Callable[[Sequence[Any], Results], list[Any]]:
    """In TensorFlow's convention, whose complex gradients are the conjugates of JAX's (INT-10).

    It takes each distinct input once.
    """

    def backward(values: Sequence[Any], cotangents: Results) -> list[Any]:
        def forward(*sources: Any) -> list[Any]:
            given = dict(enumerate(values)) | dict(zip(chosen, sources, strict=True))
            outputs = bind([given[k] for k in places], floats)
            return [y for y, g in zip(outputs, cotangents, strict=True) if g is not None]

        outputs, pull_back = jax.vjp(forward, *(jnp.asarray(values[k]) for k in chosen))
        pairs = zip(outputs, (g for g in cotangents if g is not None), strict=True)
        seeds = [placed(jnp.asarray(_conjugate(g), y.dtype), jax.typeof(y)) for y, g in pairs]
        return [_conjugate(g) for g in pull_back(seeds)]

    return backward


_shared = lru_cache(2048)(backward_of)
"""JAX keeps a trace for as long as we keep its function."""


def _run(program: Any, arguments: Sequence[Any]) -> list[Any]:
    jaxpr = getattr(program, "jaxpr", program)
    values = dict(
        zip(
            (*jaxpr.constvars, *jaxpr.invars),
            (*getattr(program, "consts", ()), *arguments),
            strict=True,
        )
    )

    def read(atom: Any) -> Any:
        return (
            np.asarray(atom.val, atom.aval.dtype)
            if isinstance(atom, core.Literal)
            else values[atom]
        )

    for eqn in pe.dce_jaxpr(jaxpr, True, instantiate=True)[0].eqns:
        operands = list(map(read, eqn.invars))
        is_call = eqn.primitive.name in ("jit", "custom_jvp_call")
        body = is_call and (eqn.params.get("jaxpr") or eqn.params["call_jaxpr"])
        values.update(
            zip(
                eqn.outvars,
                _run(body, operands) if body else bound(eqn, operands, None),
                strict=True,
            )
        )
    return list(map(read, jaxpr.outvars))


def _conjugate(x: Any) -> Any:
    return x.conj() if jnp.iscomplexobj(x) else x


def bound(eqn: Any, values: Sequence[Any], floats: Floats | None) -> list[Any]:
    params = eqn.params
    if floats:
        params = {name: _retyped(value, floats) for name, value in params.items()}
    if (results := in_numpy(eqn, values, params)) is not None:
        return results
    params = eqn.primitive.get_bind_params(params)
    functions, params = params if isinstance(params, tuple) else ((), params)
    # A library's own primitive may use methods that NumPy's arrays lack.
    values = [jax.device_put(x) if _is_plain(x) else x for x in values]
    values = [placed(x, var.aval) for x, var in zip(values, eqn.invars, strict=True)]
    outputs = eqn.primitive.bind(*functions, *values, **params)
    return list(outputs) if eqn.primitive.multiple_results else [outputs]


def _is_plain(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype != jax.dtypes.float0


def _retyped(setting: Any, floats: Floats) -> Any:
    if isinstance(setting, np.dtype) and is_inexact(setting):
        return in_floats(np.zeros((), setting), floats).dtype
    if isinstance(setting, jax.lax.DotAlgorithm | jax.lax.DotAlgorithmPreset):
        return None  # It would round the operands again.
    if not isinstance(setting, core.Jaxpr) or setting.constvars or setting.effects:
        return setting

    def wide(*arguments: Any) -> list[Any]:  # How a scatter or a reduction combines two entries.
        values = dict(zip(setting.invars, arguments, strict=True))
        for eqn in setting.eqns:
            outputs = bound(eqn, [values[x] for x in eqn.invars], floats)
            values.update(zip(eqn.outvars, outputs, strict=True))
        return [values[y] for y in setting.outvars]

    forms = [(x.aval.shape, _retyped(x.aval.dtype, floats)) for x in setting.invars]
    return jax.make_jaxpr(wide)(*(jax.ShapeDtypeStruct(*form) for form in forms)).jaxpr


def _values(
    inputs: Sequence[Slot], moved: Mapping[Slot, Array], floats: Floats | None
) -> list[Any]:
    def value(slot: Slot) -> Any:
        given = moved.get(slot, slot.value)
        return in_floats(np.asarray(given), floats) if floats and slot.dtype is not None else given

    return [value(slot) for slot in inputs]


def sixty_four_bits(is_on: bool = True) -> AbstractContextManager[object]:
    home = jax if hasattr(jax, "enable_x64") else jax.experimental
    context: AbstractContextManager[object] = home.enable_x64(is_on)
    return context


def placed(value: Any, aval: Any) -> Any:
    """Where sharding is part of a value's type, a copy from NumPy needs it again."""
    sharding = getattr(aval, "sharding", None)
    if sharding is None or sharding.mesh.manual_axes or not any(sharding.spec):
        return value
    return jax.reshard(value, sharding.spec)


def _allowing(floats: Floats | None) -> Any:
    return sixty_four_bits() if floats == "float64" else nullcontext()


def slot_of(value: Any) -> Slot:
    if not isinstance(value, jax.Array | np.ndarray):
        value = jnp.asarray(value)
    is_float = bool(jnp.issubdtype(value.dtype, jnp.inexact))
    return Slot(value, np.dtype(value.dtype) if is_float else None, is_float)


def _spelled(setting: Any) -> str:
    match setting:
        case np.dtype():
            return f"wide(jnp.dtype({setting.name!r}))"
        case enum.Enum() | tuple() if hasattr(jax.lax, kind := type(setting).__name__):
            if isinstance(setting, enum.Enum):
                return f"jax.lax.{kind}.{setting.name}"
            return f"jax.lax.{kind}({', '.join(map(_spelled, setting))})"
        case tuple() | list():
            return f"({''.join(f'{_spelled(item)}, ' for item in setting).rstrip()})"
        case np.generic():
            return repr(setting.item())
        case None | bool() | int() | float() | str():
            return repr(setting)
        case _:
            raise NotImplementedError
