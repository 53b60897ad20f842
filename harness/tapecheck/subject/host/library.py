"""A framework as the host sees it. Each framework's `host.py` adds what is particular to it."""

from __future__ import annotations

import importlib
import os
import platform
import re
import shutil
import subprocess
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import wraps
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

COMPILED = "TAPECHECK_COMPILED"
"""The variable that names the folder in which frameworks may keep machine code."""
HOST = "the host"


class CannotStart(Exception):
    """Why a subject cannot start, in words for the user."""


class NoSuchDevice(CannotStart):
    def __init__(self, device: str, present: list[str]) -> None:
        super().__init__(f"there is no device `{device}`; it has {', '.join(present)}")


class Library:
    """A module of functions on NumPy arrays, which knows nothing of devices.

    Making one only imports. `start` may begin threads, so the host forks between the two.
    """

    def __init__(self, root_name: str, root: Any, device: str) -> None:
        self.root_name = root_name
        self.root = root
        self.device = device
        self.kind, _, index = device.partition(":")
        self.index = int(index or 0)
        self.front: tuple[str, str] | None = None
        """The name and version of a framework that is tested through this one."""
        self.is_wide = True
        """Whether to turn on 64-bit types, where that is a choice."""
        self.strays: list[str] = []
        """What was seen to leave the device while a script ran."""

    def start(self) -> str:
        """Claim the device, and describe it."""
        if self.device != "cpu":
            raise NoSuchDevice(self.device, ["cpu"])
        return processor()

    @property
    def version(self) -> str:
        return self.front[1] if self.front else str(getattr(self.root, "__version__", "unknown"))

    @property
    def engine(self) -> tuple[str, str]:
        """The name and version of the framework whose tensors these are, if it wraps one."""
        return "", ""

    @property
    def bfloat16(self) -> Any:
        return importlib.import_module("ml_dtypes").bfloat16

    def names(self) -> dict[str, Any]:
        """What a script finds in scope."""
        return {"np": np, self.root_name: self.root}

    def offers(self, dtype: str) -> bool:
        """A dtype that it offers must also come back from `tensor` as it went in."""
        return True

    def tensor(self, array: Any) -> Any:
        return array

    def array(self, value: Any) -> Any:
        """The numbers of a tensor in NumPy, or None for any other value."""
        return np.asarray(value) if hasattr(value, "__array__") else None

    def slices(self, value: Any) -> tuple[Any, Any, Any] | None:
        """The values, indices and shape of a sparse gradient, or None for any other value."""
        return None

    def placed(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def tidy(self) -> None:
        """Undo what a script may have left in the framework, which would change the next one."""

    def device_of(self, number: Any) -> str:
        """Where a floating-point result lies, in the form `cpu:0`."""
        return HOST

    def misplacement(self, error: BaseException) -> str | None:
        """What the error says, if it is only that the work cannot stay on the device."""
        return None

    def note_device(self, what: str, device: str) -> None:
        if device != f"{self.kind}:{self.index}":
            self.strays.append(f"{what} was computed on {device}, not {self.device}")

    def note_calls(self, module: Any, name: str) -> None:
        """Of a function that hands the work to Python, whichever device then holds its result."""
        function = getattr(module, name)

        @wraps(function)
        def noted(*args: Any, **kwargs: Any) -> Any:
            self.note_device(name, HOST)
            return function(*args, **kwargs)

        setattr(module, name, noted)


def own_object(name: str) -> Any:
    """What `module:attribute` names. Only a user's own subject is sought in the working folder."""
    sys.path.insert(0, str(Path.cwd()))
    module, _, attribute = name.partition(":")
    return attrgetter(attribute)(importlib.import_module(module))


def processor() -> str:
    with suppress(OSError):
        if match := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return match[1]
    return platform.processor() or platform.machine()


def compiled_code(name: str) -> str:
    """A folder for one framework. Machine code suits only the processor that it was made for."""
    return str(Path(os.environ[COMPILED], name, re.sub(r"\W+", "-", processor())))


def with_driver(card: str) -> str:
    if not shutil.which("nvidia-smi"):
        return card
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    done = subprocess.run(query, capture_output=True, text=True)
    drivers = done.stdout.split() if done.returncode == 0 else []
    return f"{card}, driver {drivers[0]}" if drivers else card
