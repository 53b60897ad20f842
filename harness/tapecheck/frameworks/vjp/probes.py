"""Probes for a library that follows NumPy and SciPy, as JAX does: so JAX's spellings serve."""

from typing import ClassVar

from tapecheck.frameworks.jax.probes import JaxProbes
from tapecheck.ops.arguments import Args
from tapecheck.ops.row import Op, Spelling
from tapecheck.probes.printer import ProbePrinter

_GRADIENT = """\
def gradient(f, sources, seeds):
    outputs, pullback = lib.vjp(f, *sources)
    seeds = [np.asarray(c, y.dtype) for y, c in zip(outputs, seeds)]
    return outputs, list(pullback(seeds))
"""
_COMPLEX_GRADIENT = """\
def gradient(f, sources, seeds):
    # The result is d/d(real part) + 1j * d/d(imaginary part), in either convention.
    flip = (lambda z: z) if lib.conjugates else lib.numpy.conj
    outputs, pullback = lib.vjp(f, *sources)
    seeds = [np.asarray(c if lib.conjugates else c.conj(), y.dtype) for y, c in zip(outputs, seeds)]
    return outputs, [flip(g) for g in pullback(seeds)]
"""


class VjpProbes(ProbePrinter):
    roots: ClassVar = {"lib": ""}
    convert = "lib.numpy.array"
    bodies: ClassVar = {way: JaxProbes.bodies[way] for way in (None, "gradient", "second")}
    preconditions: ClassVar = {
        "hermitian": "({0} + lib.numpy.conj(lib.numpy.swapaxes({0}, -1, -2))) / 2",
        "distribution": "{0} / lib.numpy.sum({0}, -1, keepdims=True)",
    }

    def spelling(self, op: Op) -> Spelling | None:
        def translated(args: Args) -> str | None:
            text = (op.jax(args) if callable(op.jax) else op.jax) or ""
            text = text.replace("jnp.", "lib.numpy.").replace("jax.scipy.", "lib.scipy.")
            return None if not text or "jax." in text or ".at[" in text else text

        return translated if op.exact else None

    def helpers(self, body: str, has_complex: bool) -> list[str]:
        return [_COMPLEX_GRADIENT if has_complex else _GRADIENT] if " gradient(" in body else []
