"""Which gradients are acceptable where a function has a kink."""

import math

import numpy as np

from tapecheck.arrays import Array
from tapecheck.judge.referee.function import Function
from tapecheck.judge.referee.ruling import OutsideSlopes
from tapecheck.judge.referee.slopes import Differences


def outside_slopes(
    function: Function, differences: Differences, cotangent: Array, gradient: Array, eps: float
) -> OutsideSlopes | None:
    """Move each set of equal inputs together: the gradient must lie between the two sides.

    A range for each coordinate would be the wrong test. It would reject every gradient of
    `sort([1, 1, 1])` and accept (1, 1) for `maximum(1, 1)`.
    """
    point = function.point[function.free]
    directions = (np.unique(point)[:, None] == point).astype(np.float64)
    sides = [cotangent[:, None] * differences.side(1, directions, sign).limits for sign in (1, -1)]
    # Each output may take either side. A side without a limit gives NaN, which rules nothing out.
    lows, highs = np.minimum(*sides).sum(0), np.maximum(*sides).sum(0)
    values = np.abs(cotangent * differences.stencil.value).sum()
    slack = math.sqrt(eps) * (np.nansum(np.abs(sides)) + values / np.max(np.abs(point), initial=1))
    for direction, low, high in zip(directions, lows - slack, highs + slack, strict=True):
        found = direction @ gradient
        if found < low or found > high:
            return OutsideSlopes(function.sources.unpack(direction), float(low), float(high))
    return None
