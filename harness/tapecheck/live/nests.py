"""Walking and naming nested arguments, in the same order for every framework."""

import copy
import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

Opened = tuple[Sequence[tuple[str, Any]], Callable[[list[Any]], Any]]
"""The leaves of a container, each with its path there, and a function that rebuilds it."""

OPENERS: list[Callable[[Any], Opened | None]] = []
"""For the containers of each framework that is in use."""


def map_leaves(change: Callable[[str, Any], Any], nest: Any, path: str = "") -> Any:
    """`nest` with each leaf replaced by `change(path, leaf)`. Untouched parts are not copied."""
    if isinstance(nest, dict):
        items = {key: map_leaves(change, item, f"{path}[{key!r}]") for key, item in nest.items()}
        if _identical(items.values(), nest.values()):
            return nest
        rebuilt = copy.copy(nest)
        rebuilt.update(items)
        return rebuilt
    if isinstance(nest, list | tuple):
        fields = getattr(nest, "_fields", None)
        steps = (
            [f".{field}" for field in fields] if fields else [f"[{i}]" for i in range(len(nest))]
        )
        parts = [map_leaves(change, x, path + step) for step, x in zip(steps, nest, strict=True)]
        if _identical(parts, nest):
            return nest
        return type(nest)(*parts) if fields else type(nest)(parts)
    for opener in OPENERS:
        if opened := opener(nest):
            pairs, rebuild = opened
            parts = [change(path + step, leaf) for step, leaf in pairs]
            return nest if _identical(parts, (leaf for _, leaf in pairs)) else rebuild(parts)
    if isinstance(nest, Mapping):
        items = map_leaves(change, dict(nest), path)
        return nest if _identical(items.values(), nest.values()) else items
    return change(path, nest)


def named_leaves(nest: Any, path: str = "") -> list[tuple[str, Any]]:
    found = []

    def keep(name: str, leaf: Any) -> Any:
        found.append((name, leaf))
        return leaf

    map_leaves(keep, nest, path)
    return found


def replace_leaves(nest: Any, leaves: Iterable[Any]) -> Any:
    """The inverse of `named_leaves`."""
    remaining = iter(leaves)
    return map_leaves(lambda _name, _leaf: next(remaining), nest)


def named_arguments(fn: Callable[..., Any], args: Sequence[Any]) -> list[tuple[str, Any]]:
    """The leaves of `args`, called what `fn` calls them: `x`, `params['w']`."""
    names = parameter_names(fn, len(args))
    return [leaf for name, arg in zip(names, args, strict=True) for leaf in named_leaves(arg, name)]


def parameter_names(fn: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(fn).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return (names + [f"args[{i}]" for i in range(len(names), count)])[:count]


def told_apart(names: Sequence[str]) -> list[str]:
    """Namesakes get numbers: variables that were given no name are all called `Variable`."""
    totals, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name}#{seen[name]}" if totals[name] > 1 else name)
    return numbered


def is_covered(name: str, prefixes: Iterable[str]) -> bool:
    """`params` covers `params['w']`, and `dense` covers `model/dense/kernel`."""
    return any(re.search(rf"(^|/){re.escape(prefix)}($|[\[./#])", name) for prefix in prefixes)


def title_of(fn: Callable[..., Any]) -> str:
    name = getattr(fn, "__name__", None) or getattr(fn, "name", None)
    return name if isinstance(name, str) and name != "<lambda>" else "the function"


def _identical(these: Iterable[Any], those: Iterable[Any]) -> bool:
    return all(this is that for this, that in zip(these, those, strict=True))
