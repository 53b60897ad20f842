"""Reductions over the rows that share a segment id."""

from functools import partial
from typing import Any

import numpy as np
from flint import arb

from tapecheck.core.arrays import Array
from tapecheck.ops.arguments import Args, int32, int64
from tapecheck.ops.balls import Balls
from tapecheck.ops.drawing import axes
from tapecheck.ops.row import ANY, Argument, Definition, Op, X, call


def _by_segment(
    of_rows: Definition, of_none: Any, x: Balls, segment_ids: Array, num_segments: Argument = None
) -> Balls:
    """A negative id belongs to no segment."""
    count = segment_ids.max(initial=-1) + 1 if num_segments is None else num_segments
    result = np.empty((int(count), *x.shape[segment_ids.ndim :]), x.dtype)
    for k in range(len(result)):
        rows = x[segment_ids == k]
        result[k] = of_rows(rows) if len(rows) else of_none
    return result


_sum = partial(_by_segment, lambda rows: rows.sum(0), 0)
_mean = partial(_by_segment, lambda rows: rows.sum(0) / len(rows), 0)
_sqrt_n = partial(_by_segment, lambda rows: rows.sum(0) / arb(len(rows)).sqrt(), 0)
_product = partial(_by_segment, lambda rows: rows.prod(0), 1)
# An empty segment gets a constant, which the frameworks choose differently.
_max = partial(_by_segment, lambda rows: rows.max(0), arb.neg_inf())
_min = partial(_by_segment, lambda rows: rows.min(0), arb.pos_inf())

_SORTED = (
    call((3,), segment_ids=int32([0, 0, 1]))
    + call((3,), segment_ids=int32([1, 1, 3]))
    + call((3, 2), segment_ids=int64([0, 1, 1]))
    + call((4,), segment_ids=int32([0, 0, 0, 0]))
    + call((2, 0), segment_ids=int32([0, 1]))
    + call((0, 2), segment_ids=int32([]))
)
_UNSORTED = (
    call((3,), segment_ids=int32([0, 1, 0]), num_segments=2)
    + call((3,), segment_ids=int32([2, 0, 2]), num_segments=4)
    + call((3,), segment_ids=int32([0, -1, 0]), num_segments=1)
    + call((3, 2), segment_ids=int64([1, 0, 1]), num_segments=2)
    + call((4,), segment_ids=int32([0, 0, 0, 0]), num_segments=int64(1))
    + call((2, 2, 2), segment_ids=int32([[1, 0], [-1, 1]]), num_segments=2)
    + call((2,), segment_ids=int32(1), num_segments=2)
    + call((0, 2), segment_ids=int32([]), num_segments=2)
)
_LARGE_SORTED = call((64, 300), segment_ids=int32(np.arange(64) // 8))
_LARGE_UNSORTED = call((64, 300), segment_ids=int32(np.arange(64) * 3 % 8), num_segments=8)


def _sorted(reduction: str, exact: Definition, **rest: Any) -> Op:
    count = "int(segment_ids.max(initial=-1)) + 1"
    jax = f"jax.ops.segment_{reduction}(x, segment_ids, {count}, indices_are_sorted=True)"
    usual: dict[str, Any] = {"jax": jax, "large": _LARGE_SORTED, "rule": axes.sorted_segments}
    return Op(f"math.segment_{reduction}", [X], exact, _SORTED, **usual | rest)


def _unsorted(reduction: str, exact: Definition, **rest: Any) -> Op:
    def jax(args: Args) -> str | None:
        spelling = f"jax.ops.segment_{reduction}(x, segment_ids, int(num_segments))"
        return spelling if args["segment_ids"].ndim == 1 else None

    usual: dict[str, Any] = {"jax": jax, "large": _LARGE_UNSORTED, "rule": axes.unsorted_segments}
    return Op(f"math.unsorted_segment_{reduction}", [X], exact, _UNSORTED, **usual | rest)


ROWS = [
    _sorted("sum", _sum, dtypes=ANY, accumulates=True),
    _sorted("mean", _mean, jax=None, dtypes=ANY, accumulates=True),
    _sorted("max", _max, selects=True),
    _sorted("min", _min, selects=True),
    _unsorted("sum", _sum, dtypes=ANY, accumulates=True),
    _unsorted("mean", _mean, jax=None, accumulates=True),
    _unsorted("max", _max, selects=True),
    _unsorted("min", _min, selects=True),
    _unsorted("prod", _product, dtypes=ANY, large=()),
    _unsorted("sqrt_n", _sqrt_n, jax=None, large=()),
]
