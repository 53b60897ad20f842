"""JAX, which has no tape: it takes the cases' twins, and is judged on numbers."""

from pathlib import Path

from tapecheck.cases.trial import TwinReader
from tapecheck.core.defects import release_table
from tapecheck.frameworks.jax.networks import JaxNetworks
from tapecheck.frameworks.jax.probes import JaxProbes
from tapecheck.frameworks.jax.tapes import JaxTapes
from tapecheck.frameworks.xla import XlaErrors
from tapecheck.subject.framework import Framework, LiveCode, Profile
from tapecheck_cases import all_cases
from tapecheck_cases.case import Case, Example

# What the shipped cases with no twin are about, by family. Each that JAX can say has one.
_NOT_IN_JAX = {
    "watch": "watching, variables or the identity of tensors",
    "none": "None, or a result as the source",
    "int": "a tape's handling of integers and strings",
    "target": "TensorFlow's own kinds of target, source and seed",
    "persist": "the life of a tape",
    "nest": "what each of several tapes records",
    "jac": "`batch_jacobian`, pfor or None",
    "custom": "the calling rules of TensorFlow's decorators",
    "flow": "the option `back_prop`",
    "mode": "a tape and `tf.function`",
    "tutorial": "variables, layers or a result as the source",
}


class _Twins(TwinReader):
    def example(self, case: Case) -> Example | str:
        if not case.jax and case in all_cases():
            return f"cannot apply to JAX: it is about {_NOT_IN_JAX[case.family]}"
        return super().example(case)


def _placement(kind: str, index: int) -> list[str]:
    lines = ['jax.config.update("jax_default_matmul_precision", "highest")']
    if kind == "cpu":
        lines.append(f'jax.config.update("jax_num_cpu_devices", {index + 1})')
    return [*lines, f'with jax.default_device(jax.devices("{kind}")[{index}]):']


FRAMEWORKS = [
    Framework(
        profile=Profile(
            name="jax",
            title="JAX",
            rank=1,
            package="jax",
            gpu_extra="[cuda12]",
            tracker="https://github.com/jax-ml/jax/issues",
            releases=list(release_table()["jax"]),
            modes=("eager", "jit"),
            compiling_modes=("eager", "jit"),
        ),
        root="jax",
        host=Path(__file__).with_name("host.py"),
        parts=(
            _Twins("jax", "JAX"),
            JaxProbes(),
            JaxTapes(),
            JaxNetworks(),
            XlaErrors(),
            LiveCode("jax", f"{__name__}.live"),
        ),
        imports=lambda _: "import jax\nimport jax.numpy as jnp",
        settings='jax.config.update("jax_enable_x64", True)',
        placement=_placement,
    )
]
