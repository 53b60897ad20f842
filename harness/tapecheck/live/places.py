"""Whose code is whose, and where in the user's something happened."""

import linecache
import site
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FrameType

LIBRARIES = {"numpy", "contextlib", "functools", "threading"}
"""The packages whose lines are never the place of a finding. Each `Live` adds its own."""

_OURS = str(Path(__file__).parents[1])
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


@dataclass(frozen=True, slots=True)
class Origin:
    """Where an op ran."""

    file: str
    line: int
    layer: str | None = None
    """The running layers, from the outermost: `encoder/attention/query`."""
    within: tuple[str, ...] = ()
    """The library's functions between the user's line and the op, from the outermost."""
    derives: str = ""
    """The op whose gradient this op is part of, in a step that takes one itself."""
    caller: tuple[str, int] | None = None
    """The user's own file and line, if `file` is in a library that they have installed."""

    @property
    def own(self) -> tuple[str, int]:
        return self.caller or (self.file, self.line)

    @property
    def code(self) -> str:
        return linecache.getline(*self.own).strip()


NOWHERE = Origin("", 0)


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def is_library(module: str) -> bool:
    package = module.partition(".")[0]
    return ".tests" not in module if package == "tapecheck" else package in LIBRARIES


def is_library_file(file: str) -> bool:
    """For frames that know their files and not their modules."""
    return file.startswith("<frozen") or any(map(is_library, _modules_in(file)))


def is_installed(module: str) -> bool:
    """Whether it is someone else's work, and no part of the user's project."""
    if module.partition(".")[0] in LIBRARIES:  # Wherever it lies, as when it is built from source.
        return True
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or ""
    return module in sys.builtin_module_names or (module != "__main__" and is_installed_file(file))


@cache
def is_installed_file(file: str) -> bool:
    if file.startswith(_OURS):
        return "tests" not in Path(file).parts[-3:]
    return file.startswith((*_INSTALLED, "<"))


@cache
def _modules_in(file: str) -> list[str]:
    modules = list(sys.modules.items())
    return [name for name, x in modules if getattr(x, "__dict__", {}).get("__file__") == file]
