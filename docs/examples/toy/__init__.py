"""A toy framework of three ops: NumPy, differentiated by taking a tiny imaginary step."""

from pathlib import Path
from typing import ClassVar

from tapecheck.ops.row import Op, Spelling
from tapecheck.probes.printer import ProbePrinter
from tapecheck.subject.framework import Framework, LiveCode, Profile

_SPELLINGS = {"sin": "toy.sin(x)", "exp": "toy.exp(x)", "abs": "toy.abs(x)"}
_GRADIENT = """\
[x], [c] = sources, {c}
slope = ({f})(x + toy.complex64(1e-20j))[0].imag / 1e-20
return {call}, [(c * slope).astype(x.dtype)]
"""


class ToyProbes(ProbePrinter):
    roots: ClassVar = {"toy": ""}
    convert = "toy.asarray"
    bodies: ClassVar = {None: "return ({call},)\n", "gradient": _GRADIENT}

    def spelling(self, op: Op) -> Spelling | None:
        return _SPELLINGS.get(op.name)


FRAMEWORKS = [
    Framework(
        profile=Profile(name="toy", title="Toy"),
        root="toy",
        host=Path(__file__).with_name("host.py"),
        parts=[ToyProbes(), LiveCode("numpy", f"{__name__}.live")],
        imports=lambda _: "import numpy as toy",
    )
]
