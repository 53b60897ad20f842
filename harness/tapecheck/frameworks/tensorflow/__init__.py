"""TensorFlow, and the tapes that take its names: the reference, and a user's own."""

from dataclasses import replace
from pathlib import Path

from tapecheck.cases.trial import CaseReader
from tapecheck.core.defects import release_table
from tapecheck.frameworks.registry import OWN, import_own
from tapecheck.frameworks.tensorflow.errors import TensorFlowErrors
from tapecheck.frameworks.tensorflow.networks import TensorFlowNetworks
from tapecheck.frameworks.tensorflow.probes import TensorFlowProbes
from tapecheck.frameworks.tensorflow.tapes import TensorFlowTapes
from tapecheck.subject.framework import Framework, LiveCode, Profile
from tapecheck_cases.case import Case, Example

NUMPY = "numpy<2.6"
"""It sets an attribute on a function of NumPy's as it is imported, which 2.6 refuses."""
_MODES = ("eager", "function", "xla")


class _AllCases(CaseReader):
    def example(self, case: Case) -> Example | str:
        return case.tf


class _PortableCases(CaseReader):
    def example(self, case: Case) -> Example | str:
        return "is about TensorFlow's own runtime" if case.native else case.tf


def _placement(kind: str, index: int) -> list[str]:
    lines = [
        "tf.config.set_soft_device_placement(False)",
        "tf.config.experimental.enable_tensor_float_32_execution(False)",
    ]
    if kind == "cpu":
        lines += [
            'cpu = tf.config.list_physical_devices("CPU")[0]',
            f"parts = [tf.config.LogicalDeviceConfiguration()] * {index + 1}",
            "tf.config.set_logical_device_configuration(cpu, parts)",
        ]
    return [*lines, f'with tf.device("{kind.upper()}:{index}"):']


_SHARED = (TensorFlowProbes(), TensorFlowTapes(), TensorFlowErrors())
_OWN = Framework(
    profile=Profile(name=OWN, title="", rank=9, modes=_MODES, compiling_modes=("xla",)),
    root="tf",
    host=Path(__file__).with_name("host.py"),
    parts=(_PortableCases(), *_SHARED),
    imports=lambda library: import_own(library, "tf"),
    placement=_placement,
)
_REFERENCE = replace(
    _OWN,
    profile=Profile(name="reference", title="Reference", rank=8),
    imports=lambda _: "import reftape as tf",
)
_TENSORFLOW = replace(
    _OWN,
    profile=Profile(
        name="tf",
        title="TensorFlow",
        rank=0,
        package="tensorflow",
        companions=(NUMPY,),
        nightly="tf-nightly",
        gpu_extra="[and-cuda]",
        gpu_since="2.15",
        tracker="https://github.com/tensorflow/tensorflow/issues",
        releases=list(release_table()["tf"]),
        modes=_MODES,
        compiling_modes=("xla",),
    ),
    parts=(_AllCases(), *_SHARED, TensorFlowNetworks(), LiveCode("tensorflow", f"{__name__}.live")),
    imports=lambda _: "import tensorflow as tf",
    bfloat16="bfloat16 = tf.bfloat16.as_numpy_dtype",
)

FRAMEWORKS = (_TENSORFLOW, _REFERENCE, _OWN)
