"""The gradients that the user's own code takes, as it takes them."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from types import FrameType
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary, WeakSet

import tensorflow as tf

from tapecheck.frameworks.tensorflow.live.hooks import next_serial
from tapecheck.frameworks.tensorflow.live.places import CUSTOM_GRADIENT
from tapecheck.frameworks.tensorflow.live.variables import unwrapped
from tapecheck.live.guard import Guard
from tapecheck.live.places import stack

Listener: TypeAlias = Callable[["Request"], object]

_METHODS = ("gradient", "jacobian", "batch_jacobian")


@dataclass(eq=False)
class Request:
    """One call of `tape.gradient`, or of a Jacobian."""

    tape: Any
    targets: Sequence[Any]
    cotangents: Sequence[Any]
    """None stands for ones."""
    sources: Sequence[Any]
    frame: FrameType
    is_jacobian: bool
    _call: Callable[[Sequence[Any]], Any]
    result: Any = None
    is_answered: bool = False

    def answer(self, more: Sequence[Any] = ()) -> list[Any]:
        """The gradient of each source, and then of some more that the user did not ask about."""
        self.result, rest = self._call(more)
        self.is_answered = True
        return [*_flat(self.result), *rest]


class Tapes:
    def __init__(self, guard: Guard, is_ours: Callable[[], bool]) -> None:
        self._listener: Listener | None = None
        self._is_ours = is_ours
        self._open: WeakSet[Any] = WeakSet()
        self._paused: set[Any] = set()
        self._watches: WeakKeyDictionary[Any, dict[int, int]] = WeakKeyDictionary()
        guard.undo(self._close)
        wrappers = {"_push_tape": self._push, "stop_recording": self._pause, "watch": self._watch}
        for name, wrapper in (wrappers | dict.fromkeys(_METHODS, self._take)).items():
            guard.patch(tf.GradientTape, name, _around(getattr(tf.GradientTape, name), wrapper))

    @contextmanager
    def listening(self, listener: Listener | None) -> Iterator[None]:
        """It is not told of a gradient that is taken within another, or within a custom one."""
        before, self._listener = self._listener, listener
        try:
            yield
        finally:
            self._listener = before

    def sight(self) -> Mapping[int, bool]:
        """By the id of each tape in whose block an op would run now: whether it is paused."""
        tapes = (tape for tape in self._open if tape._recording or tape in self._paused)
        return {id(tape): not tape._recording for tape in tapes}

    def watched_at(self, tape: Any, tensor: Any) -> int:
        """The serial number from which on that tape has watched it, if it was told to."""
        return self._watches.get(tape, {}).get(id(tensor), 0)

    def _push(self, push: Callable[..., Any], tape: Any) -> None:
        if self._is_ours():
            self._open.add(tape)
        push(tape)

    @contextmanager
    def _pause(self, pause: Callable[..., Any], tape: Any) -> Iterator[None]:
        try:
            self._paused.add(tape)
            with pause(tape):
                yield
        finally:
            self._paused.discard(tape)

    def _watch(self, watch: Callable[..., Any], tape: Any, tensor: Any) -> None:
        watch(tape, tensor)
        if self._listener and tape._recording and tf.executing_eagerly():
            for leaf in (x for x in _flat(tensor) if isinstance(x, tf.Tensor)):
                self._watches.setdefault(tape, {}).setdefault(id(leaf), next_serial())

    def _take(
        self, take: Callable[..., Any], tape: Any, target: Any, *args: Any, **kwargs: Any
    ) -> Any:
        listener, frame = self._listener, sys._getframe(1)
        if not (listener and self._is_ours()) or any(map(_is_custom, stack(frame))):
            return take(tape, target, *args, **kwargs)
        given = inspect.signature(take).bind(tape, target, *args, **kwargs).arguments
        name = "source" if "source" in given else "sources"
        sources, targets = given[name], _flat(target)

        def call(more: Sequence[Any]) -> Any:
            return take(**given | {name: [sources, more]}) if more else (take(**given), ())

        cotangents = _flat(given.get("output_gradients", None))
        cotangents = cotangents if len(cotangents) == len(targets) else [None] * len(targets)
        is_jacobian = take.__name__ != "gradient"
        request = Request(tape, targets, cotangents, _flat(sources), frame, is_jacobian, call)
        with self.listening(None):
            listener(request)
            return request.result if request.is_answered else call(())[0]

    def _close(self) -> None:
        for tape in self._open:
            if tape._recording:
                tape._pop_tape()


def _around(method: Callable[..., Any], wrapper: Any) -> Any:
    @wraps(method)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(method, *args, **kwargs)

    return tf.autograph.experimental.do_not_convert(wrapped)


def _is_custom(frame: FrameType) -> bool:
    return frame.f_code.co_name in (CUSTOM_GRADIENT, "_graph_mode_decorator")


def _flat(nest: Any) -> list[Any]:
    """A ragged or sparse tensor stands for its values."""
    leaves = map(unwrapped, tf.nest.flatten(nest))
    return [
        x.flat_values
        if isinstance(x, tf.RaggedTensor)
        else x.values
        if isinstance(x, tf.SparseTensor)
        else x
        for x in leaves
    ]
