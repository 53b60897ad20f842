"""JAX inside the subject's process."""

from __future__ import annotations

import importlib
import os
from typing import Any

import numpy as np

from tapecheck.subject.host.library import (
    HOST,
    Library,
    NoSuchDevice,
    compiled_code,
    processor,
    with_driver,
)


def load(name: str, device: str) -> Library:
    if device.partition(":")[0] == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
    else:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Workers share the card.
    # The second is for `cpu:1`, and for networks that split their batch.
    flags = os.environ.get("XLA_FLAGS", "")
    if device.startswith("cpu") and "host_platform_device_count" not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} --xla_force_host_platform_device_count=2"
    return Jax("jax", importlib.import_module("jax"), device)


class Jax(Library):
    def start(self) -> str:
        jax = self.root
        jax.config.update("jax_enable_x64", self.is_wide)
        jax.config.update("jax_default_matmul_precision", "highest")  # No TensorFloat-32.
        if not jax.config.jax_compilation_cache_dir:
            jax.config.update("jax_compilation_cache_dir", compiled_code("jax"))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        # On a GPU all workers would share one cache of tunings, whose errors are fatal.
        if hasattr(jax.config, "jax_persistent_cache_enable_xla_caches"):
            jax.config.update("jax_persistent_cache_enable_xla_caches", "none")
        try:
            chosen = jax.devices(self.kind)[self.index]
        except (RuntimeError, IndexError):
            present = [f"{device.platform}:{device.id}" for device in jax.devices()]
            raise NoSuchDevice(self.device, present) from None
        jax.config.update("jax_default_device", chosen)
        if self.device != "cpu":
            jax.config.update("jax_transfer_guard_device_to_device", "disallow_explicit")
            self.note_calls(jax, "pure_callback")
        return processor() if self.kind == "cpu" else with_driver(chosen.device_kind)

    @property
    def bfloat16(self) -> Any:
        return np.dtype(self.root.numpy.bfloat16)

    def names(self) -> dict[str, Any]:
        return {**super().names(), "jnp": self.root.numpy}

    def offers(self, dtype: str) -> bool:
        """XLA cannot link its conversions of float16 for a processor that lacks F16C."""
        try:
            if dtype == "float16":
                self.root.numpy.sin(np.ones(1, dtype)).block_until_ready()
        except RuntimeError as error:
            return "Failed to materialize symbols" not in str(error)
        return True

    def tensor(self, array: Any) -> Any:
        return self.root.numpy.asarray(array)

    def device_of(self, number: Any) -> str:
        if not isinstance(number, self.root.Array):
            return HOST
        return ", ".join(f"{device.platform}:{device.id}" for device in number.devices())

    def misplacement(self, error: BaseException) -> str | None:
        has_moved = "Disallowed device-to-device transfer" in str(error)
        return f"a value was moved between {self.device} and another device" if has_moved else None
