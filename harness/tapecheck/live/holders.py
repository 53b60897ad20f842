"""What a function can reach through its names, and the places in which each thing is held."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from types import CellType, CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from tapecheck.live.places import is_installed

MODEL_CLASSES = {"types.SimpleNamespace", "argparse.Namespace"}
"""Other people's classes that hold training state, by how their full names begin.

Each `Live` adds its own. Other objects are left alone: a logger or a client must not be rewound.
"""

_PLAIN = frozenset({int, float, complex, bool, str, bytes, type(None)})

# More items than this are a data set, in which there is no state to find.
_MOST_ITEMS = 10_000

Contents = dict[Any, Any] | list[Any]


@dataclass(frozen=True)
class Holder:
    """A place whose contents can be replaced. `read` gives a shallow copy."""

    read: Callable[[], Contents]
    write: Callable[[Any], object]
    label: str
    """The name of an item, given the `owner`'s name and the item's `key`."""


def walk(
    name: str, root: Any, stop: Callable[[Any], bool] = lambda _: False
) -> Iterator[tuple[str, Any, list[tuple[Holder, Contents]]]]:
    """Each thing within reach, the nearest first, with the code's name for it and what it holds."""
    seen, waiting = {id(root): root}, deque([(name, root)])
    while waiting:
        name, thing = waiting.popleft()
        if stop(thing):
            yield name, thing, []
            continue
        held = [(holder, holder.read()) for holder in _holders(thing)]
        yield name, thing, held
        for label, contents in [*((x.label, contents) for x, contents in held), *_fixed(thing)]:
            for key, item in items_of(contents) if len(contents) <= _MOST_ITEMS else ():
                if type(item) not in _PLAIN and id(item) not in seen:
                    seen[id(item)] = item
                    waiting.append((label.format(owner=name, key=key), item))


def within_reach(thing: Any, is_sought: Callable[[Any], bool]) -> list[tuple[str, Any]]:
    return [(name, found) for name, found, _ in walk("fn", thing, is_sought) if is_sought(found)]


def items_of(contents: Contents) -> Iterator[tuple[Any, Any]]:
    return iter(contents.items()) if isinstance(contents, dict) else enumerate(contents)


def is_model(thing: Any) -> bool:
    """A Keras layer or a `tf.Module`."""
    return hasattr(type(thing), "trainable_variables") and not isinstance(
        thing, list | dict | tuple
    )


def _holders(thing: Any) -> Iterator[Holder]:
    """Through the built-in types' own methods, past any tracking that a subclass adds."""
    kind: Any = type(thing)
    for base in (OrderedDict, dict, list, deque, set):
        if issubclass(kind, base):
            yield _container(thing, base, "{owner}[{key!r}]")
            break
    if kind is partial:
        yield Holder(lambda: [*thing.args], lambda args: _refill(thing, args), "args[{key}]")
    elif kind is FunctionType and not is_installed(thing.__module__ or ""):
        code = thing.__code__
        names = tuple(_names_used(code))
        yield from map(_cell, code.co_freevars, thing.__closure__ or ())
        yield _some(thing.__globals__, names)
        for key in names:  # As in `config.step += 1`.
            if type(module := thing.__globals__.get(key)) is ModuleType and _is_users(module):
                yield _some(vars(module), names)
        yield _attributes(thing, ["__defaults__", "__kwdefaults__"])
        yield _container(vars(thing), dict, "{owner}.{key}")
    elif issubclass(kind, type):
        if not is_installed(thing.__module__):
            yield _attributes(thing, [key for key in vars(thing) if not key.startswith("__")])
    elif is_entered(kind):
        if type(attributes := getattr(thing, "__dict__", None)) is dict:
            yield _container(attributes, dict, "{owner}.{key}")
        if slots := _slots(type(thing).__mro__):
            yield _attributes(thing, slots)


