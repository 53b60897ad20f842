"""Probes in JAX's words."""

from collections.abc import Collection
from typing import ClassVar

from tapecheck.ops.row import Op, Spelling
from tapecheck.probes.methods import MethodName
from tapecheck.probes.printer import ProbePrinter

ROOTS = {"jax": "", "jnp": "numpy."}
_LOADED_ON_REQUEST = ("jax.ad_checkpoint", "jax.scipy.spatial.transform")

_GRADIENT = """\
def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))
"""
_COMPLEX_GRADIENT = """\
def gradient(f, sources, seeds):
    # Conjugated on the way in and out: d/d(real part) + 1j * d/d(imaginary part).
    outputs, pullback = jax.vjp(f, *sources)
    found = pullback([jnp.conj(c).astype(y.dtype) for y, c in zip(outputs, seeds)])
    return outputs, [jnp.conj(g) for g in found]
"""
_STACKED = """\
def row(point):
    return jnp.concatenate([jnp.ravel(y).astype(jnp.float64) for y in op(*point)])

{decorator}def rows(*stacks):
    return jax.lax.map(row, stacks)

def program(jax, *stacks):
    return rows(*stacks)
"""
_BODIES: dict[MethodName | None, str] = {
    None: "return ({call},)\n",
    "gradient": "return gradient({f}, sources, {c})\n",
    "second": """\
first, second = gradient(lambda *at: gradient({f}, at, {c})[1], sources, {v})
return {call}, first, second
""",
    "forward": "return jax.jvp({f}, sources, {v})\n",
    "forward_over_reverse": """\
first, second = jax.jvp(lambda *at: gradient({f}, at, {c})[1], sources, {v})
return {call}, first, second
""",
    "forward_over_forward": """\
first, second = jax.jvp(lambda *at: jax.jvp({f}, list(at), {v})[1], sources, {u})
return {call}, first, second
""",
    "jacobian": """\
blocks = jax.jacrev(lambda at: [out.real for out in ({f})(*at)])(sources)
return {call}, [block.conj() for row in blocks for block in row]
""",
}


class JaxProbes(ProbePrinter):
    roots = ROOTS
    homes: ClassVar[Collection[str | None]] = (None, "jax")
    convert = "jax.device_put"  # `jnp.asarray` compiles a program for each shape and dtype.
    bodies = _BODIES
    decorators: ClassVar = {"jit": "@jax.jit\n"}
    stacked = _STACKED
    eager_stacks_in = "jit"
    preconditions: ClassVar = {
        "hermitian": "({0} + jnp.conj(jnp.swapaxes({0}, -1, -2))) / 2",
        "distribution": "{0} / jnp.sum({0}, -1, keepdims=True)",
    }
    seeding = ("c.astype(y.dtype)", "jnp.resize(c, y.shape).astype(y.dtype)")

    def spelling(self, op: Op) -> Spelling | None:
        return op.jax

    def imports(self, spelled: str) -> list[str]:
        return [f"import {module}\n" for module in _LOADED_ON_REQUEST if module in spelled]

    def helpers(self, body: str, has_complex: bool) -> list[str]:
        return [_COMPLEX_GRADIENT if has_complex else _GRADIENT] if " gradient(" in body else []
