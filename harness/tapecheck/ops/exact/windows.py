"""Sliding windows, with channels last: convolution, pooling and patches.

The same code serves balls and, for the large variants, float64.
"""

from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from tapecheck.core.arrays import Array

Sizes = tuple[int, ...]

PADDINGS = ["VALID", "SAME"]
# Sizes, strides or rates along the batch, height, width and channels.
ONES, WIDE, TALL, SQUARE = [1, 1, 1, 1], [1, 1, 2, 1], [1, 2, 1, 1], [1, 2, 2, 1]


class Sliding(NamedTuple):
    """How a window moves along each spatial axis."""

    strides: Sizes
    rates: Sizes
    padding: str | tuple[tuple[int, int], ...]


def _margins(extent: Sizes, window: Sizes, sliding: Sliding) -> tuple[tuple[int, int], ...]:
    """The padding before and after each spatial axis.

    "SAME" pads just enough for ceil(extent / stride) windows, and an odd cell goes after.
    """
    strides, rates, padding = sliding
    if not isinstance(padding, str):
        return padding
    totals = [
        max((-(-length // stride) - 1) * stride + (size - 1) * rate + 1 - length, 0)
        for length, size, stride, rate in zip(extent, window, strides, rates, strict=True)
    ]
    return tuple((n // 2, n - n // 2) if padding == "SAME" else (0, 0) for n in totals)


@cache
def _cells(extent: Sizes, window: Sizes, sliding: Sliding) -> Array:
    """At [*position, tap], the flat index of the cell under that tap, or -1 over the padding."""
    cells = np.arange(prod(extent)).reshape(extent)
    cells = np.pad(cells, _margins(extent, window, sliding), constant_values=-1)
    reach = tuple((size - 1) * rate + 1 for size, rate in zip(window, sliding.rates, strict=True))
    every = np.lib.stride_tricks.sliding_window_view(cells, reach)
    taken = every[tuple(slice(None, None, step) for step in (*sliding.strides, *sliding.rates))]
    return taken.reshape(*taken.shape[: len(extent)], prod(window))


def patches(x: Array, window: Sizes, sliding: Sliding) -> tuple[Array, Array]:
    """The windows as [batch, *position, tap, channel], 0 over the padding; and where it is not."""
    batch, extent, channels = x.shape[0], x.shape[1:-1], x.shape[-1]
    cells = _cells(extent, window, sliding)
    flat = x.reshape(batch, prod(extent), channels)
    padded = np.concatenate([flat, np.zeros((batch, 1, channels), x.dtype)], axis=1)
    return padded[:, cells], cells[..., None] >= 0


def _merged(x: Array) -> Array:
    return x.reshape(*x.shape[:-2], prod(x.shape[-2:]))


def flat_patches(x: Array, window: Sizes, sliding: Sliding) -> Array:
    return _merged(patches(x, window, sliding)[0])


def convolve(x: Array, filters: Array, sliding: Sliding) -> Array:
    """Cross-correlation with [*window, in, out] filters, in groups if `x` has more channels."""
    groups = x.shape[-1] // filters.shape[-2]
    pairs = zip(np.split(x, groups, axis=-1), np.split(filters, groups, axis=-1), strict=True)
    parts = [
        flat_patches(channels, filters.shape[:-2], sliding) @ weights.reshape(-1, weights.shape[-1])
        for channels, weights in pairs
    ]
    return np.concatenate(parts, axis=-1)


def convolve_depthwise(x: Array, filters: Array, sliding: Sliding) -> Array:
    return convolve(x, _merged(filters)[..., None, :], sliding)


def convolve_transposed(x: Array, filters: Array, extent: Sizes, sliding: Sliding) -> Array:
    """The transpose of `convolve`, as a linear map of an input with this spatial extent."""
    cells = _cells(extent, filters.shape[:-2], sliding)
    taps = filters.reshape(-1, *filters.shape[-2:])
    # The extra cell at the end collects what falls on the padding.
    total = np.zeros((len(x), prod(extent) + 1, taps.shape[1]), x.dtype)
    for k, tap in enumerate(taps):
        total[:, cells[..., k]] += x @ tap.T
    return total[:, :-1].reshape(len(x), *extent, taps.shape[1])


def average_pool(x: Array, window: Sizes, sliding: Sliding) -> Array:
    """The padding is not counted."""
    values, inside = patches(x, window, sliding)
    return np.asarray(values.sum(axis=-2) / inside.sum(axis=-2).astype(x.dtype))


def _largest_inside(values: Array, inside: Array) -> Array:
    """A tap over the padding stands in for its window's first real one, so it changes nothing."""
    first = inside.argmax(axis=-2, keepdims=True)
    stand_ins = np.take_along_axis(values, first[None], axis=-2)
    return np.asarray(np.where(inside, values, stand_ins).max(axis=-2))


def max_pool(x: Array, window: Sizes, sliding: Sliding) -> Array:
    return _largest_inside(*patches(x, window, sliding))


def dilate(x: Array, filters: Array, sliding: Sliding) -> Array:
    """Grey-scale dilation: a depthwise convolution with + for its product and max for its sum."""
    values, inside = patches(x, filters.shape[:-1], sliding)
    return _largest_inside(values + filters.reshape(-1, filters.shape[-1]), inside)
