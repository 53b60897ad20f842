"""Nests: lists, tuples, named tuples and mappings of leaves. Mappings flatten by sorted key."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

_CONTAINERS = (list, tuple, dict, Mapping)


def is_nested(seq: Any) -> bool:
    return isinstance(seq, _CONTAINERS)


def flatten(structure: Any) -> list[Any]:
    if not is_nested(structure):
        return [structure]
    if isinstance(structure, Mapping):
        structure = [structure[key] for key in sorted(structure)]
    return [leaf for item in structure for leaf in flatten(item)]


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
    return kind(*items) if hasattr(structure, "_fields") else kind(items)


def assert_same_structure(nest1: Any, nest2: Any) -> None:
    outlines = [pack_sequence_as(each, [None] * len(flatten(each))) for each in (nest1, nest2)]
    if outlines[0] != outlines[1]:
        raise ValueError(f"The structures differ: {outlines[0]} and {outlines[1]}.")


def map_structure(func: Callable[..., Any], *structures: Any) -> Any:
    first, *others = structures
    for other in others:
        assert_same_structure(first, other)
    columns = zip(*map(flatten, structures), strict=True)
    return pack_sequence_as(first, [func(*leaves) for leaves in columns])
