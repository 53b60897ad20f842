"""Inputs around those given. They keep what a function may rely on without checking it."""

from collections.abc import Collection, Sequence

import numpy as np
from hypothesis import strategies as st

from tapecheck.core.arrays import Array
from tapecheck.numeric.floats import Values, eps_of, is_symmetric, symmetrised, widen

_MOST_KNOBS = 32
_NOTCHES = 16


def knobs_for(values: Values) -> st.SearchStrategy[tuple[int, ...]]:
    """A knob moves one entry, or many of a large input. At 0 it leaves them as they were given."""
    count = min(sum(_coordinates(value) for value in values), _MOST_KNOBS)
    return st.tuples(*[st.integers(-_NOTCHES, _NOTCHES)] * count)


def turned(
    values: Values, knobs: Sequence[int], spread: float, fixed: Collection[int]
) -> list[Array]:
    counts = [_coordinates(value) for value in values]
    amounts = np.resize(np.array(knobs) / _NOTCHES * spread, sum(counts))
    # Equal entries that share a knob would otherwise stay tied.
    amounts[len(knobs) :] *= np.random.default_rng(0).uniform(0.5, 1, amounts[len(knobs) :].size)
    shares = np.split(amounts, np.cumsum(counts)[:-1])
    return [
        value if i in fixed or not share.any() or _is_mask(value) else _moved(value, share)
        for i, (value, share) in enumerate(zip(values, shares, strict=True))
    ]


def _moved(value: Array, amounts: Array) -> Array:
    parts = widen(value).ravel().view(np.float64)
    others = np.abs(parts[np.isfinite(parts) & (parts != 0)])
    typical = np.median(others) if others.size else 1.0
    # Below a spread of 1 no entry changes sign, and zeros go up: domains tend to end at zero.
    are_probabilities = ((parts > 0) & (parts < 1)).all()
    room = np.where(are_probabilities & (amounts > 0), np.minimum(parts, 1 - parts), parts)
    moved_parts = np.where(np.isfinite(parts), parts + amounts * room, parts)
    parts = np.where(parts == 0, np.abs(amounts) * typical, moved_parts)
    moved = parts.view(widen(value).dtype).reshape(value.shape)
    if is_symmetric(value, 4 * eps_of(value.dtype)):
        moved = symmetrised(moved)
    if _is_distribution(value):
        moved = np.abs(moved) / np.abs(moved).sum(axis=-1, keepdims=True)
    return np.asarray(moved, value.dtype)


def _is_mask(value: Array) -> bool:
    """Zeros and ones, as in one-hot labels."""
    return set(np.unique(widen(value))[:3].tolist()) == {0, 1}


def _is_distribution(value: Array) -> bool:
    if value.dtype.kind == "c" or value.ndim == 0 or value.shape[-1] < 2:
        return False
    rows = widen(value)
    return bool((rows >= 0).all()) and np.allclose(rows.sum(axis=-1), 1, 0, 8 * eps_of(value.dtype))


def _coordinates(value: Array) -> int:
    return value.size * (2 if value.dtype.kind == "c" else 1)
