"""TensorFlow, or any tape with its names, inside the subject's process."""

from __future__ import annotations

import importlib
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from tapecheck.subject.host.library import (
    HOST,
    CannotStart,
    Library,
    NoSuchDevice,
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
        raise CannotStart(f"it has a vjp and no GradientTape: name it {name},mode=vjp")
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

    def array(self, value: Any) -> Any:
        if hasattr(value, "row_splits"):  # A ragged tensor has a `numpy` too.
            return None
        return np.asarray(value.numpy()) if hasattr(value, "numpy") else super().array(value)

    def slices(self, value: Any) -> tuple[Any, Any, Any] | None:
        if all(hasattr(value, name) for name in ("values", "indices", "dense_shape")):
            return value.values, value.indices, value.dense_shape
        return None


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
        if self.kind == "cpu" and len(cpus := config.list_physical_devices("CPU")) == 1:
            # The second is for `cpu:1`, and for networks that split their batch.
            halves = [config.LogicalDeviceConfiguration()] * 2
            config.set_logical_device_configuration(cpus[0], halves)
        if self.device == "cpu":
            if accelerators:
                config.set_visible_devices(config.list_physical_devices("CPU"))
            return processor()
        config.set_soft_device_placement(False)
        config.experimental.enable_tensor_float_32_execution(False)
        present = [d.name.partition("device:")[2].lower() for d in config.list_logical_devices()]
        if f"{self.kind}:{self.index}" not in present:
            raise NoSuchDevice(self.device, present)
        self._watch_ops()
        if self.kind == "cpu":
            return processor()
        card = config.list_physical_devices(self.kind.upper())[self.index]
        details = config.experimental.get_device_details(card)
        return with_driver(details.get("device_name", card.device_type))

    def _watch_ops(self) -> None:
        def seen(op: str, _inputs: Any, _attrs: Any, outputs: Any, *_: Any, **__: Any) -> None:
            for tensor in outputs:
                # In a graph, an op has a device only if one was asked for.
                if (tensor.dtype.is_floating or tensor.dtype.is_complex) and tensor.device:
                    self.note_device(op, self.device_of(tensor))

        importlib.import_module("tensorflow.python.framework.op_callbacks").add_op_callback(seen)
        for name in ("numpy_function", "py_function"):
            self.note_calls(sys.modules["tensorflow"], name)

    def placed(self) -> AbstractContextManager[Any]:
        name = f"/device:{self.kind.upper()}:{self.index}"
        return nullcontext() if self.device == "cpu" else self.root.device(name)

    def tidy(self) -> None:
        # A traced `map_fn` or `scan` whose body raises leaves this set, and every later
        # `recompute_grad` then raises. Its public setter refuses to work in eager mode.
        self.root.compat.v1.get_variable_scope()._caching_device = None

    def device_of(self, number: Any) -> str:
        if not self.root.is_tensor(number):
            return HOST
        return str(number.device).rpartition("device:")[2].lower()

    def misplacement(self, error: BaseException) -> str | None:
        lacks_kernel = any(sign in str(error) for sign in self._NO_KERNEL)
        return f"an op has no kernel on {self.device}" if lacks_kernel else None
