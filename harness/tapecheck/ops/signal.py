"""Transforms of signals and images."""

import numpy as np

from tapecheck.ops.arguments import ABSENT, FULL_REAL, Args, int32, keywords, plain
from tapecheck.ops.balls import Balls
from tapecheck.ops.exact import fourier, resampling, windows
from tapecheck.ops.row import ANY, COMPLEX, Argument, Op, Operand, Spelling, X, call, grid

_JAX_METHODS = ("bilinear", "nearest", "bicubic", "lanczos3", "lanczos5")
# How bright red, green and blue look.
_LUMA = np.array([[0.2989], [0.5870], [0.1140]], object)


def _rfft(x: Balls, fft_length: Argument = None) -> Balls:
    return fourier.real_dft(x, x.shape[-1] if fft_length is None else int(fft_length[-1]))


def _irfft(x: Balls, fft_length: Argument = None) -> Balls:
    length = 2 * (x.shape[-1] - 1) if fft_length is None else int(fft_length[0])
    return fourier.inverse_real_dft(x, length)


def _rfft2d(x: Balls, fft_length: Argument = None) -> Balls:
    return fourier.columns_dft(_rfft(x, fft_length), None if fft_length is None else fft_length[0])


def _jax_with_length(function: str) -> Spelling:
    return lambda args: f"{function}(x, {args['fft_length'][0] if args else None})"


def _frame(
    x: Balls,
    pad_value: Balls,
    frame_length: int,
    frame_step: int,
    pad_end: bool = False,
    axis: int = -1,
    given: str = "",
) -> Balls:
    length = x.shape[axis]
    starts = np.arange(0, length if pad_end else length - frame_length + 1, frame_step)
    padding = np.full_like(np.take(x, [0], axis), pad_value if given else 0)
    cells = np.minimum(starts[:, None] + np.arange(frame_length), length)
    return np.take(np.concatenate([x, padding], axis), cells, axis)


def _tf_frame(args: Args) -> str:
    padding = "pad_value=pad_value, " if "given" in args else ""
    return f"tf.signal.frame(x, {padding}{keywords(args, 'given')})"


def _dct(x: Balls, type: int = 2, n: int | None = None, norm: str | None = None) -> Balls:
    return fourier.dct(x, type, n or x.shape[-1], norm == "ortho")


def _resize(
    x: Balls,
    size: list[int],
    method: str = "bilinear",
    antialias: bool = False,
    preserve_aspect_ratio: bool = False,
) -> Balls:
    height, width = size
    if preserve_aspect_ratio:
        scale = min(height / x.shape[-3], width / x.shape[-2])
        height, width = round(scale * x.shape[-3]), round(scale * x.shape[-2])
    return resampling.resize(x, (height, width), method, antialias)


def _jax_resize(args: Args) -> str | None:
    method, antialias = args.get("method", "bilinear"), args.get("antialias", False)
    if method not in _JAX_METHODS or "preserve_aspect_ratio" in args:
        return None
    return f"jax.image.resize(x, (*x.shape[:-3], *size, x.shape[-1]), {method!r}, {antialias})"


def _patches(
    x: Balls, sizes: Argument, strides: Argument, rates: Argument, padding: Argument
) -> Balls:
    return windows.flat_patches(
        x, plain(sizes[1:3]), plain(strides[1:3]), plain(rates[1:3]), padding
    )


# JAX lists a patch channel by channel, and TensorFlow pixel by pixel.
_JAX_PATCHES = (
    "jax.lax.conv_general_dilated_patches(x, sizes[1:3], strides[1:3], padding, "
    "rhs_dilation=rates[1:3], dimension_numbers=('NHWC', 'HWIO', 'NHWC'))"
    "[..., np.arange(x.shape[-1] * sizes[1] * sizes[2]).reshape(x.shape[-1], -1).T.ravel()]"
)

_LINES = call((3,)) + call((4,)) + call((2, 2)) + call((1,)) + call((5,)) + call((0, 2))
_PLANES = call((2, 2)) + call((2, 3)) + call((2, 3, 1)) + call((0, 2, 2))
_ONES = [1, 1, 1, 1]

