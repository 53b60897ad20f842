"""Recording a JAX function, by tracing it and then running its equations one at a time.

The user's `jit`, `scan`, `cond` and `checkpoint` are opened. A custom derivative, and a function
that JAX itself compiles, stay whole: `solve` is right only as a whole.
"""

import enum
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from tapecheck.core.arrays import Array
from tapecheck.core.errors import UsageError
from tapecheck.frameworks.jax.live.function import JaxFunction, sixty_four_bits
from tapecheck.live.composite import CUSTOM, Composite, TracedBackward
from tapecheck.live.places import NOWHERE, Origin, is_library_file
from tapecheck.live.seam import Unrecorded, quoted
from tapecheck.live.step import Floats, Operation, RecordedStep, Role, Slot, in_floats
from tapecheck.numeric.floats import Results, Values, is_inexact

_JAX = str(Path(jax.__file__).parent)
_CALLS = ("jit", "pjit", "closed_call", "core_call", "remat2", "checkpoint")
_CUSTOM = ("custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr")
_DRAWS = ("bits", "seed", "split", "fold_in", "wrap", "unwrap", "clone")
_ROLES: dict[str, Role] = {
    "stop_gradient": "stop",
    "reduce_precision": "estimator",
    **dict.fromkeys((f"random_{name}" for name in _DRAWS), "draw"),
}


def record(function: JaxFunction, values: Values, cotangents: Values) -> RecordedStep:
    try:
        return _record(function, values, cotangents)
    except UsageError:
        raise
    except Exception as error:  # As when Python branches on its values.
        raise Unrecorded(f"The function cannot be traced: {quoted(error)}") from error


def _record(function: JaxFunction, values: Values, cotangents: Values) -> RecordedStep:
    traced = function.traced(values)
    sources = [_slot_of(jnp.asarray(value)) for value in values]
    interpreter = _Interpreter(opens_all=False)
    targets = interpreter.call(traced, sources, NOWHERE)
    return RecordedStep(
        operations=interpreter.operations,
        sources=sources,
        targets=targets,
        cotangents=cotangents,
        compiled=True,
    )


@dataclass(eq=False, kw_only=True)
class Equation(Operation):
    eqn: Any

    def run(self, moved: Mapping[Slot, Array], floats: Floats) -> Sequence[Any]:
        with _allowing(floats):
            return _bind(self.eqn, _values(self.inputs, moved, floats), floats)

    def pull(
        self,
        cotangents: Results,
        wanted: Collection[Slot],
        moved: Mapping[Slot, Array] | None = None,
        floats: Floats | None = None,
    ) -> Mapping[Slot, Array]:
        return _pull(self.eqn, self.inputs, cotangents, wanted, moved, floats)

    def spelled(self, names: Sequence[str]) -> str:
        settings = [f"{name}={_spelled(value)}" for name, value in self.eqn.params.items()]
        return f"bind({', '.join([repr(self.name), *names, *settings])})"


