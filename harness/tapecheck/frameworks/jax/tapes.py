"""Tape programs in JAX's words."""

from collections.abc import Mapping
from typing import ClassVar

from tapecheck.frameworks.jax.derivatives import DERIVATIVES
from tapecheck.frameworks.jax.probes import ROOTS
from tapecheck.script import Mode
from tapecheck.tapes.functional import FunctionalTapes
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import Form
from tapecheck.tapes.program.reference_run import ReferenceRun


class JaxTapes(FunctionalTapes):
    title, roots, derivatives = "JAX", ROOTS, DERIVATIVES
    compilers: ClassVar = {"jit": "@jax.jit"}
    words: ClassVar[Mapping[str, str]] = {
        "convert": "jax.device_put({})",
        "zeros": 'jnp.zeros({}, "{}")',
        "cond": "jax.lax.cond({}, lambda: {}, lambda: {})",
        "loop": "jax.lax.fori_loop(0, {}, lambda _, carried: {}, {})",
        **{name: f"jnp.{name}" for name in ("sum", "real", "conj", "moveaxis")},
        **{name: f"jax.{name}" for name in ("grad", "vjp", "jacrev", "jvp")},
    }

    def spelled(self, form: Form) -> str:
        return form.jax

    def definition(self, form: Form) -> str:
        return form.jax_definition

    def compiles_once(self, run: ReferenceRun, mode: Mode) -> bool:
        if mode == "jit":
            return super().compiles_once(run, mode)
        return not any(isinstance(one, s.Branch | s.Loop) and one.graph for one in run.statements)
