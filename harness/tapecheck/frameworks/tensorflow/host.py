"""TensorFlow, or any tape with its names, inside the subject's process."""

from __future__ import annotations

import importlib
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from tapecheck.subject.host.library import (
    Library,
    NoSuchDevice,
    Refused,
    own_object,
    processor,
    with_driver,
)

_MODULES = {"tf": "tensorflow", "reference": "reftape"}


def load(name: str, device: str) -> Library:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    if device.partition(":")[0] != "cpu":
        os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # Workers share the card.
    root = own_object(name) if ":" in name else importlib.import_module(_MODULES.get(name, name))
    if hasattr(root, "vjp") and not hasattr(root, "GradientTape"):
        raise Refused(f"it has a vjp and no GradientTape: name it {name},mode=vjp")
    has_devices = hasattr(getattr(root, "config", None), "list_logical_devices")
    return (TensorFlow if has_devices else TapeLibrary)("tf", root, device)


class TapeLibrary(Library):
    @property
    def engine(self) -> tuple[str, str]:
        real = sys.modules.get("tensorflow")
        if real and not self.front and getattr(self.root, "Tensor", None) is real.Tensor:
            return "tf", real.__version__
        return super().engine

    @property
    def bfloat16(self) -> Any:
        own = getattr(getattr(self.root, "bfloat16", None), "as_numpy_dtype", None)
        return own or super().bfloat16

    def offers(self, dtype: str) -> bool:
        return dtype == "float32" or hasattr(self.root, dtype)

    def tensor(self, array: Any) -> Any:
        return self.root.constant(array)


class TensorFlow(TapeLibrary):
    _NO_KERNEL = (
        "Could not satisfy device specification",
        "Could not satisfy explicit device specification",
        "Could not find device for node",
        "no supported kernel",
        "OpKernel for",
    )

    def start(self) -> str:
        config = self.root.config
        accelerators = [d for d in config.list_physical_devices() if d.device_type != "CPU"]
        if self.device == "cpu":
            if accelerators:
                config.set_visible_devices(config.list_physical_devices("CPU"))
            return processor()
        if self.device == "cpu:1" and len(config.list_physical_devices("CPU")) == 1:
            halves = [config.LogicalDeviceConfiguration()] * 2
            config.set_logical_device_configuration(config.list_physical_devices("CPU")[0], halves)
        config.set_soft_device_placement(False)
        config.experimental.enable_tensor_float_32_execution(False)
        present = [d.name.partition("device:")[2].lower() for d in config.list_logical_devices()]
        if f"{self.kind}:{self.index}" not in present:
            raise NoSuchDevice(self.device, present)
        if self.kind == "cpu":
            return processor()
        card = config.list_physical_devices(self.kind.upper())[self.index]
        details = config.experimental.get_device_details(card)
        return with_driver(details.get("device_name", card.device_type))

    @property
    def _device_name(self) -> str:
        return f"/device:{self.kind.upper()}:{self.index}"

    def placed(self) -> AbstractContextManager[Any]:
        return nullcontext() if self.device == "cpu" else self.root.device(self._device_name)

    def stray(self, tensors: list[Any]) -> str | None:
        if self.device == "cpu":
            return None
        for tensor in tensors:
            # TensorFlow keeps shapes and indices in host memory by design.
            counts = self.root.is_tensor(tensor) and (
                tensor.dtype.is_floating or tensor.dtype.is_complex
            )
            if counts and not tensor.device.endswith(self._device_name):
                return str(tensor.device).partition("device:")[2].lower()
        return None

    def lacks_kernel(self, error: Exception) -> bool:
        return self.device != "cpu" and any(sign in str(error) for sign in self._NO_KERNEL)