ROWS = [
    Op("signal.fft", [X], fourier.dft, _LINES, jax="jnp.fft.fft(x)", dtypes=COMPLEX),
    Op(
        "signal.ifft",
        [X],
        lambda x: fourier.dft(x, inverse=True),
        _LINES,
        jax="jnp.fft.ifft(x)",
        dtypes=COMPLEX,
    ),
    Op(
        "signal.fft2d",
        [X],
        lambda x: fourier.columns_dft(fourier.dft(x)),
        _PLANES,
        jax="jnp.fft.fft2(x)",
        dtypes=COMPLEX,
    ),
    Op(
        "signal.ifft2d",
        [X],
        lambda x: fourier.columns_dft(fourier.dft(x, inverse=True), inverse=True),
        _PLANES,
        jax="jnp.fft.ifft2(x)",
        dtypes=COMPLEX,
    ),
    Op(
        "signal.rfft",
        [X],
        _rfft,
        call((3,)) + grid((3,), fft_length=[[2], [4], [5]]) + _LINES[1:],
        jax=_jax_with_length("jnp.fft.rfft"),
        dtypes=FULL_REAL,
    ),
    Op(
        "signal.irfft",
        [X],
        _irfft,
        call((3,)) + grid((3,), fft_length=[[5], [2], [3], [6], [7]]) + call((2, 2)) + call((0, 2)),
        jax=_jax_with_length("jnp.fft.irfft"),
        dtypes=COMPLEX,
    ),
    Op(
        "signal.rfft2d",
        [X],
        _rfft2d,
        _PLANES + grid((2, 3), fft_length=[[2, 2], [1, 3], [3, 4]]) + call((3, 4)),
        jax=lambda args: "jnp.fft.rfft2(x, fft_length)" if args else "jnp.fft.rfft2(x)",
        dtypes=FULL_REAL,
    ),
    Op(
        "signal.frame",
        [X, Operand("pad_value")],
        _frame,
        grid((4,), ABSENT, frame_length=[2], frame_step=[1, 3], pad_end=[False, True])
        + call((4,), (), frame_length=3, frame_step=2, pad_end=True, given="pad_value")
        + grid((4, 2), ABSENT, frame_length=[2], frame_step=[2], axis=[0, -1, -2])
        + call((2,), ABSENT, frame_length=3, frame_step=1),
        tf=_tf_frame,
        dtypes=ANY,
    ),
    Op(
        "signal.dct",
        [X],
        _dct,
        grid((3,), type=[2, 1, 3, 4])
        + grid((2, 2), type=[2, 3, 4], norm=["ortho"])
        + grid((3,), type=[2, 3], n=[2, 4])
        + call((1,), type=2),
        jax=lambda args: "jax.scipy.fft.dct(x, **args)" if args["type"] == 2 else None,
        dtypes=FULL_REAL,
    ),
    # New sizes are powers of two: TensorFlow's bicubic weights come from a table in steps of 2^-10.
    Op(
        "image.resize",
        [X],
        _resize,
        grid(
            (1, 2, 3, 1),
            size=[[4, 2]],
            method=[*_JAX_METHODS, "gaussian", "mitchellcubic", "area"],
        )
        + grid((1, 5, 2, 1), size=[[2, 1]], method=["bilinear", "bicubic"], antialias=[True])
        + call((2, 1, 3, 2), size=[2, 4])
        + call((1, 2, 2), size=[4, 4], preserve_aspect_ratio=True),
        jax=_jax_resize,
    ),
    Op(
        "image.extract_patches",
        [X],
        _patches,
        grid(
            (1, 2, 3, 1),
            sizes=[[1, 2, 2, 1]],
            strides=[_ONES, [1, 1, 2, 1]],
            rates=[_ONES],
            padding=["VALID", "SAME"],
        )
        + grid(
            (1, 3, 3, 1),
            sizes=[[1, 2, 2, 1]],
            strides=[_ONES],
            rates=[[1, 2, 1, 1]],
            padding=["VALID", "SAME"],
        )
        + call((2, 1, 3, 2), sizes=[1, 1, 2, 1], strides=_ONES, rates=_ONES, padding="VALID"),
        jax=_JAX_PATCHES,
        dtypes=ANY,
        large=call((2, 15, 16, 9), sizes=[1, 3, 3, 1], strides=_ONES, rates=_ONES, padding="SAME"),
    ),
    Op(
        "image.rot90",
        [X],
        lambda x, k: np.rot90(x, int(k), (-3, -2)),
        grid((2, 3, 1), k=[1, 2, -1, 4, int32(3)]) + call((2, 1, 2, 2), k=1),
        jax=lambda args: f"jnp.rot90(x, {args['k']}, (-3, -2))",
        dtypes=ANY,
    ),
    Op(
        "image.flip_left_right",
        [X],
        lambda x: np.flip(x, -2),
        call((2, 3, 1)) + call((2, 1, 2, 2)),
        jax="jnp.flip(x, -2)",
        dtypes=ANY,
    ),
    # TensorFlow computes this in float32 and converts back, so a float64 result is no more exact.
    Op(
        "image.rgb_to_grayscale",
        [X],
        lambda x: x @ _LUMA,
        call((1, 1, 3)) + call((2, 1, 1, 3)) + call((3,)) + call((0, 1, 3)),
        dtypes=("float32", "float16", "bfloat16"),
    ),
]
