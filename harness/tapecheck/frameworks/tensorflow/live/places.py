"""Where an op ran, read from Python's stack."""

import linecache
from collections.abc import Collection
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from tapecheck.live.holders import is_model
from tapecheck.live.places import Origin, is_installed_file, is_library, module_of, stack

CUSTOM_GRADIENT = "_eager_mode_decorator"
"""TensorFlow's function that calls one of the user's with a custom gradient."""

_METHODS = frozenset({"call", "__call__", "update_state", "result", "predict", "predict_on_batch"})


@dataclass(frozen=True)
class Place:
    file: str
    line: int
    code: CodeType = field(repr=False)
    owner: Any = field(default=None, repr=False, compare=False)
    """The `self` of the user's method."""
    models: tuple[Any, ...] = field(default=(), repr=False, compare=False)
    """The Keras layers and `tf.Module`s that were running, from the outermost."""
    within: tuple[str, ...] = ()
    derives: str = ""
    metric: str | None = None
    """The class of the Keras metric that was running."""
    in_predict: bool = False
    caller: tuple[str, int] | None = None
    calls: tuple[FrameType, ...] = field(default=(), repr=False, compare=False)
    """Of the functions that were asked for, from the outermost."""

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    @property
    def keras_layer(self) -> Any:
        return next((x for x in reversed(self.models) if hasattr(x, "add_weight")), None)

    @property
    def layer(self) -> str | None:
        layer = self.keras_layer
        return None if layer is None else f"{layer.name} ({type(layer).__name__})"

    @property
    def origin(self) -> Origin:
        # A `Sequential` runs a twin of itself.
        twins = {id(getattr(model, "_functional", None)) for model in self.models}
        names = (getattr(x, "name", type(x).__name__) for x in self.models if id(x) not in twins)
        layers = "/".join(map(str, names)) or None
        return Origin(self.file, self.line, layers, self.within, self.derives, self.caller)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}, in {self.code.co_name}"


def place_of(frame: FrameType, sought: Collection[str] = ()) -> Place:
    """`sought` names those of TensorFlow's functions whose frames are to be kept."""
    user, own, models, within, calls = None, None, {}, [], []
    derives, metric, in_predict, is_outside = "", None, False, False
    for caller in stack(frame):
        module, name = module_of(caller), caller.f_code.co_name
        is_users = not is_library(module)
        if is_users and user is None:
            user = caller
        if is_users and own is None and not is_installed_file(caller.f_code.co_filename):
            own = caller
        is_outside = is_outside or module == "tapecheck.live.guard"
        if is_outside and own:
            break
        if is_outside:
            continue
        if module.startswith("tensorflow.python.ops."):
            within += [name] * (user is None and name != "wrapper")
            calls += [caller] * (name in sought and (user is None or name == CUSTOM_GRADIENT))
        elif name == "_gradient_function" and user is None:
            derives = caller.f_locals.get("op_name", "")
        elif (is_users or name in _METHODS) and (owner := self_of(caller)) is not None:
            if is_model(owner):
                models[id(owner)] = owner
            elif hasattr(type(owner), "update_state") and not is_users:
                metric = type(owner).__name__
            in_predict |= name.startswith("predict") and not is_users
    user = user or frame
    line = (own.f_code.co_filename, own.f_lineno) if own and own is not user else None
    return Place(
        *(user.f_code.co_filename, user.f_lineno, user.f_code, self_of(user)),
        *((*reversed(models.values()),), (*within[::-1],), derives, metric),
        *(in_predict, line, (*calls[::-1],)),
    )


def users_frame(frame: FrameType) -> FrameType:
    return next((f for f in stack(frame) if not is_library(module_of(f))), frame)


def self_of(frame: FrameType) -> Any:
    return frame.f_locals.get("self") if frame.f_code.co_varnames[:1] == ("self",) else None
