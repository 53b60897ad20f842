"""Probing a subject for what a script needs. `tapecheck.script.Script` gives the grammar."""

from __future__ import annotations

import importlib
import inspect
from types import ModuleType
from typing import Any

import numpy as np

from .library import Library


def has(library: Library, need: str) -> bool:
    """It may also say no by raising, as the subject does."""
    if need.startswith("dtype:"):
        return _holds(library, need.removeprefix("dtype:"))
    path, _, keyword = need.removesuffix(")").partition("(")
    found = _find(library, path)
    return not keyword or _accepts(found, keyword)


def _holds(library: Library, name: str) -> bool:
    if name == "string":
        return hasattr(library.root, name)
    if not library.offers(name):
        return False
    array = np.zeros(1, library.bfloat16 if name == "bfloat16" else name)
    with library.placed():
        tensor = library.tensor(array)
    return bool(library.array(tensor).dtype == array.dtype)


def _find(library: Library, path: str) -> Any:
    names = path.split(".")
    found = library.root
    if names[0] == "Tensor" and len(names) > 1:
        found, names = library.tensor(np.ones(1, np.float32)), names[1:]
    for name in names:
        if isinstance(found, ModuleType) and not hasattr(found, name):
            found = importlib.import_module(f"{found.__name__}.{name}")  # Such as `jax.scipy`.
        else:
            owner, found = found, getattr(found, name)
            if _is_mere_default(owner, name):
                raise AttributeError(name)
    return found


def _is_mere_default(owner: Any, name: str) -> bool:
    """Every object inherits `__lt__` and its like, whether or not it can be compared."""
    cls = owner if isinstance(owner, type) else type(owner)
    return name in vars(object) and getattr(cls, name) is getattr(object, name)


def _accepts(function: Any, keyword: str) -> bool:
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return True  # Native code has no signature. The run will tell.
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
