"""Ctrl-C, put off for a moment where it would do harm."""

import _thread
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

from tapecheck.live.places import LIBRARIES, module_of, stack

# An interrupt in one of these would leave a `with` block open for good, or a change not undone.
_DELICATE = {"__enter__", "__exit__", "_put_back", "on_signal"}
# Or crash the tape that called it. None runs the user's code, so none takes long.
_DELICATE |= {"_aggregate_grads", "_num_elements", "_zeros", "_ones"}

_WAITING = {"threading", "selectors", "socket", "subprocess"}
_PASSED_OVER = {*sys.stdlib_module_names, "tapecheck"} - _WAITING

_SECONDS_BETWEEN_TRIES = 0.002
_MOST_SECONDS_IN_A_FRAMEWORK = 1.0


@dataclass
class Interrupts:
    """A handler of SIGINT that calls another when it is safe."""

    handler: Callable[..., Any]
    _waiting_since: float | None = None

    def on_signal(self, number: int, frame: FrameType | None) -> None:
        self._waiting_since = self._waiting_since or time.monotonic()
        can_wait = time.monotonic() - self._waiting_since < _MOST_SECONDS_IN_A_FRAMEWORK
        is_delicate = any(caller.f_code.co_name in _DELICATE for caller in stack(frame))
        if is_delicate or (can_wait and frame and _is_a_frameworks(frame)):
            threading.Timer(_SECONDS_BETWEEN_TRIES, _thread.interrupt_main).start()
        else:
            self._waiting_since = None
            self.handler(number, frame)


def _is_a_frameworks(frame: FrameType) -> bool:
    """Its C++ calls such code and takes the result for granted: TensorFlow crashes if asking a
    shape for a size raises. Our hooks and the standard library count as their caller does. But a
    thread that waits would not be woken to try again."""
    packages = (module_of(caller).partition(".")[0] for caller in stack(frame))
    return next((x for x in packages if x not in _PASSED_OVER), "") in LIBRARIES - _WAITING
