"""The promise that training goes on bit for bit, as if the user's code had not been looked at.

Every call of the user's code is made inside `guarded`. Whoever is about to change anything there
first tells the guard how to undo it, and what could not be undone is refused before it happens.
"""

import gc
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from tapecheck.core.errors import UsageError
from tapecheck.live.interrupts import Interrupts
from tapecheck.live.python_state import PythonState, stand_in

T = TypeVar("T")

# Frameworks keep settings for the whole process, so calls from several threads take turns.
_TURN = threading.RLock()

# Given up just before putting back, which so has room even when memory has run out.
_RESERVE = 2**25


class Protector(Protocol):
    def protect(self, guard: "Guard") -> None: ...


class Guard:
    def __init__(self, subjects: Sequence[Any]) -> None:
        self.subjects = list(subjects)
        """The user's functions and arguments. Take them from here, where streams are replaced."""
        self.roots: list[Any] = [self.subjects]
        """A framework may add objects that any function can reach."""
        self.ignored: set[int] = set()
        """And the ids of those among them that have no bearing on training."""
        self.resets: list[Callable[[], object]] = []
        """Each puts back the variables of one framework."""
        self.kept: dict[object, Any] = {}
        """What each framework's protection needs later in the call."""
        self.reads_steps = False
        """Whether the function may be a whole step, or return a loss with other things."""
        self.notes: list[str] = []
        """What the report should say of how the subjects were read."""
        self.has_drawn = False
        """Whether a run has drawn from a framework's own stream of random numbers."""
        self._undoings: list[Callable[[], object]] = []
        self._states: list[PythonState] = []
        """Runs start from the last, and the first is what the user gets back."""
        self._stand_ins: dict[int, Any] = {}
        self._reserve: Any = np.empty(_RESERVE, np.uint8)

    def undo(self, action: Callable[..., object], *args: Any) -> None:
        """Say this before the change. The action may be run twice, or with the change not made."""
        self._undoings.append(partial(action, *args))

    def patch(self, owner: Any, name: str, value: Any) -> None:
        self.undo(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

    def reset(self) -> None:
        """Put back the frameworks' variables."""
        for reset in self.resets:
            reset()

    def rewind(self) -> None:
        """Put back Python's objects too, so that the next run is the same as the first."""
        self.reset()
        self._states[-1].restore()
        self._replace_streams()

    def keep_what_was_built(self, *, is_all_building: bool = False) -> None:
        """After a first run, which may have made the variables that later runs must use again.

        They stay for the user, at their initial values. But if numbers were drawn or counted in
        that run, only building again, later, gives what the user would have had. A run that
        did nothing but build is kept though it made no variable, as that of plain SGD makes none.
        """
        first = self._states[-1]
        first.substitute({id(x): first.streams[key][1] for key, x in self._stand_ins.items()})
        if first.has_changed():
            has_advanced = first.has_advanced() or self.has_drawn
            first.rewind_generators()
            built = PythonState(self.roots, self.ignored)
            if is_all_building or built.variables - first.variables:
                self._states = [*self._states[: None if has_advanced else -1], built]
        self.rewind()

    def _begin(self, protectors: Iterable[Protector]) -> None:
        if threading.current_thread() is threading.main_thread():
            handler = signal.getsignal(signal.SIGINT)
            if callable(handler):
                self.undo(signal.signal, signal.SIGINT, handler)
                signal.signal(signal.SIGINT, Interrupts(handler).on_signal)
        self.undo(partial(np.seterr, **np.geterr()))
        np.seterr(all="ignore")
        # A recorded step is many objects, and each full collection would walk the framework's too.
        self.undo(gc.set_threshold, *(thresholds := gc.get_threshold()))
        gc.set_threshold(thresholds[0] and max(thresholds[0], 20_000))
        for protector in protectors:
            protector.protect(self)
        self._states = [state := PythonState(self.roots, self.ignored)]
        self.undo(state.lock, False)
        state.lock(True)
        self._replace_streams()

    def _replace_streams(self) -> None:
        state = self._states[-1]
        self._stand_ins = {key: stand_in(*stream) for key, stream in state.streams.items()}
        state.substitute(self._stand_ins)

    def _put_back(self) -> None:
        """No step waits on another, and one that fails is tried again with more memory free."""
        self._reserve = None
        if (error := sys.exception()) and not isinstance(error, UsageError | AssertionError):
            traceback.clear_frames(error.__traceback__)  # They hold every value of the step.
        failures = []
        while self._states or self._undoings:
            for action in self._states[-1].undoings() if self._states else self._undoings[-1:]:
                try:
                    action()
                except Exception:
                    gc.collect()
                    try:
                        action()
                    except Exception as failure:
                        failures.append(failure)
            (self._states or self._undoings).pop()
        if failures:
            raise ExceptionGroup("tapecheck could not put everything back", failures)


def guarded(
    protectors: Iterable[Protector], subjects: Sequence[Any], work: Callable[[Guard], T]
) -> T:
    """It is no context manager, since an exception can come between a block and its `__exit__`."""
    with _TURN:
        guard = Guard(subjects)
        try:
            try:
                guard._begin(protectors)
                return work(guard)
            finally:
                guard._put_back()
        finally:
            guard._put_back()  # Whatever is left, if putting back was itself cut short.