def _fixed(thing: Any) -> Iterator[tuple[str, Contents]]:
    """What it leads to, and cannot be made to let go of."""
    kind = type(thing)
    if issubclass(kind, tuple):
        yield "{owner}[{key}]", [*tuple.__iter__(thing)]
    elif kind is partial:
        yield "{owner}", [thing.func, thing.keywords]
    elif issubclass(kind, type):
        if not is_installed(thing.__module__):
            yield "{owner}", [*thing.__bases__, *filter(callable, vars(thing).values())]
    elif kind is FunctionType and is_installed(thing.__module__ or ""):
        # A library's wrapper leads to the user's function. Its own caches are not ours to rewind.
        cells = (cell.cell_contents for cell in thing.__closure__ or () if cell != CellType())
        yield "{owner}", [x for x in cells if callable(x) or is_entered(type(x))]
    elif kind is property:
        yield "{owner}", [thing.fget]
    elif is_entered(kind):
        yield "{owner}", [kind]
    elif kind is not ModuleType:
        # Methods, compiled functions and proxies.
        for key in ("__self__", "__func__", "__wrapped__"):
            if hasattr(kind, key) or (callable(thing) and key in getattr(thing, "__dict__", ())):
                yield "self" if key == "__self__" else "{owner}", [getattr(thing, key, None)]


@cache
def _lineage(kind: type) -> list[str]:
    return [f"{base.__module__}.{base.__name__}" for base in kind.__mro__]


def is_entered(kind: type) -> bool:
    """Whether the attributes of its instances are training state."""
    models = tuple(MODEL_CLASSES)
    return any(x.startswith(models) for x in _lineage(kind)) or not is_installed(kind.__module__)


def _is_users(module: ModuleType) -> bool:
    return not is_installed(module.__name__)


@cache
def _slots(bases: tuple[type, ...]) -> list[str]:
    members = (x for base in bases if "__slots__" in vars(base) for x in vars(base).values())
    return [x.__name__ for x in members if type(x) is MemberDescriptorType]


def _names_used(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_used(constant)


def _container(thing: Any, base: Any, label: str) -> Holder:
    def write(contents: Any) -> None:
        base.clear(thing)
        if base is set:
            base.update(thing, contents.values())
        elif issubclass(base, dict):
            for key, item in contents.items():
                base.__setitem__(thing, key, item)
        else:
            base.extend(thing, contents)

    if base is set:
        return Holder(lambda: {x: x for x in set.__iter__(thing)}, write, label)
    if issubclass(base, dict):
        return Holder(lambda: dict(base.items(thing)), write, label)
    return Holder(lambda: [*base.__iter__(thing)], write, label)


def _some(scope: dict[str, Any], names: tuple[str, ...]) -> Holder:
    def write(contents: dict[str, Any]) -> None:
        scope.update(contents)
        for name in {*names} - contents.keys():
            scope.pop(name, None)

    return Holder(lambda: {name: scope[name] for name in names if name in scope}, write, "{key}")


def _attributes(thing: Any, names: list[str]) -> Holder:
    base: Any = type if isinstance(thing, type) else object

    def read() -> dict[str, Any]:
        if base is type:
            return {name: vars(thing)[name] for name in names if name in vars(thing)}
        found = {}
        for name in names:
            try:
                found[name] = base.__getattribute__(thing, name)
            except AttributeError:
                continue  # A slot that is empty.
        return found

    def write(contents: dict[str, Any]) -> None:
        for name, item in contents.items():
            base.__setattr__(thing, name, item)

    return Holder(read, write, "{owner}.{key}")


def _cell(name: str, cell: CellType) -> Holder:
    def read() -> dict[str, Any]:
        return {} if cell == CellType() else {name: cell.cell_contents}

    def write(contents: dict[str, Any]) -> None:
        if contents:
            cell.cell_contents = contents[name]
        else:
            del cell.cell_contents

    return Holder(read, write, "{key}")


def _refill(fn: Any, args: list[Any]) -> None:
    fn.__setstate__((fn.func, tuple(args), fn.keywords, vars(fn) or None))