class _Interpreter:
    def __init__(self, *, opens_all: bool) -> None:
        self.operations: list[Operation] = []
        self._opens_all = opens_all

    def call(self, program: Any, arguments: Sequence[Slot], around: Origin) -> list[Slot]:
        jaxpr, constants = getattr(program, "jaxpr", program), getattr(program, "consts", ())
        slots = dict(zip(jaxpr.constvars, map(_slot_of, constants), strict=True))
        slots.update(zip(jaxpr.invars, arguments, strict=True))

        def read(atom: Any) -> Slot:
            if isinstance(atom, core.Literal):
                return replace(_slot_of(np.asarray(atom.val, atom.aval.dtype)), is_literal=True)
            return slots[atom]

        for eqn in jaxpr.eqns:
            origin = _origin_of(eqn, around, is_inside=self._opens_all)
            outputs = self._equation(eqn, [read(x) for x in eqn.invars], origin)
            slots.update(zip(eqn.outvars, outputs, strict=True))
        return [read(y) for y in jaxpr.outvars]

    def _equation(self, eqn: Any, inputs: list[Slot], origin: Origin) -> Sequence[Slot]:
        name, params = eqn.primitive.name, eqn.params
        if name in _CALLS or name in _CUSTOM:
            body = next(
                params[key] for key in ("jaxpr", "call_jaxpr", "fun_jaxpr") if key in params
            )
            source = getattr(body, "jaxpr", body).debug_info.func_src_info or name
            title, _, file = source.partition(" at ")
            is_own = file.startswith(_JAX) and name in ("jit", "pjit", *_CUSTOM)
            if is_own:
                origin = replace(origin, within=(*origin.within, title))
            if self._opens_all or not (is_own or name in _CUSTOM):
                return self.call(body, inputs, origin)
            title = title if is_own else f"{CUSTOM}{title}"
            return self._whole(title, eqn, body, inputs, origin)
        if name == "scan":
            return self._scan(params, inputs, origin)
        if name == "cond":
            return self.call(params["branches"][int(inputs[0].value)], inputs[1:], origin)
        if name == "while" and self._opens_all:
            return self._while(params, inputs, origin)
        if name == "custom_linear_solve":
            sizes = params["const_lengths"]
            start = sizes.matvec + sizes.vecmat
            body = params["jaxprs"].solve
            used = [*inputs[start : start + sizes.solve], *inputs[sum(sizes) :]]
            if self._opens_all:
                return self.call(body, used, origin)
        outputs = [_slot_of(y) for y in _bind(eqn, [slot.value for slot in inputs], None)]
        is_implicit = name == "custom_linear_solve"
        role = "opaque" if is_implicit else _ROLES.get(name, "plain")
        self.operations.append(
            Equation(name=name, inputs=inputs, outputs=outputs, origin=origin, role=role, eqn=eqn)
        )
        return outputs

    def _whole(
        self, title: str, eqn: Any, body: Any, inputs: Sequence[Slot], origin: Origin
    ) -> Sequence[Slot]:
        inner = _Interpreter(opens_all=True)
        results = inner.call(body, inputs, origin)
        outputs = [_slot_of(slot.value) for slot in results]
        self.operations.append(
            Composite(
                name=title,
                inputs=inputs,
                outputs=outputs,
                origin=origin,
                body=inner.operations,
                results=results,
                backward=partial(_pull, eqn, inputs),
                trace_backward=partial(_trace_backward, eqn, inputs, outputs),
            )
        )
        return outputs

    def _scan(self, params: Any, inputs: Sequence[Slot], origin: Origin) -> Sequence[Slot]:
        fixed, carried = params["num_consts"], params["num_carry"]
        constants, carry = inputs[:fixed], inputs[fixed : fixed + carried]
        if not params["length"]:
            empty = params["jaxpr"].out_avals[carried:]
            return [*carry, *(_slot_of(jnp.zeros((0, *y.shape), y.dtype)) for y in empty)]
        rows = [self._applied(jnp.unstack, [x], origin) for x in inputs[fixed + carried :]]
        results: dict[int, Sequence[Slot]] = {}
        for t in range(params["length"])[:: -1 if params["reverse"] else 1]:
            arguments = [*constants, *carry, *(row[t] for row in rows)]
            outputs = self.call(params["jaxpr"], arguments, origin)
            carry, results[t] = outputs[:carried], outputs[carried:]
        columns = zip(*(results[t] for t in sorted(results)), strict=True)
        stacks = (self._applied(lambda *ys: jnp.stack(ys), ys, origin)[0] for ys in columns)
        return [*carry, *stacks]

    def _while(self, params: Any, inputs: Sequence[Slot], origin: Origin) -> Sequence[Slot]:
        first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        carry = inputs[second:]
        while np.any(self.call(params["cond_jaxpr"], [*inputs[:first], *carry], origin)[0].value):
            carry = self.call(params["body_jaxpr"], [*inputs[first:second], *carry], origin)
        return carry

    def _applied(
        self, fn: Callable[..., Any], inputs: Sequence[Slot], origin: Origin
    ) -> list[Slot]:
        return self.call(jax.make_jaxpr(fn)(*(slot.value for slot in inputs)), inputs, origin)


def _pull(
    eqn: Any,
    inputs: Sequence[Slot],
    cotangents: Results,
    wanted: Collection[Slot],
    moved: Mapping[Slot, Array] | None = None,
    floats: Floats | None = None,
) -> Mapping[Slot, Array]:
    with _allowing(floats):
        values = dict(zip(inputs, _values(inputs, moved or {}, floats), strict=True))
        gradients = _vjp(eqn, inputs, values, list(wanted), cotangents, floats)
    return {slot: np.asarray(g) for slot, g in zip(wanted, gradients, strict=True)}


