"""Transforms of signals and images."""

from functools import partial

import numpy as np

from tapecheck.ops.arguments import ABSENT, FULL_REAL, Args, int32, plain, with_keywords
from tapecheck.ops.balls import Balls
from tapecheck.ops.drawing import sliding
from tapecheck.ops.exact import fourier, resampling, windows
from tapecheck.ops.exact.windows import ONES, PADDINGS, SQUARE, TALL, WIDE
from tapecheck.ops.row import (
    COMPLEX,
    Argument,
    Call,
    Definition,
    Op,
    Operand,
    Spelling,
    X,
    call,
    grid,
    linear,
)

_JAX_METHODS = ("bilinear", "nearest", "bicubic", "lanczos3", "lanczos5")
# How bright red, green and blue look.
_LUMA = np.array([[0.2989], [0.5870], [0.1140]], object)


def _rfft2d(x: Balls, fft_length: Argument = None) -> Balls:
    rows = fourier.real_dft(x, fft_length)
    return fourier.columns_dft(rows, None if fft_length is None else fft_length[0])


def _fft2d(x: Balls, inverse: bool = False) -> Balls:
    return fourier.columns_dft(fourier.dft(x, inverse=inverse), inverse=inverse)


def _fourier(name: str, exact: Definition, calls: list[Call], jax: Spelling) -> Op:
    dtypes = FULL_REAL if name.startswith("rfft") else COMPLEX
    return Op(f"signal.{name}", [X], exact, calls, jax=jax, dtypes=dtypes)


def _real_fourier(name: str, exact: Definition, lengths: list[int], others: list[Call]) -> Op:
    def jax(args: Args) -> str:
        return f"jnp.fft.{name}(x, {args['fft_length'][0] if args else None})"

    calls = call((3,)) + grid((3,), fft_length=[[length] for length in lengths]) + others
    return _fourier(name, exact, calls, jax)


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


def _patches(x: Balls, padding: Argument, **per_axis: list[int]) -> Balls:
    window, strides, rates = (plain(per_axis[name][1:3]) for name in ("sizes", "strides", "rates"))
    return windows.flat_patches(x, window, windows.Sliding(strides, rates, padding))


# JAX lists a patch channel by channel, and TensorFlow pixel by pixel.
_JAX_PATCHES = (
    "jax.lax.conv_general_dilated_patches(x, sizes[1:3], strides[1:3], padding, "
    "rhs_dilation=rates[1:3], dimension_numbers=('NHWC', 'HWIO', 'NHWC'))"
    "[..., np.arange(x.shape[-1] * sizes[1] * sizes[2]).reshape(x.shape[-1], -1).T.ravel()]"
)

_LINES = call((3,)) + call((4,)) + call((2, 2)) + call((1,)) + call((5,)) + call((0, 2))
_PLANES = call((2, 2)) + call((2, 3)) + call((2, 3, 1)) + call((0, 2, 2))

ROWS = [
    _fourier("fft", fourier.dft, _LINES, "jnp.fft.fft(x)"),
    _fourier("ifft", partial(fourier.dft, inverse=True), _LINES, "jnp.fft.ifft(x)"),
    _fourier("fft2d", _fft2d, _PLANES, "jnp.fft.fft2(x)"),
    _fourier("ifft2d", partial(_fft2d, inverse=True), _PLANES, "jnp.fft.ifft2(x)"),
    _real_fourier("rfft", fourier.real_dft, [2, 4, 5], _LINES[1:]),
    _real_fourier("irfft", fourier.inverse_real_dft, [5, 2, 3, 6, 7], call((2, 2)) + call((0, 2))),
    _fourier(
        "rfft2d",
        _rfft2d,
        _PLANES + grid((2, 3), fft_length=[[2, 2], [1, 3], [3, 4]]) + call((3, 4)),
        lambda args: "jnp.fft.rfft2(x, fft_length)" if args else "jnp.fft.rfft2(x)",
    ),
    linear(
        "signal.frame",
        _frame,
        grid((4,), ABSENT, frame_length=2, frame_step=[1, 3], pad_end=[False, True])
        + call((4,), (), frame_length=3, frame_step=2, pad_end=True, given="pad_value")
        + grid((4, 2), ABSENT, frame_length=2, frame_step=2, axis=[0, -1, -2])
        + call((2,), ABSENT, frame_length=3, frame_step=1),
        operands=[X, Operand("pad_value")],
        tf=with_keywords("tf.signal.frame"),
        rule=sliding.frames.beside(ABSENT),
    ),
    Op(
        "signal.dct",
        [X],
        fourier.dct,
        grid((3,), type=[2, 1, 3, 4])
        + grid((2, 2), type=[2, 3, 4], norm="ortho")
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
        + grid((1, 5, 2, 1), size=[[2, 1]], method=["bilinear", "bicubic"], antialias=True)
        + call((2, 1, 3, 2), size=[2, 4])
        + call((1, 2, 2), size=[4, 4], preserve_aspect_ratio=True),
        jax=_jax_resize,
    ),
    linear(
        "image.extract_patches",
        _patches,
        grid((1, 2, 3, 1), sizes=[SQUARE], strides=[ONES, WIDE], rates=[ONES], padding=PADDINGS)
        + grid((1, 3, 3, 1), sizes=[SQUARE], strides=[ONES], rates=[TALL], padding=PADDINGS)
        + call((2, 1, 3, 2), sizes=WIDE, strides=ONES, rates=ONES, padding="VALID"),
        jax=_JAX_PATCHES,
        rule=sliding.patches,
        large=call((2, 15, 16, 9), sizes=[1, 3, 3, 1], strides=ONES, rates=ONES, padding="SAME"),
    ),
    linear(
        "image.rot90",
        lambda x, k: np.rot90(x, int(k), (-3, -2)),
        grid((2, 3, 1), k=[1, 2, -1, 4, int32(3)]) + call((2, 1, 2, 2), k=1),
        jax=lambda args: f"jnp.rot90(x, {args['k']}, (-3, -2))",
    ),
    linear(
        "image.flip_left_right",
        lambda x: np.flip(x, -2),
        call((2, 3, 1)) + call((2, 1, 2, 2)),
        jax="jnp.flip(x, -2)",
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
