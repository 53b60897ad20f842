"""Values and outcomes as one line of text."""

from typing import assert_never

import numpy as np

from tapecheck.core.arrays import entries
from tapecheck.script import (
    Crashed,
    Misplaced,
    Opaque,
    Outcome,
    Raised,
    Returned,
    Sparse,
    TimedOut,
    Value,
)

_MOST_ENTRIES_SHOWN = 64


def show(value: Value) -> str:
    """A value on one line, the same on every run."""
    match value:
        case np.ndarray() if value.size > _MOST_ENTRIES_SHOWN:
            return f"{value.dtype.name}{list(value.shape)} starting {entries(value.ravel()[:8])}"
        case np.ndarray() if value.size == 0:
            return f"{value.dtype.name}{list(value.shape)} (empty)"
        case np.ndarray():
            return f"{value.dtype.name}({entries(value)})"
        case Sparse():
            return f"IndexedSlices({show(value.values)}, indices={entries(value.indices)})"
        case Opaque(name):
            return f"<{name}>"
        case list():
            return "[" + ", ".join(map(show, value)) + "]"
        case tuple():
            return "(" + ", ".join(map(show, value)) + ("," if len(value) == 1 else "") + ")"
        case dict():
            return "{" + ", ".join(f"{key!r}: {show(item)}" for key, item in value.items()) + "}"
        case _:
            return repr(value)


def show_outcome(outcome: Outcome) -> str:
    """What was observed, without the wording of messages, which changes between releases."""
    match outcome:
        case Returned(value):
            return show(value)
        case Raised(types):
            return f"raises {types[0]}"
        case Crashed():
            return "crashes"
        case TimedOut():
            return "hangs"
        case Misplaced():
            return "runs on another device"
        case _:
            assert_never(outcome)
