"""Image resizing: each new pixel is a weighted mean of the old ones around its centre.

The weights are float64, which is far more exact than the float32 in which subjects resize.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.ops.balls import Balls

Kernel = Callable[[Array], Array]


def _cubic(b: float, c: float) -> Kernel:
    """Mitchell and Netravali's family of smooth piecewise cubics."""
    inner = [12 - 9 * b - 6 * c, -18 + 12 * b + 6 * c, 0, 6 - 2 * b]
    outer = [-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c]
    return lambda d: np.select([d < 1, d < 2], [np.polyval(inner, d), np.polyval(outer, d)])


def _lanczos(radius: int) -> Kernel:
    return lambda d: np.where(d < radius, np.sinc(d) * np.sinc(d / radius), 0)


# Functions of the distance in pixels, each up to a factor.
_KERNELS: dict[str, Kernel] = {
    "bilinear": lambda d: np.maximum(1 - d, 0),
    "bicubic": _cubic(0, 1 / 2),
    "mitchellcubic": _cubic(1 / 3, 1 / 3),
    "lanczos3": _lanczos(3),
    "lanczos5": _lanczos(5),
    "gaussian": lambda d: np.where(d < 1.5, np.exp(-2 * d * d), 0),
}


@cache
def _weights(old: int, new: int, method: str, antialias: bool) -> Balls:
    """At [i, j], how much of old pixel j goes to new pixel i."""
    scale = old / new
    centres = (np.arange(new)[:, None] + 0.5) * scale
    left = np.arange(old)
    if method == "nearest":
        weights = np.floor(centres) == left
    elif method == "area":
        overlap = np.minimum(centres + scale / 2, left + 1) - np.maximum(centres - scale / 2, left)
        weights = np.maximum(overlap, 0)
    else:
        width = max(scale, 1) if antialias else 1
        weights = _KERNELS[method](np.abs(left + 0.5 - centres) / width)
    return (weights / weights.sum(1, keepdims=True)).astype(object)


def resize(images: Balls, size: tuple[int, int], method: str, antialias: bool) -> Balls:
    """`images` ends in height, width and channels."""
    rows = _weights(images.shape[-3], size[0], method, antialias)
    columns = _weights(images.shape[-2], size[1], method, antialias)
    return np.moveaxis(rows @ np.moveaxis(images, -1, -3) @ columns.T, -3, -1)
