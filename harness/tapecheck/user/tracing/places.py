"""Where in the user's code something happened."""

import linecache
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

_LIBRARIES = frozenset({"tensorflow", "keras", "tf_keras", "numpy", "contextlib", "functools"})


@dataclass(frozen=True)
class Place:
    file: str
    line: int
    code: CodeType = field(repr=False)
    owner: Any = field(default=None, repr=False, compare=False)
    """The `self` of the user's method."""
    layer: str | None = None
    """The innermost Keras layer that was running."""
    built_in: Any = field(default=None, repr=False, compare=False)
    """That layer, if it is Keras's own. Then `line` is where the user called into Keras."""

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        return f"{self.file}:{self.line}, in {self.code.co_name}"


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def is_library(module: str) -> bool:
    if module.startswith("tapecheck.user."):
        return not module.startswith("tapecheck.user.tests.")
    return module.partition(".")[0] in _LIBRARIES


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def users_frame(frame: FrameType) -> FrameType:
    return next((f for f in stack(frame) if not is_library(module_of(f))), frame)


def place_of(frame: FrameType) -> Place:
    user = users_frame(frame)
    calls = (_self(f) for f in stack(frame) if f.f_code.co_name == "call")
    layer = next((owner for owner in calls if hasattr(owner, "add_weight")), None)
    return Place(
        user.f_code.co_filename,
        user.f_lineno,
        user.f_code,
        _self(user),
        None if layer is None else f"{layer.name} ({type(layer).__name__})",
        layer if layer is not None and is_library(type(layer).__module__) else None,
    )


def _self(frame: FrameType) -> Any:
    return frame.f_locals.get("self") if frame.f_code.co_varnames[:1] == ("self",) else None