def _vjp(
    eqn: Any,
    inputs: Sequence[Slot],
    values: Mapping[Slot, Any],
    wanted: Sequence[Slot],
    cotangents: Sequence[Any],
    floats: Floats | None,
) -> list[Any]:
    """In TensorFlow's convention, whose complex gradients are the conjugates of JAX's (INT-10)."""

    def forward(*sources: Any) -> list[Any]:
        given = {**values, **dict(zip(wanted, sources, strict=True))}
        outputs = _bind(eqn, [given[slot] for slot in inputs], floats)
        return [y for y, g in zip(outputs, cotangents, strict=True) if g is not None]

    outputs, pull_back = jax.vjp(forward, *(values[slot] for slot in wanted))
    seeds = zip(outputs, (g for g in cotangents if g is not None), strict=True)
    gradients = pull_back([jnp.asarray(_conjugate(g), y.dtype) for y, g in seeds])
    return [_conjugate(g) for g in gradients]


def _trace_backward(
    eqn: Any, inputs: Sequence[Slot], outputs: Sequence[Slot], cotangents: Results, wanted: Slot
) -> TracedBackward:
    distinct = list(dict.fromkeys(inputs))
    pairs = zip(outputs, cotangents, strict=True)
    seeds = [_slot_of(y.value if g is None else jnp.asarray(g, y.dtype)) for y, g in pairs]

    def backward(values: Sequence[Any], given: Sequence[Any]) -> Any:
        kept = [None if g is None else seed for g, seed in zip(cotangents, given, strict=True)]
        return _vjp(eqn, inputs, dict(zip(distinct, values, strict=True)), [wanted], kept, None)

    traced = jax.make_jaxpr(backward)(*([x.value for x in xs] for xs in (distinct, seeds)))
    interpreter = _Interpreter(opens_all=True)
    (gradient,) = interpreter.call(traced, [*distinct, *seeds], NOWHERE)
    return TracedBackward(interpreter.operations, seeds, gradient)


def _conjugate(x: Any) -> Any:
    return x.conj() if jnp.iscomplexobj(x) else x


def _bind(eqn: Any, values: Sequence[Any], floats: Floats | None) -> list[Any]:
    params = eqn.params
    if floats:
        params = {name: _retyped(value, floats) for name, value in params.items()}
    params = eqn.primitive.get_bind_params(params)
    functions, params = params if isinstance(params, tuple) else ((), params)
    outputs = eqn.primitive.bind(*functions, *values, **params)
    return list(outputs) if eqn.primitive.multiple_results else [outputs]


def _retyped(setting: Any, floats: Floats) -> Any:
    if isinstance(setting, np.dtype) and is_inexact(setting):
        return in_floats(np.zeros((), setting), floats).dtype
    if not isinstance(setting, core.Jaxpr) or setting.constvars:
        return setting

    def wide(*arguments: Any) -> list[Any]:  # How a scatter or a reduction combines two entries.
        values = dict(zip(setting.invars, arguments, strict=True))
        for eqn in setting.eqns:
            outputs = _bind(eqn, [values[x] for x in eqn.invars], floats)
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


def _allowing(floats: Floats | None) -> Any:
    return sixty_four_bits() if floats == "float64" else nullcontext()


def _slot_of(value: Any) -> Slot:
    if not isinstance(value, jax.Array | np.ndarray):
        value = jnp.asarray(value)
    is_float = bool(jnp.issubdtype(value.dtype, jnp.inexact))
    return Slot(value, np.dtype(value.dtype) if is_float else None, is_float)


def _origin_of(eqn: Any, around: Origin, *, is_inside: bool) -> Origin:
    """An equation inside a library's function has no line of the user's, so it takes the call's."""
    scopes = [around.layer or "", str(eqn.source_info.name_stack)]
    is_twice = around.derives or "jvp(" in scopes[1]
    derives = eqn.primitive.name if is_twice else ""
    scopes[1] = re.sub(r"\b(?:jvp|transpose|vmap)\(|\)", "", scopes[1]).strip("/")
    layer = "/".join(filter(None, scopes)) or None
    within: list[str] = []
    if not is_inside:  # JAX keeps a trace, and so the line that first called it.
        for frame in getattr(eqn.source_info.traceback, "frames", ()):
            if not is_library_file(frame.file_name):
                return Origin(frame.file_name, frame.line_num, layer, (*within[::-1],), derives)
            if frame.file_name == __file__:
                break
            within += [frame.function_name] * frame.file_name.startswith(_JAX)
    return replace(around, layer=layer, derives=derives)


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
