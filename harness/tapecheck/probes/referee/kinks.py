"""Which gradients are acceptable where a function has a kink."""

import math

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.probes.referee.neighbours import Neighbours, spread
from tapecheck.probes.referee.result import OutsideSlopes
from tapecheck.probes.referee.slopes import Slopes

# A slope that moves by this share of its row's largest, over next to no distance, has jumped.
_JUMP = 2.0**-30
# Of the slopes along the axes, which may cancel along an oblique direction.
_ROUNDINGS_OF_SLOPES = 4


def kinked_slopes(around: Neighbours, order: int, slopes: Slopes) -> Array:
    """A mask of the table: the entries that have no one value. The kink excuses only these."""
    nearby = [near.table for near in around.on_every_side(order)]
    largest = np.abs(slopes.table).max(1, initial=0, keepdims=True)
    jumps = slopes.bent | (spread(nearby, slopes.table) > _JUMP * largest)
    # Any of several tied inputs may be the median, though no step from the point has made it so.
    sizes = np.abs(around.function.point[around.function.free])
    jumps = jumps @ (sizes[:, None] == sizes)
    is_unexplained = slopes.kinked_rows & ~jumps.any(1)
    return np.asarray(jumps | is_unexplained[:, None])


def outside_slopes(around: Neighbours, cotangent: Array, gradient: Array) -> OutsideSlopes | None:
    """Move each set of equal inputs together: the gradient must lie between the two sides.

    A range for each coordinate would be the wrong test. It would reject every gradient of
    `sort([1, 1, 1])` and accept (1, 1) for `maximum(1, 1)`.
    """
    function, differences = around.function, around.differences
    point = function.point[function.free]
    directions = (np.unique(point)[:, None] == point).astype(np.float64)
    sides = [cotangent[:, None] * differences.side(1, directions, sign).limits for sign in (1, -1)]
    values = np.abs(cotangent * differences.stencil.value).sum()
    length = np.max(np.abs(point), initial=1)
    slack = math.sqrt(around.eps) * (np.nansum(np.abs(sides)) + values / length)
    # A slope of 0 along all the equal inputs may be what is left of each one's own.
    alone = [differences.side(1, np.eye(len(point)), sign).limits for sign in (1, -1)]
    slack += _ROUNDINGS_OF_SLOPES * around.eps * np.nansum(np.abs(cotangent[:, None] * alone))

    def outside(slopes: list[Array]) -> OutsideSlopes | None:
        """Each output may take any of its slopes. A NaN, for no limit, rules nothing out."""
        lows, highs = np.min(slopes, 0).sum(0) - slack, np.max(slopes, 0).sum(0) + slack
        for direction, low, high in zip(directions, lows, highs, strict=True):
            found = direction @ gradient
            if found < low or found > high:
                return OutsideSlopes(function.sources.unpack(direction), float(low), float(high))
        return None

    if outside(sides) is None:
        return None
    # Rounding may have carried the kernel across a second kink, close by.
    beyond = [cotangent[:, None] * near.table @ directions.T for near in around.across_kinks(1)]
    return outside(sides + beyond)
