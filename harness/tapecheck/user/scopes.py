"""What a function could reach through its names, including what it never used."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from tapecheck.user.tracing.places import is_library

_DEEPEST = 4


def within_reach(
    name: str, thing: Any, is_sought: Callable[[Any], bool], depth: int = 0
) -> Iterator[tuple[str, Any]]:
    """Each with the name that the code has for it. What is found is not looked into."""
    if is_sought(thing):
        yield name, thing
    elif depth < _DEEPEST:
        for inner_name, inner in _parts(name, thing):
            yield from within_reach(inner_name, inner, is_sought, depth + 1)


def is_model(thing: Any) -> bool:
    """A Keras layer or a `tf.Module`."""
    return hasattr(type(thing), "trainable_variables")


def names_used(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_used(constant)


def _parts(name: str, thing: Any) -> Iterator[tuple[str, Any]]:
    match thing:
        case dict():
            yield from ((f"{name}[{key!r}]", item) for key, item in thing.items())
        case list() | tuple():
            yield from ((f"{name}[{i}]", item) for i, item in enumerate(thing))
        case partial():
            yield from [(name, thing.func), ("args", thing.args), *thing.keywords.items()]
        case MethodType(__func__=FunctionType() as function, __self__=owner):
            used = set(names_used(function.__code__))
            attributes = getattr(owner, "__dict__", {})
            yield from ((f"self.{key}", item) for key, item in attributes.items() if key in used)
            yield name, function
        case FunctionType() if not is_library(thing.__module__ or ""):
            for key, cell in zip(thing.__code__.co_freevars, thing.__closure__ or (), strict=True):
                with suppress(ValueError):  # The name is not bound yet.
                    yield key, cell.cell_contents
            scope = thing.__globals__
            yield from ((key, scope[key]) for key in names_used(thing.__code__) if key in scope)
        case _ if is_model(thing):
            public = ((key, item) for key, item in vars(thing).items() if not key.startswith("_"))
            yield from ((f"{name}.{key}", item) for key, item in public)
        case _ if callable(thing) and "__wrapped__" in getattr(thing, "__dict__", ()):
            yield name, inspect.unwrap(thing)  # A `tf.function`, or JAX's `jit`.
