"""Which of a port's arrays stands for which weight of the original."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.holders import within_reach
from tapecheck.live.nests import named_leaves
from tapecheck.live.python_state import PythonState
from tapecheck.live.seam import Function, Parameter
from tapecheck.numeric.floats import draw_like, is_inexact, length, widen
from tapecheck.steps.point import evaluate


def port_with_weights(mine: Function, plain: Function) -> tuple[Function, dict[int, int]]:
    """The port as a function of its weights too, and its leaf for each of the original's weights.

    A weight and an array pair if their values are equal, perhaps transposed, or else their names.
    """
    weights = {i: leaf for i, leaf in enumerate(mine.leaves) if leaf.position is None}
    if own := {j: leaf for j, leaf in enumerate(plain.leaves) if leaf.position is None}:
        return plain, _by_values(weights, own)
    given = {id(leaf) for _, leaf in named_leaves(plain.args)}
    found = within_reach(plain.fn, lambda x: isinstance(x, np.ndarray) or plain.live.owns(x))
    arrays = {name: x for name, x in found if id(x) not in given and _holds_floats(x)}
    options = [
        (i, name, is_turned)
        for i, leaf in weights.items()
        for name, array in arrays.items()
        for is_turned in _fits(leaf, name, np.asarray(array))
    ]
    if not options:
        return plain, {}
    try:
        pairs = _best(options, _gaps(mine, plain, arrays, options), weights)
        originals, turns = [arrays[x] for x, _ in pairs.values()], [x for _, x in pairs.values()]
        port = _opened(plain, originals, turns)
    except Exception:
        return plain, {}  # It hands them to NumPy, say. They are then listed as not compared.
    first = sum(leaf.position is not None for leaf in plain.leaves)
    return port, {i: first + k for k, i in enumerate(pairs)}


def _by_values(weights: Mapping[int, Parameter], own: dict[int, Parameter]) -> dict[int, int]:
    """Both have variables. Among equal ones, such as fresh biases, the order decides."""
    pairs = {}
    for i, leaf in weights.items():
        fits = (j for j, other in own.items() if False in _fits(leaf, other.name, other.value))
        if (j := next(fits, None)) is not None:
            pairs[i] = j
            del own[j]
    return pairs


def _opened(port: Function, originals: Sequence[Any], turns: Sequence[bool]) -> Function:
    """With one more argument, last: arrays that stand in for those that it closes over."""
    state = PythonState(port.fn)

    def call(*args: Any) -> Any:
        try:
            others = map(_turned, args[-1], turns)
            state.substitute(dict(zip(map(id, originals), others, strict=True)))
            with port.live.uncached():
                return port.fn(*args[:-1])
        finally:
            state.restore()

    values = [_turned(np.asarray(x), turn) for x, turn in zip(originals, turns, strict=True)]
    return port.live.function(port.guard, call, [*port.args, values])


def _holds_floats(array: Any) -> bool:
    return isinstance(array.dtype, np.dtype) and is_inexact(array.dtype)


def _fits(leaf: Parameter, name: str, array: Array) -> list[bool]:
    """Whether it may be that weight as it is, or transposed."""
    ways = [False, True] if array.ndim == 2 else [False]
    ways = [turn for turn in ways if _turned(array, turn).shape == leaf.value.shape]
    equal = [
        turn
        for turn in ways
        if np.allclose(widen(_turned(array, turn)), widen(leaf.value), 1e-6, 0)
    ]
    return equal or ways[:1] * (_likeness(leaf.name, name) >= min(2, len(_words(leaf.name))))


def _gaps(
    mine: Function,
    plain: Function,
    arrays: Mapping[str, Any],
    options: Sequence[tuple[int, str, bool]],
) -> dict[tuple[int, str, bool], float]:
    """How far apart the gradients of each option are. Fresh biases are all alike, but for that."""
    names = list(dict.fromkeys(name for _, name, _ in options))
    port = _opened(plain, [arrays[name] for name in names], [False] * len(names))
    seeds = [[draw_like(y, np.random.default_rng(0)) for y in mine.forms]]
    ours, theirs = (evaluate(f.run, f.values, seeds) for f in (mine, port))
    if ours is None or theirs is None:
        return dict.fromkeys(options, 0.0)
    first = sum(leaf.position is not None for leaf in port.leaves) - len(names)
    by_name = dict(zip(names, theirs[first:], strict=False))
    return {
        (i, name, turn): length(widen(ours[i]) - widen(_turned(by_name[name], turn)))
        for i, name, turn in options
    }


def _best(
    options: Sequence[tuple[int, str, bool]],
    gaps: Mapping[tuple[int, str, bool], float],
    weights: Mapping[int, Parameter],
) -> dict[int, tuple[str, bool]]:
    pairs: dict[int, tuple[str, bool]] = {}
    ranked = sorted(options, key=lambda x: (_likeness(weights[x[0]].name, x[1]) < 2, gaps[x]))
    for i, name, is_turned in ranked:
        if i not in pairs and all(name != taken for taken, _ in pairs.values()):
            pairs[i] = name, is_turned
    return pairs


def _turned(array: Any, is_turned: bool) -> Any:
    return array.T if is_turned else array


def _words(name: str) -> list[str]:
    return re.findall(r"\w+", name.lower())


def _likeness(these: str, those: str) -> int:
    """How many words the two names end with: 2 for `net/out/bias` and `p['out']['bias']`."""
    pairs = zip(reversed(_words(these)), reversed(_words(those)), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
