"""Balls: a value in float64, and a radius within which a sound implementation's value lies.

Both arrays have the tensor's shape and then one more axis, of *lanes*: one lane for each set of
inputs, or a single one that they all share. Coming last, it leaves NumPy's broadcasting and the
numbering of axes as they are. A radius of inf or NaN means that nothing is known. Integers and
booleans are balls too, with a radius above 0 where rounding could have changed them. A complex
ball is a disc around a value in complex128.
"""

import math
from typing import NamedTuple

import ml_dtypes
import numpy as np

from reftape import dtypes
from reftape.dtypes import DType
from tapecheck.core.arrays import Array, widened

# The subject and the reference each lie within one radius of the exact result.
RADII_ALLOWED = 2


class Ball(NamedTuple):
    value: Array
    radius: Array


class Format(NamedTuple):
    """How a dtype rounds."""

    eps: float
    tiny: float
    """What an op can lose to underflow: the smallest normal number, where less is flushed."""
    max: float


def _format(dtype: DType) -> Format:
    if dtype.is_bool:
        return Format(0.0, 0.0, math.inf)
    if dtype.is_integer:
        return Format(0.0, 0.0, min(float(dtype.max), 2.0**53))
    if dtype.is_complex:
        # Each part of a product is a sum of two, and so is rounded twice.
        part = _format(dtype.real_dtype)
        return Format(2 * part.eps, 2 * part.tiny, part.max)
    info = ml_dtypes.finfo(dtype.as_numpy_dtype)
    # float16 arithmetic is done in float32, so its subnormals are kept.
    tiny = info.smallest_subnormal if dtype is dtypes.float16 else info.smallest_normal
    return Format(float(info.eps), float(tiny), float(info.max) * (1 - 8 * float(info.eps)))


FORMATS = {
    dtype: _format(dtype) for dtype in dtypes.BY_NUMPY_DTYPE.values() if dtype.kind in "bifc"
}


def exact(value: Array, number: Format) -> Ball:
    """Known values. Yet a subnormal one may be read as 0, and nothing follows from inf or NaN."""
    size = np.abs(value)
    return Ball(value, size * (size < number.tiny))


def lanes_of(arrays: list[Array]) -> Array:
    """Arrays of one shape, as the lanes of one."""
    stacked = widened(np.array(arrays))
    return stacked.transpose((*range(1, stacked.ndim), 0))


def rounded(value: Array, radius: Array, number: Format, ulps: float) -> Ball:
    """The result of an op that is good to `ulps`, given the radius that its operands cause."""
    reach = np.abs(value) + radius
    radius = radius + (ulps * number.eps * reach + number.tiny)
    radius[reach > number.max] = np.inf
    return Ball(value, radius)


def summed(value: Array, radius: Array, sizes: Array, number: Format, terms: float) -> Ball:
    """A sum in any order, given the sums of its terms' values, radii and magnitudes."""
    reach = sizes + radius
    radius = radius + (terms / 2 * number.eps * reach + terms * number.tiny)
    radius[reach > number.max] = np.inf
    return Ball(value, radius)
