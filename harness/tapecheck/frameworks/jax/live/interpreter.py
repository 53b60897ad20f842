"""A trace, run one equation at a time.

The user's `jit`, loops, `cond`, `checkpoint` and `shard_map` are opened. A custom derivative, and a
function that JAX itself compiles, stay whole: `solve` is right only as a whole.
"""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from tapecheck.frameworks.jax.live.equations import (
    Bind,
    Bound,
    Equation,
    backward_of,
    pull,
    slot_of,
)
from tapecheck.frameworks.jax.live.meshes import Region
from tapecheck.frameworks.jax.live.notes import ASKED, GIVEN, SOURCE, Note, equations
from tapecheck.live.clock import TimeBudget
from tapecheck.live.composite import CUSTOM, Composite, TracedBackward, is_sampler
from tapecheck.live.places import NOWHERE, Origin, is_installed_file, is_library_file
from tapecheck.live.step import Floats, Operation, Role, Slot, Wire
from tapecheck.numeric.floats import Results

_JAX = str(Path(jax.__file__).parent)
_CALLS = ("jit", "pjit", "closed_call", "core_call", "remat2", "checkpoint", "eval_jaxpr")
_CUSTOM = ("custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr")
_DRAWS = ("bits", "seed", "split", "fold_in", "wrap", "unwrap", "clone")
_ROLES: dict[str, Role] = {
    "stop_gradient": "stop",
    "custom_linear_solve": "opaque",
    **dict.fromkeys(("reduce_precision", "random_gamma"), "estimator"),
    **dict.fromkeys((f"random_{name}" for name in _DRAWS), "draw"),
}


@dataclass(frozen=True)
class Asked:
    """A note, with the values that it had: the sources, the targets, and any cotangents."""

    note: Note
    slots: Sequence[Slot]
    origin: Origin
    devices: int


