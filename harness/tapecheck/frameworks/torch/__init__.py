"""PyTorch. Like JAX it has no tape of TensorFlow's kind, so it takes the cases' twins."""

from pathlib import Path

from tapecheck.cases.trial import TwinReader
from tapecheck.core.defects import release_table
from tapecheck.frameworks.torch.errors import TorchErrors
from tapecheck.frameworks.torch.networks import TorchNetworks
from tapecheck.frameworks.torch.probes import TorchProbes
from tapecheck.frameworks.torch.tapes import TorchTapes
from tapecheck.subject.framework import Framework, LiveCode, Profile

_ASARRAY = """\
def asarray(value):
    if not torch.is_tensor(value):
        return np.asarray(value)
    return (value.float() if value.dtype is torch.bfloat16 else value).to_dense().numpy(force=True)
"""


def _placement(kind: str, index: int) -> list[str]:
    device = f"{kind.replace('gpu', 'cuda')}:{index}"
    return ["torch.backends.cudnn.allow_tf32 = False", f'with torch.device("{device}"):']


FRAMEWORKS = [
    Framework(
        profile=Profile(
            name="torch",
            title="PyTorch",
            rank=2,
            package="torch",
            companions=("numpy", "ml-dtypes"),
            default="alone",
            tracker="https://github.com/pytorch/pytorch/issues",
            releases=list(release_table()["torch"]),
            modes=("eager", "compile"),
            compiling_modes=("compile",),
            slow_modes=("compile",),
        ),
        root="torch",
        host=Path(__file__).with_name("host.py"),
        parts=(
            TwinReader("torch", "PyTorch"),
            TorchProbes(),
            TorchTapes(),
            TorchNetworks(),
            TorchErrors(),
            LiveCode("torch", f"{__name__}.live"),
        ),
        imports=lambda _: "import torch",
        asarray=_ASARRAY,
        placement=_placement,
    )
]
