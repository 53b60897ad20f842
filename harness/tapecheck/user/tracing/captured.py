"""The variables that a function could reach, including those that it never used."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import tensorflow as tf

from tapecheck.user.functions.variables import name_of, unwrapped
from tapecheck.user.tracing.places import is_library

_DEEPEST = 4


def variables_within_reach(name: str, thing: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each with the name that the code has for it. A model's weights keep their own names."""
    if isinstance(variable := unwrapped(thing), tf.Variable):
        yield name, variable
    elif hasattr(type(thing), "trainable_variables"):
        yield from ((name_of(v), v) for v in map(unwrapped, thing.trainable_variables))
    elif depth < _DEEPEST:
        for inner_name, inner in _parts(name, thing):
            yield from variables_within_reach(inner_name, inner, depth + 1)


def _parts(name: str, thing: Any) -> Iterator[tuple[str, Any]]:
    match thing:
        case dict():
            yield from ((f"{name}[{key!r}]", item) for key, item in thing.items())
        case list() | tuple():
            yield from ((f"{name}[{i}]", item) for i, item in enumerate(thing))
        case partial():
            yield from [(name, thing.func), ("args", thing.args), *thing.keywords.items()]
        case MethodType(__func__=FunctionType() as function, __self__=owner):
            used = set(_names(function.__code__))
            attributes = getattr(owner, "__dict__", {})
            yield from ((f"self.{key}", item) for key, item in attributes.items() if key in used)
            yield name, function
        case FunctionType() if not is_library(thing.__module__ or ""):
            for key, cell in zip(thing.__code__.co_freevars, thing.__closure__ or (), strict=True):
                with suppress(ValueError):  # The name is not bound yet.
                    yield key, cell.cell_contents
            scope = thing.__globals__
            yield from ((key, scope[key]) for key in _names(thing.__code__) if key in scope)
        case _ if isinstance(thing, tf.types.experimental.GenericFunction):
            yield name, inspect.unwrap(thing)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
