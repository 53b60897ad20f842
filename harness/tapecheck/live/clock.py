"""A budget of time, and word of progress while it is spent."""

import math
import sys
import time
from typing import Self

from tapecheck.core.errors import UsageError
from tapecheck.core.wording import printable

# A check that ends sooner says nothing. A log gets a line now and then; a terminal redraws one.
_QUIET = 3.0
_BETWEEN_LINES = 15.0
_BETWEEN_REDRAWS = 0.2


class BudgetSpent(BaseException):
    """Not an `Exception`, which the checks take for the user's function leaving its domain."""


class TimeBudget:
    def __init__(self, seconds: float) -> None:
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds > 0:
            raise UsageError(f"time must be a number of seconds above 0, not {seconds!r}.")
        self.seconds = seconds
        self._start = time.monotonic()
        self._next_word = _QUIET
        self._drawn = False

    @property
    def spent(self) -> float:
        return time.monotonic() - self._start

    @property
    def is_over(self) -> bool:
        return self.spent > self.seconds

    @property
    def excuse(self) -> str:
        return f"the time ran out after {self.seconds:g} s; raise `time`"

    def require(self) -> None:
        if self.is_over:
            raise BudgetSpent

    def say(self, doing: str) -> None:
        if (spent := self.spent) < self._next_word:
            return
        limit = f" of {self.seconds:g}" if math.isfinite(self.seconds) else ""
        line = f"tapecheck: {printable(doing)} ({spent:.0f}{limit} s)"
        self._drawn = sys.stderr.isatty()
        self._next_word = spent + (_BETWEEN_REDRAWS if self._drawn else _BETWEEN_LINES)
        sys.stderr.write(f"\r\x1b[K{line}" if self._drawn else f"{line}\n")
        sys.stderr.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._drawn:
            sys.stderr.write("\r\x1b[K")
