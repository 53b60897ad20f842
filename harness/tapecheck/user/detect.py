"""Telling which framework a function is written in."""

from functools import partial
from typing import Any

import numpy as np

from tapecheck.core.errors import UsageError
from tapecheck.frameworks.registry import frameworks, lives
from tapecheck.live.guard import Guard
from tapecheck.live.nests import map_leaves, named_leaves
from tapecheck.live.seam import Function, Live, Refusal, could_be_input
from tapecheck.subject.framework import LiveCode


def function_of(
    guard: Guard, *, at: int = 0, ports: int = 0, is_compared: bool = False
) -> Function:
    """The guard's subjects are that function `at` an index, its `ports`, and their arguments.

    The arguments' types decide. NumPy's do not, so then each framework gets a try: first those
    ranked last, since TensorFlow would take anyone's arrays. Of two functions, it has the first.
    """
    count = at + ports + 1
    leaves = [leaf for _, leaf in named_leaves(guard.subjects[count:])]
    foreign = [x for x in leaves if not (is_compared or isinstance(x, np.ndarray | np.generic))]
    candidates = [live for live in lives() if any(map(live.owns, foreign))] or lives()
    if not candidates:
        titles = [x.profile.title for x in frameworks().values() if x.part(LiveCode)]
        raise UsageError(f"The function must use {' or '.join(titles)}, and none is imported.")
    if not ports and any(map(could_be_input, leaves)):
        candidates.reverse()
    candidates.sort(key=lambda live: not live.is_a_front)
    mute, refusals = None, {}
    for tries, live in enumerate(candidates, 1):
        others = {x: x.ops_run(guard) for x in candidates[tries:] if x is not live}
        fn, args = guard.subjects[at], guard.subjects[count:]
        try:
            function = live.function(guard, fn, map_leaves(partial(_given_to, live), args))
        except NotImplementedError:
            continue
        except Refusal as refusal:
            refusals[live.name] = refusal
        else:
            is_heard = function.forms or function.takes_gradients
            if is_heard and any(x.ops_run(guard) > n for x, n in others.items()):
                candidates.append(live)  # It is another's, unless that one cannot run it.
            elif is_heard:
                guard.keep_what_was_built()
                return function
            elif not (mute and len(mute.leaves) > len(function.leaves)):
                mute = function
        guard.rewind()
    if mute:
        return mute
    *_, last = refusals.values()
    if len({refusal.why for refusal in refusals.values()}) == 1:
        raise last
    # All but one only say that the function was given another framework's arrays.
    each = "; ".join(f"in {name}, {refusal.why}" for name, refusal in refusals.items())
    raise Refusal(fn, each) from last.__cause__


def require_inputs(function: Function, title: str) -> None:
    if not any(value.size for value in function.values):
        raise UsageError(
            "There is nothing to differentiate by: no argument or trainable variable holds real or "
            "complex numbers, and integers have no gradient (INT-01). Weights that are not "
            "variables must be arguments."
        )
    if not function.forms:
        raise UsageError(f"{title} returns no real or complex tensor to differentiate.")


def _given_to(live: Live, _: str, leaf: Any) -> Any:
    """Another framework's array goes through NumPy."""
    owner = None if live.owns(leaf) else next((x for x in lives() if x.owns(leaf)), None)
    return owner.array_of(leaf) if owner and not isinstance(leaf, np.ndarray) else leaf
