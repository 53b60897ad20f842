"""The arrays that a JAX function closes over, made into arguments so that they have gradients."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

import jax
import numpy as np

from tapecheck.user.functions.base import is_inexact
from tapecheck.user.nests import map_leaves, named_leaves
from tapecheck.user.scopes import names_used
from tapecheck.user.tracing.places import is_library

_DEEPEST = 3


@dataclass(frozen=True)
class Binding:
    """A name of the function's, and the means to give it another value."""

    name: str
    value: Any
    rebind: Callable[[Any], None]


def captured_arrays(fn: Callable[..., Any]) -> dict[str, Any]:
    """By the names that the code has for them, such as `weights['w']`."""
    leaves = (leaf for x in _bindings(fn) for leaf in named_leaves(x.value, x.name))
    return {name: leaf for name, leaf in leaves if _is_float_array(leaf)}


def opened(fn: Callable[..., Any], originals: Sequence[Any]) -> Callable[..., Any]:
    """`fn` with one more argument, last: a list of arrays that stand in for the `originals`."""
    bindings = list(_bindings(fn))

    def call(*args: Any) -> Any:
        given = dict(zip(map(id, originals), args[-1], strict=True))
        # A compiled function would keep the arrays that it saw first.
        with ExitStack() as undo, jax.disable_jit():
            for binding in bindings:
                value = map_leaves(lambda _, leaf: given.get(id(leaf), leaf), binding.value)
                if value is not binding.value:
                    undo.callback(binding.rebind, binding.value)
                    binding.rebind(value)
            return fn(*args[:-1])

    return call


def _bindings(fn: Any, depth: int = 0) -> Iterator[Binding]:
    found = []
    if isinstance(fn, partial):
        yield Binding("partial", (fn.args, fn.keywords), partial(_refill, fn))
        yield from _bindings(fn.func, depth + 1)
        return
    fn = inspect.unwrap(fn) if "__wrapped__" in getattr(fn, "__dict__", ()) else fn
    if not isinstance(fn, FunctionType) or is_library(fn.__module__ or "") or depth > _DEEPEST:
        return
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True):
        with suppress(ValueError):  # The name is not bound yet.
            found.append(Binding(name, cell.cell_contents, partial(setattr, cell, "cell_contents")))
    scope = fn.__globals__
    for name in dict.fromkeys(name for name in names_used(fn.__code__) if name in scope):
        found.append(Binding(name, scope[name], partial(scope.__setitem__, name)))
    for binding in found:
        yield binding
        yield from _bindings(binding.value, depth + 1)


def _refill(fn: Any, arguments: tuple[Any, Any]) -> None:
    fn.__setstate__((fn.func, *arguments, None))


def _is_float_array(leaf: Any) -> bool:
    is_array = isinstance(leaf, np.ndarray | jax.Array) and isinstance(leaf.dtype, np.dtype)
    return is_array and is_inexact(leaf.dtype)