@dataclass(kw_only=True)
class Interpreter:
    budget: TimeBudget
    updates: Collection[Note] = ()
    opens_all: bool = False
    is_in_jax: bool = False
    """Whether this is the inside of one of JAX's own functions, or of a backward pass."""
    region: Region | None = None
    operations: list[Operation] = field(default_factory=list)
    asked: list[Asked] = field(default_factory=list)
    _origins: dict[object, Origin] = field(default_factory=dict)
    _binds: dict[object, Bind] = field(default_factory=dict)

    def call(self, program: Any, arguments: Sequence[Slot], around: Origin) -> list[Slot]:
        jaxpr, constants = getattr(program, "jaxpr", program), getattr(program, "consts", ())
        slots = dict(zip(jaxpr.constvars, map(slot_of, constants), strict=True))
        slots.update(zip(jaxpr.invars, arguments, strict=True))

        def read(atom: Any) -> Slot:
            if isinstance(atom, core.Literal):
                return replace(slot_of(np.asarray(atom.val, atom.aval.dtype)), is_literal=True)
            return slots[atom]

        for eqn in (eqn for eqn in jaxpr.eqns if not eqn.primitive.name.startswith("debug_")):
            self.budget.require()
            if (key := (eqn, around)) not in self._origins:
                self._origins[key] = _origin_of(eqn, around, is_inside=self.is_in_jax)
            outputs = self._equation(eqn, [read(x) for x in eqn.invars], self._origins[key])
            slots.update(zip(eqn.outvars, outputs, strict=True))
        return [read(y) for y in jaxpr.outvars]

    def _equation(self, eqn: Any, inputs: list[Slot], origin: Origin) -> Sequence[Slot]:
        name, params = eqn.primitive.name, eqn.params
        if name in _CALLS or name in _CUSTOM:
            return self._function(eqn, inputs, origin)
        if eqn.primitive is ASKED:
            self.asked.append(
                Asked(params["note"], inputs, origin, self.region.devices if self.region else 1)
            )
            return []
        if eqn.primitive is GIVEN:  # What a step does with its gradient is its own business.
            role: Role = "stop" if params["note"] in self.updates else "wire"
            return [
                self._wire(GIVEN.name, [x], replace(origin, within=("grad",)), role)[0]
                for x in inputs
            ]
        if name == "stop_gradient" and SOURCE in str(eqn.source_info.name_stack):
            return self._wire(SOURCE, inputs, origin)
        if name == "scan":
            return self._scan(params, inputs, origin)
        if name == "cond" and len(branches := np.unique(inputs[0].array)) == 1:
            return self.call(params["branches"][int(branches[0])], inputs[1:], origin)
        if name == "while":
            return self._while(params, inputs, origin)
        if name == "shard_map" and not self.region:
            return self._sharded(params, inputs, origin)
        if name == "custom_linear_solve" and self.opens_all:
            sizes = params["const_lengths"]
            start = sizes.matvec + sizes.vecmat
            used = [*inputs[start : start + sizes.solve], *inputs[sum(sizes) :]]
            return self.call(params["jaxprs"].solve, used, origin)
        op = self._add(name, self._bind(eqn, inputs), inputs, origin, eqn.outvars)
        op.params = None if self.region else params
        return op.outputs

    def _function(self, eqn: Any, inputs: list[Slot], origin: Origin) -> Sequence[Slot]:
        name, params = eqn.primitive.name, eqn.params
        body = next(params[key] for key in ("jaxpr", "call_jaxpr", "fun_jaxpr") if key in params)
        jaxpr = getattr(body, "jaxpr", body)
        title, _, file = (jaxpr.debug_info.func_src_info or name).partition(" at ")
        is_own = file.startswith(_JAX) and name in ("jit", "pjit", *_CUSTOM)
        if (
            is_own and name not in _CUSTOM
        ):  # As in `jit(grad(f))` and `pmap`, it may hold the user's.
            is_own = not any(
                x.primitive is ASKED or x.primitive.name == "shard_map" for x in equations(jaxpr)
            )
        if is_own:
            origin = replace(origin, within=(*origin.within, title))
        is_the_users = name in _CUSTOM and not (self.is_in_jax or is_installed_file(file))
        if (self.opens_all and not is_the_users) or not (is_own or name in _CUSTOM):
            return self.call(body, inputs, origin)
        inner = replace(self, opens_all=True, is_in_jax=is_own, operations=[], asked=[])
        results, bind = (
            inner.call(body, inputs, origin),
            self._bind(eqn, inputs, is_users=is_the_users),
        )
        if self.region:  # What the body hands on unchanged may not be stacked yet.
            results = [
                inner._stacked(y, var, origin) for y, var in zip(results, eqn.outvars, strict=True)
            ]
        outputs = [slot_of(slot.value) for slot in results]
        self._vary(outputs, eqn.outvars)
        self.operations.append(
            Composite(
                name=title if is_own else f"{CUSTOM}{title}",
                inputs=inputs,
                outputs=outputs,
                origin=origin,
                role="estimator" if is_sampler(inner.operations) else "plain",
                body=inner.operations,
                results=results,
                backward=partial(pull, bind, inputs),
                trace_backward=None
                if self.region
                else partial(_trace_backward, bind, inputs, outputs),
            )
        )
        return outputs

    def _scan(self, params: Any, inputs: Sequence[Slot], origin: Origin) -> Sequence[Slot]:
        if "ft_in" in params:
            fixed, carried, _ = (len([*x]) for x in params["ft_in"].update(inputs).unpack())
        else:
            fixed, carried = params["num_consts"], params["num_carry"]
        constants, carry = inputs[:fixed], inputs[fixed : fixed + carried]
        if not params["length"]:
            empty = params["jaxpr"].out_avals[carried:]
            return [*carry, *(slot_of(jnp.zeros((0, *y.shape), y.dtype)) for y in empty)]
        rows = [self._wire("unstack", [x], origin) for x in inputs[fixed + carried :]]
        results: dict[int, Sequence[Slot]] = {}
        for t in range(params["length"])[:: -1 if params["reverse"] else 1]:
            arguments = [*constants, *carry, *(row[t] for row in rows)]
            outputs = self.call(params["jaxpr"], arguments, origin)
            carry, results[t] = outputs[:carried], outputs[carried:]
        columns = zip(*(results[t] for t in sorted(results)), strict=True)
        return [*carry, *(self._wire("stack", ys, origin)[0] for ys in columns)]

    def _while(self, params: Any, inputs: Sequence[Slot], origin: Origin) -> Sequence[Slot]:
        first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        carry = inputs[second:]
        while (
            goes_on := self.call(params["cond_jaxpr"], [*inputs[:first], *carry], origin)[0]
        ).array.any():
            new = self.call(params["body_jaxpr"], [*inputs[first:second], *carry], origin)
            if not goes_on.array.all():  # Under `vmap`, each entry stops in its own time.
                pairs = zip(new, carry, strict=True)
                new = [
                    self._add("select", _select, [goes_on, *xs], origin).outputs[0] for xs in pairs
                ]
            carry = new
        return carry

    def _sharded(self, params: Any, inputs: Sequence[Slot], origin: Origin) -> Sequence[Slot]:
        region, body = Region(params), getattr(params["jaxpr"], "jaxpr", params["jaxpr"])
        inner, entered = replace(self, region=region), list[Slot]()
        for slot, spec, var in zip(inputs, params["in_specs"], body.invars, strict=True):
            bind = region.entering(spec, region.varying(var.aval))
            entered += inner._add("shard_map", bind, [slot], origin, [var]).outputs
        pairs = zip(inner.call(params["jaxpr"], entered, origin), params["out_specs"], strict=True)
        leaving = ((region.leaving(spec, region.axes.get(y, ())), y) for y, spec in pairs)
        return [self._add("shard_map", bind, [y], origin).outputs[0] for bind, y in leaving]

    def _bind(self, eqn: Any, inputs: Sequence[Slot], *, is_users: bool = False) -> Bind:
        if not (region := self.region):
            return Bound.of(eqn, is_users=is_users)
        axes = tuple(region.axes.get(slot, ()) for slot in inputs)
        if (eqn, axes) not in self._binds:
            self._binds[eqn, axes] = region.bind(eqn, axes)
        return self._binds[eqn, axes]

    def _add(
        self,
        name: str,
        bind: Bind,
        inputs: Sequence[Slot],
        origin: Origin,
        forms: Sequence[Any] = (),
    ) -> Equation:
        outputs = [slot_of(y) for y in bind([slot.value for slot in inputs], None)]
        self._vary(outputs, forms)
        role = _ROLES.get(name, "plain")
        op = Equation(
            name=name, inputs=inputs, outputs=outputs, origin=origin, role=role, bind=bind
        )
        self.operations.append(op)
        return op

    def _stacked(self, slot: Slot, form: Any, origin: Origin) -> Slot:
        assert self.region
        old, new = self.region.axes.get(slot, ()), self.region.varying(form.aval)
        bind = self.region.each(lambda values, _: list(values), [old], [new])
        return slot if old == new else self._add("copy", bind, [slot], origin, [form]).outputs[0]

    def _vary(self, slots: Sequence[Slot], forms: Sequence[Any]) -> None:
        if region := self.region:
            region.axes.update(zip(slots, (region.varying(x.aval) for x in forms), strict=False))

    def _wire(
        self, name: str, inputs: Sequence[Slot], origin: Origin, role: Role = "wire"
    ) -> Sequence[Slot]:
        axes = self.region.axes.get(inputs[0], ()) if self.region else ()
        if isinstance(inputs[0].value.dtype, np.dtype):
            wire = Wire.of(name, inputs, origin, axis=int(bool(axes)))
            wire.role, outputs = role, wire.outputs
            self.operations.append(wire)
        else:  # Random keys have no form in NumPy.
            keys, axis = [slot.value for slot in inputs], int(bool(axes))
            made = [jnp.stack(keys, axis)] if name == "stack" else jnp.moveaxis(keys[0], axis, 0)
            outputs = [*map(slot_of, made)]
        if self.region:
            self.region.axes.update(dict.fromkeys(outputs, axes))
        return outputs


