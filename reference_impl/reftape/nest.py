"""Nests: sequences, mappings and `dict.values()` of leaves. Mappings flatten by sorted key."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

_DictValues: Any = type({}.values())
_CONTAINERS = (list, tuple, dict, deque, _DictValues, Mapping)


def is_nested(seq: Any) -> bool:
    return isinstance(seq, _CONTAINERS)


def flatten(structure: Any) -> list[Any]:
    if not is_nested(structure):
        return [structure]
    return [leaf for item in _items(structure) for leaf in flatten(item)]


def _items(container: Any) -> Any:
    return (
        [container[key] for key in sorted(container)]
        if isinstance(container, Mapping)
        else container
    )


def pack_sequence_as(structure: Any, flat_sequence: Iterable[Any]) -> Any:
    """The inverse of `flatten`. A mapping keeps its own order of keys (TARGET-03)."""
    leaves = list(flat_sequence)
    if len(leaves) != (count := len(flatten(structure))):
        raise ValueError(f"The structure has {count} leaves, but {len(leaves)} were given.")
    return _pack(structure, iter(leaves))


def _pack(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_nested(structure):
        return next(leaves)
    kind: Any = type(structure)
    if isinstance(structure, Mapping):
        packed = {key: _pack(structure[key], leaves) for key in sorted(structure)}
        ordered = {key: packed[key] for key in structure}
        if isinstance(structure, defaultdict):
            return kind(structure.default_factory, ordered)
        return kind(ordered)
    items = [_pack(item, leaves) for item in structure]
    if isinstance(structure, _DictValues):
        return items
    return kind(*items) if hasattr(structure, "_fields") else kind(items)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Containers of two kinds are a TypeError, and any other difference is a ValueError."""
    nested = is_nested(nest1), is_nested(nest2)
    if not any(nested):
        return
    if all(nested) and check_types and _kind(nest1) is not _kind(nest2):
        raise TypeError(f"The structures differ: {type(nest1)} against {type(nest2)}.")
    if not all(nested) or _keys(nest1) != _keys(nest2):
        raise ValueError(f"The structures differ: {nest1!r} against {nest2!r}.")
    for pair in zip(_items(nest1), _items(nest2), strict=True):
        assert_same_structure(*pair, check_types=check_types)


def _kind(container: Any) -> Any:
    return Mapping if isinstance(container, Mapping) else type(container)


def _keys(container: Any) -> list[Any]:
    return sorted(container if isinstance(container, Mapping) else range(len(container)))


def map_structure(func: Callable[..., Any], *structures: Any, check_types: bool = True) -> Any:
    first, *others = structures
    for other in others:
        assert_same_structure(first, other, check_types)
    columns = zip(*map(flatten, structures), strict=True)
    return pack_sequence_as(first, [func(*leaves) for leaves in columns])
