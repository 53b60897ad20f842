"""The user's own JAX code."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.frameworks.jax.live.compiled import compiled, handed
from tapecheck.frameworks.jax.live.equations import sixty_four_bits
from tapecheck.frameworks.jax.live.function import JaxFunction
from tapecheck.frameworks.jax.live.notes import equations
from tapecheck.frameworks.jax.live.protection import protect
from tapecheck.frameworks.jax.live.recording import record
from tapecheck.live.guard import Guard
from tapecheck.live.nests import Opened
from tapecheck.live.seam import Function, Live, RecordOrder
from tapecheck.live.step import RecordedStep
from tapecheck.numeric.floats import Results, Values
from tapecheck.ops.table import OPS

_PRELUDE = """
import jax
import jax.extend
import jax.numpy as jnp

if __name__ != "tapecheck":
    jax.config.update("jax_enable_x64", True)
HOMES = [jax.lax, jax.lax.linalg, jax.extend.core.primitives]
FOUND = [thing for home in HOMES for thing in vars(home).values()]
PRIMITIVES = {p.name: p for p in FOUND if isinstance(p, jax.extend.core.Primitive)}


def bind(primitive, /, *operands, **settings):
    outputs = PRIMITIVES[primitive].bind(*operands, **settings)
    return outputs if PRIMITIVES[primitive].multiple_results else [outputs]


def given(name, wide=lambda dtype: dtype, value=None):
    return jnp.asarray(DATA[name] if value is None else value, wide(jnp.dtype(DTYPES[name])))


def wider(dtype):
    return jnp.promote_types(dtype, FLOATS) if jnp.issubdtype(dtype, jnp.inexact) else dtype


def pull_back(x, cotangents):
    return jax.vjp(forward, x)[1]([jnp.conj(g) for g in cotangents])[0].conj()
"""


class JaxLive(Live):
    name, version = "jax", jax.__version__
    libraries = ("jax", "jaxlib", "flax", "optax", "equinox")
    model_classes = ("flax.", "equinox.", "haiku.", "optax.")
    compilers = ("jit",)
    prelude = _PRELUDE

    def owns(self, value: Any) -> bool:
        return isinstance(value, jax.Array)

    def function(self, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]) -> Function:
        return JaxFunction(self, guard, fn, args)

    def protect(self, guard: Guard) -> None:
        protect(guard)

    def array_of(self, value: Any) -> Any:
        return np.asarray(value) if isinstance(value.dtype, np.dtype) else value

    def opened(self, nest: Any) -> Opened | None:
        """Flax and Equinox keep their parameters in classes that only JAX can open."""
        pairs, tree = jax.tree_util.tree_flatten_with_path(nest)
        if not (pairs and pairs[0][0]):
            return None
        return [(jax.tree_util.keystr(keys), leaf) for keys, leaf in pairs], tree.unflatten

    def wide(self) -> AbstractContextManager[object]:
        return sixty_four_bits()

    def uncached(self) -> AbstractContextManager[object]:
        context: AbstractContextManager[object] = jax.disable_jit()
        return context

    def record(self, function: Any, order: RecordOrder) -> RecordedStep:
        return record(function, order)

    def fast_path(
        self, function: Any, step: RecordedStep, mode: str, device: Any
    ) -> Callable[[Values], Results]:
        return compiled(function, step, mode, device)

    def handed(self, function: Any, step: RecordedStep) -> tuple[list[Results], list[Array]]:
        return handed(function, step)

    def ops_of(self, spelled: str, operands: Mapping[str, Array]) -> set[str]:
        names = {"jax": jax, "jnp": jnp, "np": np}
        traced = jax.make_jaxpr(lambda values: eval(spelled, names | values))(dict(operands))
        return {eqn.primitive.name for eqn in equations(traced.jaxpr)}

    def devices(self) -> Mapping[str, Any]:
        return {f"{x.platform}:{x.id}": x for x in (*jax.devices("cpu"), *jax.devices())}

    def names_of(self, op: str) -> set[str]:
        """Its function is often called otherwise than TensorFlow's, after which a row is named."""
        row, (last,) = OPS.get(op), super().names_of(op)
        spelling = (row and (row.jax(row.calls[0].args) if callable(row.jax) else row.jax)) or ""
        called = re.search(r"\b(?:jnp|jax)[\w.]*\.(\w+)\(", spelling)
        return {called[1] if called and f".{last}(" not in spelling else last}


LIVE = JaxLive()
