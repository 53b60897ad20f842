"""Any library with NumPy's names and a `vjp`: `module:attribute,mode=vjp`."""

from pathlib import Path

from tapecheck.frameworks.registry import OWN, import_own
from tapecheck.frameworks.tensorflow.errors import TensorFlowErrors
from tapecheck.frameworks.vjp.probes import VjpProbes
from tapecheck.subject.framework import Framework, Profile

FRAMEWORKS = [
    Framework(
        profile=Profile(name=OWN, title="", rank=10, modes=("vjp",)),
        root="lib",
        host=Path(__file__).with_name("host.py"),
        # It may wrap any framework, and TensorFlow's errors take in those of XLA.
        parts=(VjpProbes(), TensorFlowErrors()),
        imports=lambda library: import_own(library, "lib"),
    )
]
