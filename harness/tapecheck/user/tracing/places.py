"""Where in the user's code something happened."""

import linecache
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from types import CodeType, FrameType
from typing import Any

_FRAMEWORKS = ("tensorflow", "keras", "tf_keras", "jax", "jaxlib", "flax", "optax", "equinox")
_LIBRARIES = frozenset({*_FRAMEWORKS, "numpy", "contextlib", "functools"})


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
    metric: str | None = None
    """The class of the Keras metric that was running."""
    in_predict: bool = False

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        return f"{self.file}:{self.line}, in {self.code.co_name}"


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

    @property
    def code(self) -> str:
        return linecache.getline(self.file, self.line).strip()


NOWHERE = Origin("", 0)


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


@cache
def is_library(module: str) -> bool:
    if module.startswith("tapecheck.user."):
        return not module.startswith("tapecheck.user.tests.")
    return module.partition(".")[0] in _LIBRARIES


@cache
def is_library_file(file: str) -> bool:
    """For JAX, whose frames know their files and not their modules."""
    modules = list(sys.modules.items())
    names = (
        name for name, module in modules if getattr(module, "__dict__", {}).get("__file__") == file
    )
    return file.startswith("<frozen") or any(map(is_library, names))


def origin_of(frame: FrameType, wholes: Collection[str] = ()) -> tuple[Origin, FrameType | None]:
    """Of a TensorFlow op. Also the outermost call, around it, of a function named in `wholes`."""
    user, within, whole, derives = frame, list[str](), None, ""
    for user in stack(frame):
        module, name = module_of(user), user.f_code.co_name
        if not is_library(module):
            break
        if name == "_gradient_function":
            derives = user.f_locals.get("op_name", "")
        elif module.startswith("tensorflow.python.ops.") and name != "wrapper":
            within.append(name)
            whole = user if name in wholes else whole
    place = user.f_code.co_filename, user.f_lineno, _layer_path(frame)
    return Origin(*place, (*within[::-1],), derives), whole


def is_in_a_function(frame: FrameType) -> bool:
    """Whether a `tf.function` is running, opened."""
    return any(
        f.f_code.co_qualname == "Function.__call__" and ".eager." in module_of(f)
        for f in stack(frame)
    )


def _layer_path(frame: FrameType) -> str | None:
    """The names of the Keras layers and `tf.Module`s that are running, from the outermost."""
    calls = (
        f
        for f in stack(frame)
        if f.f_code.co_name in ("call", "__call__") or not is_library(module_of(f))
    )
    owners = map(_self, calls)
    layers = {id(x): x for x in owners if hasattr(type(x), "trainable_variables")}
    for layer in [*layers.values()]:  # A `Sequential` runs a twin of itself.
        layers.pop(id(getattr(layer, "_functional", None)), None)
    names = (getattr(layer, "name", type(layer).__name__) for layer in layers.values())
    return "/".join(reversed([str(name) for name in names])) or None


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def users_frame(frame: FrameType) -> FrameType:
    return next((f for f in stack(frame) if not is_library(module_of(f))), frame)


def place_of(frame: FrameType) -> Place:
    user = users_frame(frame)
    calls = (_self(f) for f in stack(frame) if f.f_code.co_name == "call")
    layer = next((owner for owner in calls if hasattr(owner, "add_weight")), None)
    keras = [f for f in stack(frame) if module_of(f).startswith(("keras.", "tf_keras."))]
    metrics = [x for x in map(_self, keras) if {"update_state", "result"} <= {*dir(type(x))}]
    return Place(
        user.f_code.co_filename,
        user.f_lineno,
        user.f_code,
        _self(user),
        None if layer is None else f"{layer.name} ({type(layer).__name__})",
        layer if layer is not None and is_library(type(layer).__module__) else None,
        type(metrics[-1]).__name__ if metrics else None,
        any(f.f_code.co_name in ("predict", "predict_on_batch") for f in keras),
    )


def _self(frame: FrameType) -> Any:
    return frame.f_locals.get("self") if frame.f_code.co_varnames[:1] == ("self",) else None
