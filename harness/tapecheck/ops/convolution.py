"""Convolution and pooling."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tapecheck.ops.arguments import Args, plain
from tapecheck.ops.balls import Balls
from tapecheck.ops.drawing import sliding
from tapecheck.ops.exact import windows
from tapecheck.ops.exact.windows import ONES, PADDINGS, SQUARE, TALL, WIDE
from tapecheck.ops.row import REAL, Argument, Call, Definition, Op, Operand, Shape, X, call, grid

_SPATIAL_AXES = {1: "W", 2: "HW", 3: "DHW"}


class ImageLayout(NamedTuple):
    """A call's arguments, for the spatial axes alone."""

    rank: int
    args: Args

    @property
    def data_format(self) -> str:
        return str(self.args.get("data_format", f"N{_SPATIAL_AXES[self.rank]}C"))

    @property
    def channel_axis(self) -> int:
        return self.data_format.index("C")

    def spatial(self, per_axis: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(
            v for v, axis in zip(per_axis, self.data_format, strict=True) if axis not in "NC"
        )

    def sizes(self, name: str) -> windows.Sizes:
        """TensorFlow takes one number, one for each spatial axis, or one for each axis."""
        given = plain(self.args.get(name, 1))
        if isinstance(given, int):
            return (given,) * self.rank
        return tuple(given) if len(given) == self.rank else self.spatial(given)

    @property
    def sliding(self) -> windows.Sliding:
        padding = plain(self.args["padding"])
        return windows.Sliding(
            self.sizes("stride" if "stride" in self.args else "strides"),
            self.sizes("dilations"),
            padding if isinstance(padding, str) else self.spatial(padding),
        )


def _channels_last(function: Definition, x: Balls, *filters: Balls, **args: Argument) -> Balls:
    """`function` takes the operands, the size of any window or output, and how it slides."""
    layout = ImageLayout(x.ndim - 2, args)
    sizes = [layout.sizes(name) for name in ("ksize", "output_shape") if name in args]
    result = function(np.moveaxis(x, layout.channel_axis, -1), *filters, *sizes, layout.sliding)
    return np.moveaxis(result, -1, layout.channel_axis)


def _jax_convolution(rank: int, args: Args, filters: str = "filters") -> str:
    layout = ImageLayout(rank, args)
    strides, rates, padding = layout.sliding
    axes = (layout.data_format, f"{_SPATIAL_AXES[rank]}IO", layout.data_format)
    return (
        f"jax.lax.conv_general_dilated(x, {filters}, {strides}, {padding!r}, "
        f"rhs_dilation={rates}, dimension_numbers={axes}, "
        f"feature_group_count=x.shape[{layout.channel_axis}] // {filters}.shape[-2])"
    )


def _jax_transposed(args: Args) -> str | None:
    """JAX takes no output shape: it gives the largest for SAME and the smallest for VALID."""
    layout = ImageLayout(2, args)
    strides, rates, padding = layout.sliding
    uneven = any(np.remainder(layout.sizes("output_shape"), strides))
    if not isinstance(padding, str) or (padding == "SAME" and uneven):
        return None
    return (
        f"jax.lax.conv_transpose(x, filters, {strides}, padding, {rates}, "
        f"{(layout.data_format, 'HWIO', layout.data_format)}, transpose_kernel=True)"
    )


def _jax_max_pool(rank: int, args: Args) -> str:
    layout = ImageLayout(rank, args)
    window, strides = (1, *layout.sizes("ksize"), 1), (1, *layout.sliding.strides, 1)
    padding = plain(args["padding"])
    return f"jax.lax.reduce_window(x, -np.inf, jax.lax.max, {window}, {strides}, {padding!r})"


_ONES_3D = [1] * 5
_EXPLICIT = [[0, 0], [1, 0], [0, 1], [0, 0]]
_POOLS = {
    1: call((1, 3, 1), ksize=2, strides=1, padding="VALID")
    + grid((1, 5, 1), ksize=[2, 3], strides=2, padding=PADDINGS)
    + call((2, 4, 2), ksize=1, strides=3, padding="SAME")
    + call((1, 2, 1), ksize=4, strides=1, padding="SAME")
    + call((0, 3, 1), ksize=2, strides=1, padding="VALID"),
    2: call((1, 2, 2, 1), ksize=2, strides=1, padding="VALID")
    + grid((1, 3, 3, 1), ksize=2, strides=[1, 2], padding="SAME")
    + grid((1, 3, 4, 1), ksize=[[2, 3]], strides=[[1, 2]], padding=PADDINGS)
    + call((2, 1, 3, 2), ksize=[1, 1, 2, 1], strides=[1, 1, 3, 1], padding="VALID")
    + call((1, 2, 2, 1), ksize=3, strides=1, padding="SAME")
    + call((0, 2, 2, 1), ksize=2, strides=1, padding="VALID"),
    3: call((1, 2, 1, 2, 1), ksize=[2, 1, 2], strides=1, padding="VALID")
    + grid((1, 2, 2, 3, 1), ksize=2, strides=[1, 2], padding="SAME")
    + grid((1, 3, 2, 2, 1), ksize=[[2, 1, 2]], strides=[[1, 2, 1]], padding=PADDINGS)
    + call((2, 3, 1, 1, 2), ksize=[3, 1, 1], strides=[2, 1, 1], padding="SAME")
    + call((0, 2, 2, 2, 1), ksize=2, strides=1, padding="VALID"),
}
# TensorFlow has no three-dimensional pooling in float64.
_POOL_DTYPES = {1: REAL, 2: REAL, 3: ("float32", "float16", "bfloat16")}
# Windows of two cells a side keep every average exact.
_LARGE_POOLS = {
    1: grid((4, 257, 17), ksize=2, strides=[1, 2], padding="SAME"),
    2: grid((2, 21, 24, 17), ksize=2, strides=[1, 2], padding="SAME"),
    3: grid((2, 9, 10, 11, 9), ksize=2, strides=[1, 2], padding="SAME"),
}


def _pool(kind: str, rank: int, function: Definition, *more: Call, **rest: Any) -> Op:
    rest |= {"dtypes": _POOL_DTYPES[rank], "large": _LARGE_POOLS[rank], "rule": sliding.pool(rank)}
    exact = partial(_channels_last, function)
    return Op(f"nn.{kind}_pool{rank}d", [X], exact, [*_POOLS[rank], *more], **rest)


def _max_pool(rank: int, *more: Call) -> Op:
    jax = partial(_jax_max_pool, rank)
    return _pool("max", rank, windows.max_pool, *more, jax=jax, selects=True)


def _spread(
    x: Shape, filters: Shape, output: Shape, strides: Argument, padding: Argument, **more: int
) -> list[Call]:
    """A call of a transposed convolution, which is told the shape of its output."""
    return call(x, filters, output_shape=list(output), strides=strides, padding=padding, **more)


def _filter(name: str, function: Definition, calls: list[Call], **rest: Any) -> Op:
    return Op(name, [X, Operand("filters")], partial(_channels_last, function), calls, **rest)


ROWS = [
    _filter(
        "nn.conv1d",
        windows.convolve,
        grid((1, 4, 1), (2, 1, 1), stride=[1, 3], padding=PADDINGS)
        + call((2, 3, 2), (2, 2, 2), stride=2, padding="SAME")
        + grid((1, 5, 1), (2, 1, 2), stride=1, padding=PADDINGS, dilations=3)
        + call((1, 2, 1), (4, 1, 1), stride=1, padding="SAME")
        + call((1, 2, 3), (2, 2, 1), stride=1, padding="SAME", data_format="NCW")
        + call((1, 3, 2), (2, 1, 2), stride=1, padding="VALID")
        + call((0, 3, 1), (2, 1, 1), stride=1, padding="VALID"),
        jax=partial(_jax_convolution, 1),
        large=grid((3, 130, 17), (3, 17, 9), stride=[1, 2], padding="SAME"),
        rule=sliding.convolution(1).renamed(strides="stride"),
    ),
    _filter(
        "nn.conv2d",
        windows.convolve,
        grid((1, 2, 3, 1), (2, 2, 1, 1), strides=[1, [1, 2]], padding=PADDINGS)
        + call((2, 2, 2, 2), (1, 2, 2, 2), strides=2, padding="SAME")
        + call((1, 3, 3, 1), (2, 2, 1, 1), strides=1, padding="SAME", dilations=[2, 1])
        + call((1, 2, 3, 1), (2, 2, 1, 2), strides=[2, 1], padding=_EXPLICIT)
        + call((1, 2, 2, 2), (1, 1, 2, 2), strides=1, padding="VALID")
        + call((1, 2, 2, 2), (2, 1, 2, 1), strides=1, padding="SAME", data_format="NCHW")
        + call((1, 2, 2, 2), (2, 1, 1, 2), strides=1, padding="VALID")
        + call((0, 2, 2, 1), (2, 2, 1, 1), strides=1, padding="VALID"),
        jax=partial(_jax_convolution, 2),
        large=grid((2, 15, 16, 9), (3, 3, 9, 17), strides=[1, 2], padding="SAME")
        + call((2, 16, 16, 8), (1, 1, 8, 33), strides=1, padding="VALID"),
        rule=sliding.convolution(2),
        accumulates=True,
    ),
    _filter(
        "nn.conv3d",
        windows.convolve,
        grid(
            (1, 2, 1, 3, 1), (2, 1, 2, 1, 1), strides=[_ONES_3D, [1, 2, 1, 2, 1]], padding=PADDINGS
        )
        + call((2, 1, 2, 2, 2), (1, 2, 1, 2, 2), strides=[1, 1, 2, 1, 1], padding="SAME")
        + call(
            (1, 3, 2, 1, 1),
            (2, 2, 1, 1, 1),
            strides=_ONES_3D,
            padding="SAME",
            dilations=[1, 2, 1, 1, 1],
        )
        + call((0, 2, 1, 2, 1), (2, 1, 2, 1, 1), strides=_ONES_3D, padding="VALID"),
        jax=partial(_jax_convolution, 3),
        large=call((2, 7, 8, 9, 5), (2, 3, 3, 5, 9), strides=[1, 1, 2, 1, 1], padding="SAME"),
        rule=sliding.with_whole_strides(sliding.convolution(3)),
    ),
    _filter(
        "nn.conv2d_transpose",
        windows.convolve_transposed,
        _spread((1, 1, 2, 1), (2, 2, 1, 1), (1, 2, 3, 1), 1, "VALID")
        + _spread((1, 2, 2, 1), (2, 3, 1, 1), (1, 4, 4, 1), 2, "SAME")
        + _spread((1, 2, 2, 1), (2, 3, 1, 1), (1, 3, 3, 1), 2, "SAME")
        + _spread((2, 1, 2, 2), (1, 2, 3, 2), (2, 1, 4, 3), [1, 2], "VALID")
        + _spread((1, 2, 2, 1), (2, 2, 1, 1), (1, 2, 2, 1), 1, _EXPLICIT)
        + _spread((1, 1, 2, 1), (2, 2, 1, 1), (1, 3, 4, 1), 1, "VALID", dilations=2)
        + _spread((0, 1, 2, 1), (2, 2, 1, 1), (0, 2, 3, 1), 1, "VALID"),
        jax=_jax_transposed,
        large=_spread((2, 8, 9, 17), (3, 3, 9, 17), (2, 16, 18, 9), 2, "SAME"),
        rule=sliding.transposed,
    ),
    _filter(
        "nn.depthwise_conv2d",
        windows.convolve_depthwise,
        grid((1, 2, 3, 1), (2, 2, 1, 1), strides=[ONES, SQUARE], padding=PADDINGS)
        + call((2, 1, 3, 2), (1, 2, 2, 2), strides=ONES, padding="SAME")
        + call((1, 3, 3, 1), (2, 2, 1, 2), strides=ONES, padding="SAME", dilations=[2, 1])
        + call((1, 2, 2, 2), (2, 2, 2, 1), strides=ONES, padding=_EXPLICIT)
        + call((0, 2, 2, 1), (2, 2, 1, 1), strides=ONES, padding="VALID"),
        jax=partial(_jax_convolution, 2, filters="filters.reshape(*filters.shape[:2], 1, -1)"),
        large=grid((2, 15, 16, 19), (3, 3, 19, 2), strides=[ONES, SQUARE], padding="SAME"),
        rule=sliding.depthwise,
        accumulates=True,
    ),
    _filter(
        "nn.dilation2d",
        windows.dilate,
        call((1, 1, 3, 1), (1, 2, 1), strides=ONES, padding="VALID", dilations=ONES)
        + grid(
            (1, 3, 3, 1), (2, 2, 1), strides=[ONES, TALL], padding="SAME", dilations=[ONES, WIDE]
        )
        + call((2, 1, 3, 2), (1, 2, 2), strides=WIDE, padding="SAME", dilations=ONES),
        tf="tf.nn.dilation2d(x, filters, strides, padding, 'NHWC', dilations)",
        large=call((2, 15, 16, 9), (3, 3, 9), strides=WIDE, padding="SAME", dilations=ONES),
        rule=sliding.dilation,
        selects=True,
    ),
    *(_pool("avg", rank, windows.average_pool) for rank in _SPATIAL_AXES),
    _max_pool(1),
    _max_pool(2, *call((1, 2, 3, 1), ksize=2, strides=1, padding=_EXPLICIT)),
    _max_pool(3),
]
