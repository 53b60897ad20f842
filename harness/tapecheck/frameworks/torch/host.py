"""PyTorch inside the subject's process."""

from __future__ import annotations

import importlib
import os
import shutil
from typing import Any

import numpy as np

from tapecheck.subject.host.library import (
    HOST,
    CannotStart,
    Library,
    NoSuchDevice,
    compiled_code,
    processor,
    with_driver,
)


def load(name: str, device: str) -> Library:
    # Workers share the cores, and one that has threads cannot be forked.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    # Its cache would hand a loop that was written for wide vectors to a process held to narrower.
    vectors = os.environ.get("ATEN_CPU_CAPABILITY", "")
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", compiled_code(f"torch{vectors}"))
    torch = importlib.import_module("torch")
    importlib.import_module("torch._dynamo")  # Or `torch.func` would, in each fork anew.
    if os.environ["TAPECHECK_MODE"] == "compile" and device.startswith("cpu"):
        compiler = os.environ.get("CXX") or {"nt": "cl"}.get(os.name, "c++")
        if not shutil.which(compiler):
            raise CannotStart(
                f"torch.compile needs a C++ compiler, and there is no `{compiler}`: install one,"
                " or name it in CXX"
            )
    return Torch("torch", torch, device)


class Torch(Library):
    def start(self) -> str:
        torch = self.root
        if self.kind == "cpu":  # Its CPUs are all one, so `cpu:1` only rehearses a device's gate.
            return processor()
        if self.kind != "gpu" or self.index >= torch.cuda.device_count():
            cards = [f"gpu:{k}" for k in range(torch.cuda.device_count())]
            raise NoSuchDevice(self.device, ["cpu", *cards])
        torch.set_default_device(f"cuda:{self.index}")
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        return with_driver(torch.cuda.get_device_name(self.index))

    @property
    def version(self) -> str:
        return super().version.partition("+")[0]  # The rest names a build.

    def tensor(self, array: Any) -> Any:
        if array.dtype.name == "bfloat16":
            return self.root.tensor(array.astype(np.float32)).bfloat16()
        return self.root.tensor(array)

    def array(self, value: Any) -> Any:
        if not self.root.is_tensor(value):
            return super().array(value)
        if value.dtype is self.root.bfloat16:
            return self.array(value.float()).astype(self.bfloat16)
        return value.to_dense().numpy(force=True)

    def device_of(self, number: Any) -> str:
        if not self.root.is_tensor(number):
            return HOST
        is_own = number.device.type == self.kind
        return self.device if is_own else str(number.device).replace("cuda", "gpu")

    def misplacement(self, error: BaseException) -> str | None:
        is_split = "Expected all tensors to be on the same device" in str(error)
        return f"a value was made on another device than {self.device}" if is_split else None
