"""Which of a port's arrays stands for which weight of the TensorFlow function."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.user.functions.base import Function, Parameter, widen
from tapecheck.user.functions.closure import captured_arrays, opened
from tapecheck.user.functions.in_jax import JaxFunction
from tapecheck.user.nests import named_leaves
from tapecheck.user.numeric.point import draw_like, evaluate
from tapecheck.user.numeric.slopes import length


def port_with_weights(
    mine: Function, jax_fn: Callable[..., Any], args: Sequence[Any]
) -> tuple[JaxFunction, dict[int, int]]:
    """The port as a function of its weights too, and its leaf for each of TensorFlow's weights.

    A weight and an array pair if their values are equal, perhaps transposed, or else their names.
    """
    plain = JaxFunction(jax_fn, args)
    weights = {i: leaf for i, leaf in enumerate(mine.leaves) if leaf.position is None}
    given = {id(leaf) for _, leaf in named_leaves(tuple(args))}
    arrays = {name: x for name, x in captured_arrays(jax_fn).items() if id(x) not in given}
    options = [
        (i, name, is_turned)
        for i, leaf in weights.items()
        for name, array in arrays.items()
        for is_turned in _fits(leaf, name, np.asarray(array))
    ]
    if not options:
        return plain, {}
    try:
        pairs = _best(options, _gaps(mine, jax_fn, args, arrays, options), weights)
        inner = opened(jax_fn, [arrays[name] for name, _ in pairs.values()])
        turns = [is_turned for _, is_turned in pairs.values()]
        values = [
            _turned(np.asarray(arrays[name]), is_turned) for name, is_turned in pairs.values()
        ]
        port = JaxFunction(
            lambda *xs: inner(*xs[:-1], [*map(_turned, xs[-1], turns)]), [*args, values]
        )
    except Exception:
        return plain, {}  # It hands them to NumPy, say. They are then listed as not compared.
    first = sum(leaf.position is not None for leaf in plain.leaves)
    return port, {i: first + k for k, i in enumerate(pairs)}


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
    jax_fn: Callable[..., Any],
    args: Sequence[Any],
    arrays: Mapping[str, Any],
    options: Sequence[tuple[int, str, bool]],
) -> dict[tuple[int, str, bool], float]:
    """How far apart the gradients of each option are. Fresh biases are all alike, but for that."""
    names = list(dict.fromkeys(name for _, name, _ in options))
    originals = [arrays[name] for name in names]
    port = JaxFunction(opened(jax_fn, originals), [*args, [np.asarray(x) for x in originals]])
    seeds = [[draw_like(y, np.random.default_rng(0)) for y in mine.forms]]
    ours, theirs = (evaluate(f.run, [x.value for x in f.leaves], seeds) for f in (mine, port))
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
