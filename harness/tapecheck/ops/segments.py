"""Reductions over the rows that share a segment id."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb

from tapecheck.core.arrays import Array
from tapecheck.ops.arguments import int32, int64
from tapecheck.ops.balls import Balls
from tapecheck.ops.row import ANY, Argument, Call, Definition, Op, Spelling, X, call


def _by_segment(of_rows: Callable[[Balls], Balls], of_none: Any) -> Definition:
    """A negative id belongs to no segment."""

    def reduce(x: Balls, segment_ids: Array, num_segments: Argument = None) -> Balls:
        count = segment_ids.max(initial=-1) + 1 if num_segments is None else num_segments
        result = np.empty((int(count), *x.shape[segment_ids.ndim :]), x.dtype)
        for k in range(len(result)):
            rows = x[segment_ids == k]
            result[k] = of_rows(rows) if len(rows) else of_none
        return result

    return reduce


_sum = _by_segment(lambda rows: rows.sum(0), 0)
_mean = _by_segment(lambda rows: rows.sum(0) / len(rows), 0)
_sqrt_n = _by_segment(lambda rows: rows.sum(0) / arb(len(rows)).sqrt(), 0)
_product = _by_segment(lambda rows: rows.prod(0), 1)
# An empty segment gets a constant, which the frameworks choose differently.
_max = _by_segment(lambda rows: rows.max(0), arb.neg_inf())
_min = _by_segment(lambda rows: rows.min(0), arb.pos_inf())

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


def _row(name: str, exact: Definition, calls: list[Call], **rest: Any) -> Op:
    return Op(f"math.{name}", [X], exact, calls, **rest)


def _jax_sorted(reduction: str) -> str:
    count = "int(segment_ids.max(initial=-1)) + 1"
    return f"jax.ops.segment_{reduction}(x, segment_ids, {count}, indices_are_sorted=True)"


def _jax_unsorted(reduction: str) -> Spelling:
    spelling = f"jax.ops.segment_{reduction}(x, segment_ids, int(num_segments))"
    return lambda args: spelling if args["segment_ids"].ndim == 1 else None


ROWS = [
    _row("segment_sum", _sum, _SORTED, jax=_jax_sorted("sum"), dtypes=ANY, large=_LARGE_SORTED),
    _row("segment_mean", _mean, _SORTED, dtypes=ANY, large=_LARGE_SORTED),
    _row("segment_max", _max, _SORTED, jax=_jax_sorted("max"), large=_LARGE_SORTED, selects=True),
    _row("segment_min", _min, _SORTED, jax=_jax_sorted("min"), large=_LARGE_SORTED, selects=True),
    _row(
        "unsorted_segment_sum",
        _sum,
        _UNSORTED,
        jax=_jax_unsorted("sum"),
        dtypes=ANY,
        large=_LARGE_UNSORTED,
    ),
    _row("unsorted_segment_mean", _mean, _UNSORTED, large=_LARGE_UNSORTED),
    _row(
        "unsorted_segment_max",
        _max,
        _UNSORTED,
        jax=_jax_unsorted("max"),
        large=_LARGE_UNSORTED,
        selects=True,
    ),
    _row(
        "unsorted_segment_min",
        _min,
        _UNSORTED,
        jax=_jax_unsorted("min"),
        large=_LARGE_UNSORTED,
        selects=True,
    ),
    _row("unsorted_segment_prod", _product, _UNSORTED, jax=_jax_unsorted("prod"), dtypes=ANY),
    _row("unsorted_segment_sqrt_n", _sqrt_n, _UNSORTED),
]