def _select(values: Sequence[Any], _: Floats | None) -> list[Any]:
    is_new, new, old = values
    return [jnp.where(is_new.reshape(is_new.shape + (1,) * (new.ndim - is_new.ndim)), new, old)]


def _trace_backward(
    bind: Bind, inputs: Sequence[Slot], outputs: Sequence[Slot], cotangents: Results, wanted: Slot
) -> TracedBackward:
    distinct = list(dict.fromkeys(inputs))
    pairs = zip(outputs, cotangents, strict=True)
    seeds = [slot_of(y.value if g is None else jnp.asarray(g, y.dtype)) for y, g in pairs]

    def backward(values: Sequence[Any], given: Sequence[Any]) -> Any:
        kept = [None if g is None else seed for g, seed in zip(cotangents, given, strict=True)]
        places = list(map(distinct.index, inputs))
        return backward_of(bind, places, [distinct.index(wanted)], None)(values, kept)

    traced = jax.make_jaxpr(backward)(*([x.value for x in xs] for xs in (distinct, seeds)))
    interpreter = Interpreter(budget=TimeBudget(math.inf), opens_all=True, is_in_jax=True)
    (gradient,) = interpreter.call(traced, [*distinct, *seeds], NOWHERE)
    return TracedBackward(interpreter.operations, seeds, gradient)


def _origin_of(eqn: Any, around: Origin, *, is_inside: bool) -> Origin:
    """An equation inside a library's function has no line of the user's, so it takes the call's."""
    scopes = [around.layer or "", str(eqn.source_info.name_stack)]
    is_twice = around.derives or "jvp(" in scopes[1]
    derives = eqn.primitive.name if is_twice else ""
    scopes[1] = re.sub(r"\b(?:jvp|transpose|vmap)\(|\)", "", scopes[1]).strip("/")
    origin = replace(around, layer="/".join(filter(None, scopes)) or None, derives=derives)
    within: list[str] = []
    first = None
    # JAX keeps a trace, and so the line that first called it.
    for frame in () if is_inside else getattr(eqn.source_info.traceback, "frames", ()):
        line = frame.file_name, frame.line_num
        if not is_library_file(line[0]):
            first = first or replace(origin, file=line[0], line=line[1], within=(*within[::-1],))
            if not is_installed_file(line[0]):
                return replace(first, caller=None if line == (first.file, first.line) else line)
        elif line[0] == __file__:
            break
        within += [frame.function_name] * line[0].startswith(_JAX)
    is_called = around.file and not is_installed_file(around.own[0])
    if first:
        return replace(first, caller=around.own if is_called else None)
    return replace(origin, within=(*origin.within, *within[::-1]))
