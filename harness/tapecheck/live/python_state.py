"""The Python objects within a function's reach, as they were at one moment."""

import copy
import io
import itertools
import queue
import random
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from numbers import Number
from operator import is_
from typing import Any

import numpy as np

from tapecheck.core.errors import UsageError
from tapecheck.live.holders import Contents, Holder, is_entered, items_of, walk
from tapecheck.live.nests import map_leaves

# NumPy arrays are copied, up to this many bytes in all. The rest are locked against writing.
_MOST_BYTES_COPIED = 2**27

_COPYABLE = (type(iter([0])), type(iter((0,))), type(iter(range(1))), itertools.count)
_TAKING = frozenset({"send", "next", "get", "get_nowait", "get_next", "read", "readline"})


class PythonState:
    def __init__(self, root: Any, ignored: Collection[int] = ()) -> None:
        self._held: list[tuple[Holder, Contents]] = []
        self._copies: list[tuple[Any, Any]] = []
        self._large: list[Any] = []
        self._generators: list[tuple[Any, Any]] = []
        self.streams: dict[int, tuple[str, Any]] = {}
        """Iterators, queues and files, by their ids. What is taken from one cannot be returned."""
        self.variables: set[int] = set()
        room = _MOST_BYTES_COPIED
        for name, thing, held in walk("fn", root, lambda thing: id(thing) in ignored):
            self._held += held
            if isinstance(thing, np.ndarray):
                if thing.flags.writeable and thing.nbytes <= room:
                    self._copies.append((thing, thing.copy()))
                    room -= thing.nbytes
                elif thing.flags.writeable:
                    self._large.append(thing)
            elif (state := _state_of(thing)) is not None:
                self._generators.append((thing, state))
            elif _is_stream(thing):
                self.streams[id(thing)] = name, thing
            elif _is_variable(thing):
                self.variables.add(id(thing))
        self._generators += [(x, _state_of(x)) for x in (random, np.random)]

    def undoings(self) -> Iterator[Callable[[], object]]:
        """What would put it back, each step of which stands alone."""
        for holder, contents in self._held:
            if not _is_same(holder.read(), contents):
                yield partial(holder.write, contents)
        for array, saved in self._copies:
            yield partial(np.copyto, array, saved)
        yield self.rewind_generators

    def restore(self) -> None:
        for action in self.undoings():
            action()

    def rewind_generators(self) -> None:
        for generator, state in self._generators:
            _set_state(generator, state)

    def lock(self, is_locked: bool) -> None:
        """A view cannot be unlocked before the array that it is a view of."""
        for array in sorted(self._large, key=lambda array: array.base is not None):
            array.flags.writeable = not is_locked

    def has_changed(self) -> bool:
        return not all(_is_same(holder.read(), contents) for holder, contents in self._held)

    def has_advanced(self) -> bool:
        """Whether numbers have changed, as a counter's or a generator's, and not just structure."""
        for holder, contents in self._held:
            old = dict(items_of(contents))
            for key, item in items_of(now := holder.read()):
                was_data = _is_data(old[key]) if key in old else isinstance(now, list)
                if was_data and _is_data(item) and item is not old.get(key):
                    return True
        arrays = (x.tobytes() != saved.tobytes() for x, saved in self._copies)
        generators = (repr(_state_of(x)) != repr(state) for x, state in self._generators)
        return any(arrays) or any(generators)

    def substitute(self, others: Mapping[int, Any]) -> None:
        """Wherever a thing of one of these ids is held, hold the other."""

        def replaced(item: Any) -> Any:
            if id(item) in others or isinstance(item, dict | list):  # These are holders too.
                return others.get(id(item), item)
            return map_leaves(lambda _, leaf: others.get(id(leaf), leaf), item)

        for holder, _ in self._held if others else ():
            now = holder.read()
            new = {key: replaced(item) for key, item in items_of(now)}
            if not all(new[key] is item for key, item in items_of(now)):
                holder.write(new if isinstance(now, dict) else [*new.values()])


def stand_in(name: str, stream: Any) -> Any:
    """What the user's function gets in place of a stream, which so loses nothing."""
    return copy.copy(stream) if type(stream) in _COPYABLE else _Untouchable(name, stream)


def cannot_rewind(what: str) -> UsageError:
    return UsageError(
        f"The function takes from {what}, which cannot be put back, so it was stopped first. Take "
        "one batch outside it, as in `batch = next(iterator)`, and let it use that."
    )


class _Untouchable:
    def __init__(self, name: str, stream: Any) -> None:
        self._name, self._stream, self._thread = name, stream, threading.get_ident()

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._taken_from())

    def __call__(self, *args: Any) -> Any:
        return self._taken_from()(*args)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._taken_from() if name in _TAKING else self._stream, name)

    def _taken_from(self) -> Any:
        if threading.get_ident() == self._thread:
            raise cannot_rewind(f"`{self._name}`")
        return self._stream


def _is_stream(thing: Any) -> bool:
    """An iterator of the user's own class is put back by its attributes."""
    kind = type(thing)
    if issubclass(kind, io.IOBase):
        return not thing.closed and thing.readable() and not thing.writable()
    if kind.__name__ == "method-wrapper":
        return bool(thing.__name__ == "__next__")
    is_iterator = hasattr(kind, "__next__") and not is_entered(kind)
    return is_iterator or issubclass(kind, queue.Queue | queue.SimpleQueue)


def _state_of(thing: Any) -> Any:
    """Of a generator of random numbers. None for anything else."""
    kind = type(thing)
    if thing is random or (issubclass(kind, random.Random) and kind is not random.SystemRandom):
        return thing.getstate()
    if thing is np.random or kind is np.random.RandomState:
        return thing.get_state(legacy=False)
    return thing.bit_generator.state if kind is np.random.Generator else None


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (generator.setstate if isinstance(state, tuple) else generator.set_state)(state)


def _is_variable(thing: Any) -> bool:
    return hasattr(type(thing), "assign")


def _is_data(thing: Any) -> bool:
    is_numeric = isinstance(thing, Number) or hasattr(type(thing), "__array__")
    return is_numeric and not (isinstance(thing, bool) or _is_variable(thing))


def _is_same(these: Contents, those: Contents) -> bool:
    if len(these) != len(those) or not all(map(is_, these, those)):
        return False
    if isinstance(these, dict) and isinstance(those, dict):
        return all(map(is_, these.values(), those.values()))
    return True
