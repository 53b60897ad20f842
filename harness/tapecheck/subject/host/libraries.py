"""The three kinds of subject: TensorFlow, JAX, and anything else with TensorFlow's names."""

from __future__ import annotations

import importlib
import os
import platform
import re
import shutil
import subprocess
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

_MODULES = {"tf": "tensorflow", "reference": "reftape"}


class NoSuchDevice(Exception):
    def __init__(self, device: str, present: list[str]) -> None:
        super().__init__(f"there is no device `{device}`; it has {', '.join(present)}")


class Library:
    """A tape with TensorFlow's names, which knows nothing of devices.

    Making one only imports. `start` may begin threads, so the host forks between the two.
    """

    root_name = "tf"

    def __init__(self, root: Any, device: str) -> None:
        self.root = root
        self.device = device
        self.kind, _, index = device.partition(":")
        self.index = int(index or 0)

    def start(self) -> str:
        """Claim the device, and describe it."""
        if self.device != "cpu":
            raise NoSuchDevice(self.device, ["cpu"])
        return _processor()

    @property
    def version(self) -> str:
        return str(getattr(self.root, "__version__", "unknown"))

    @property
    def tensorflow(self) -> str:
        """The version of the real TensorFlow whose tensors these are, if they are."""
        real = sys.modules.get("tensorflow")
        return real.__version__ if real and getattr(self.root, "Tensor", 0) is real.Tensor else ""

    @property
    def bfloat16(self) -> Any:
        own = getattr(getattr(self.root, "bfloat16", None), "as_numpy_dtype", None)
        return own or importlib.import_module("ml_dtypes").bfloat16

    def names(self) -> dict[str, Any]:
        """What a script finds in scope."""
        return {"np": np, self.root_name: self.root}

    def tensor(self, array: Any) -> Any:
        return self.root.constant(array)

    def placed(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def stray(self, tensors: list[Any]) -> str | None:
        """The device of a tensor that is not on ours, if there is one."""
        return None

    def lacks_kernel(self, error: Exception) -> bool:
        return False


class TensorFlow(Library):
    _NO_KERNEL = (
        "Could not satisfy device specification",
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
            return _processor()
        if self.device == "cpu:1" and len(config.list_physical_devices("CPU")) == 1:
            halves = [config.LogicalDeviceConfiguration()] * 2
            config.set_logical_device_configuration(config.list_physical_devices("CPU")[0], halves)
        config.set_soft_device_placement(False)
        config.experimental.enable_tensor_float_32_execution(False)
        present = [d.name.partition("device:")[2].lower() for d in config.list_logical_devices()]
        if f"{self.kind}:{self.index}" not in present:
            raise NoSuchDevice(self.device, present)
        if self.kind == "cpu":
            return _processor()
        card = config.list_physical_devices(self.kind.upper())[self.index]
        details = config.experimental.get_device_details(card)
        return _with_driver(details.get("device_name", card.device_type))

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


class Jax(Library):
    root_name = "jax"

    def start(self) -> str:
        jax = self.root
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")  # No TensorFloat-32.
        try:
            self._chosen = jax.devices(self.kind)[self.index]
        except (RuntimeError, IndexError):
            present = [f"{device.platform}:{device.id}" for device in jax.devices()]
            raise NoSuchDevice(self.device, present) from None
        jax.config.update("jax_default_device", self._chosen)
        return _processor() if self.kind == "cpu" else _with_driver(self._chosen.device_kind)

    @property
    def bfloat16(self) -> Any:
        return np.dtype(self.root.numpy.bfloat16)

    def names(self) -> dict[str, Any]:
        return {**super().names(), "jnp": self.root.numpy}

    def tensor(self, array: Any) -> Any:
        return self.root.numpy.asarray(array)

    def stray(self, tensors: list[Any]) -> str | None:
        if self.device == "cpu":
            return None
        for tensor in tensors:
            if isinstance(tensor, self.root.Array):
                for device in tensor.devices() - {self._chosen}:
                    return f"{device.platform}:{device.id}"
        return None


def load(name: str, device: str) -> Library:
    _prepare_environment(device)
    if name == "jax":
        return Jax(importlib.import_module("jax"), device)
    module, _, attribute = _MODULES.get(name, name).partition(":")
    path = attribute.split(".") if attribute else []
    root = reduce(getattr, path, importlib.import_module(module))
    has_devices = hasattr(getattr(root, "config", None), "list_logical_devices")
    return TensorFlow(root, device) if has_devices else Library(root, device)


def _prepare_environment(device: str) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    if device.partition(":")[0] == "cpu":
        os.environ.update(CUDA_VISIBLE_DEVICES="-1", JAX_PLATFORMS="cpu")
    else:  # Workers share the card.
        os.environ.update(TF_FORCE_GPU_ALLOW_GROWTH="true", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    flags = os.environ.get("XLA_FLAGS", "")
    if device == "cpu:1" and "host_platform_device_count" not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} --xla_force_host_platform_device_count=2"


def _processor() -> str:
    with suppress(OSError):
        if match := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return match[1]
    return platform.processor() or platform.machine()


def _with_driver(card: str) -> str:
    if not shutil.which("nvidia-smi"):
        return card
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    done = subprocess.run(query, capture_output=True, text=True)
    drivers = done.stdout.split() if done.returncode == 0 else []
    return f"{card}, driver {drivers[0]}" if drivers else card
