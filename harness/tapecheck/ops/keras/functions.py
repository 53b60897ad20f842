"""The rest of `keras.ops`: matrices, networks, images, signals and control flow."""

from typing import Any

from tapecheck.ops import factorisations, linalg
from tapecheck.ops.arguments import int32
from tapecheck.ops.drawing import axes, sliding
from tapecheck.ops.keras.making import like, row
from tapecheck.ops.row import Call, Op, Operand, X, Y, call, grid

_SHARED = {op.name: op for op in (*linalg.ROWS, *factorisations.ROWS)}
_A = Operand("a", structure="matrix")
_COVARIANCE = Operand("a", structure="positive_definite")
_PIXELS, _POSITIVE = Operand("x", low=0, high=1), Operand("x", low=0)
_IMAGE, _SEQUENCE = (1, 2, 3, 1), (1, 4, 1)
_PADDINGS = ["valid", "same"]
_POOL = sliding.in_lower_case(sliding.any_pool).renamed(ksize="pool_size")
_CONVOLUTION = sliding.in_lower_case(sliding.any_convolution).renamed(dilations="dilation_rate")
# The cotangent comes by name on PyTorch, and by position on the others.
_SLOPE = "lambda g, upstream=None: 2 * a * (g if upstream is None else upstream)"
_PAIR = call((2,), (2,))
_SEGMENTS = call((3,), segment_ids=int32([0, 0, 1]), num_segments=2)
_CORNERS = [[0.0, 0.0], [0.0, 1.0], [2.0, 0.0], [2.0, 1.0]]


def _op(name: str, calls: list[Call], given: str = "", *operands: Operand, **rest: Any) -> Op:
    """`given` is all between the brackets, if the operands and `**args` will not do."""
    operands = operands or (X, Y, Operand("z"))[: len(calls[0].shapes)]
    spelling = f"keras.ops.{name}({given})" if given else None
    return row(f"ops.{name}", operands, calls, spelling=spelling, **rest)


def _within(name: str, calls: list[Call], spelling: str, *operands: Operand, **rest: Any) -> Op:
    """In `spelling`, `{}` is the function."""
    operands = operands or (X, Y)[: len(calls[0].shapes)]
    return row(name, operands, calls, spelling=spelling.format(f"keras.{name}"), **rest)


ROWS = [
    # Matrices.
    *(
        like(f"ops.{name}", _SHARED[f"linalg.{name}"])
        for name in ("det", "slogdet", "logdet", "inv", "cholesky", "pinv")
    ),
    _op("cholesky_inverse", call((2, 2)), "keras.ops.cholesky(a)", _COVARIANCE),
    _op("solve", call((2, 2), (2, 1)), "", _A, Y),
    _op("solve_triangular", grid((2, 2), (2, 1), lower=[False, True]), "", _A, Y),
    _op("lstsq", call((3, 2), (3,)), "", _A, Y),
    _op("matrix_power", grid((2, 2), n=[3, -1]), "", _A),
    _op("norm", call((3,)) + grid((2, 2), ord=["fro", 1, 2])),
    _within("ops.lu_factor", call((2, 2)), "{}(a)[0]", _A),
    _within("ops.qr", call((3, 2)), "{}(a)[1]", _A),
    _within("ops.svd", call((3, 2)), "{}(a, full_matrices=False)[1]", _A),
    _within("ops.eigh", call((2, 2)), "{}(a)[0]", _COVARIANCE),
    _within("ops.eig", call((2, 2)), "keras.ops.sort(keras.ops.real({}(a)[0]))", _A),
    _op("cdist", call((2, 2), (1, 2))),
    *(_op(name, call((2, 3))) for name in ("cov", "corrcoef", "trapezoid")),
    # Networks.
    *(
        _op(name, grid(_SEQUENCE, pool_size=3, strides=1, padding=_PADDINGS), rule=_POOL)
        for name in ("average_pool", "max_pool")
    ),
    *(_op(f"adaptive_{kind}_pool", call((1, 5, 1), output_size=2)) for kind in ("average", "max")),
    *(
        _op(name, grid(_SEQUENCE, (2, 1, 1), strides=[1, 2], padding=_PADDINGS), rule=rule)
        for name, rule in (
            ("conv", _CONVOLUTION),
            ("conv_transpose", None),
            ("depthwise_conv", None),
        )
    ),
    _op("separable_conv", call(_SEQUENCE, (2, 1, 1), (1, 1, 2))),
    _op("batch_normalization", call((2, 2), (2,), (2,)), "x, y, z * z, -1, y, z"),
    _op("layer_normalization", call((1, 3), (3,), (3,))),
    _op("rms_normalization", call((1, 3), (3,))),
    _op(
        "normalize",
        grid((3,), order=[2, 1]),
        rule=axes.along_an_axis.having(order=(2, 1)),
        accumulates=True,
    ),
    _op("moments", call((3,), axes=[0]), outputs=2, rule=axes.moments, accumulates=True),
    _op("psnr", call((2,), (2,), max_val=1.0)),
    _op("ctc_loss", call((1, 3, 3)), "np.int32([[1, 2]]), x, np.int32([2]), np.int32([3])"),
    _op("dot_product_attention", grid(*[(1, 2, 1, 2)] * 3, is_causal=[False, True])),
    _op("depth_to_space", call((1, 1, 1, 4), block_size=2)),
    _op("space_to_depth", call((1, 2, 2, 1), block_size=2)),
    _op("unfold", call((1, 1, 2, 3), kernel_size=2)),
    _op("fold", call((1, 4, 2), output_size=(2, 3), kernel_size=2)),
    *(_op(f"segment_{name}", _SEGMENTS) for name in ("sum", "prod", "max", "min")),
    _op("scatter", call((2,)), "np.int32([[2], [2]]), x, (3,)"),
    _op(
        "scatter_update",
        grid((3,), (2,), reduction=[None, "add", "max", "mul"]),
        "x, np.int32([[2], [0]]), y, **args",
    ),
    _op("slice", call((4,), start_indices=[1], shape=[2])),
    _op("slice_update", call((4,), (2,)), "x, [1], y"),
    _op("get_item", call((3,), key=1)),
    _op("rearrange", call((2, 3), pattern="a b -> b a")),
    _within("ops.top_k", call((4,)), "{}(x, 2)[0]"),
    _op("full", call(()), "(2,), x"),
    _op("full_like", call((2,), ())),
    _op("ldexp", call((2,)), "x, np.int32([2, -1])"),
    *(_op(name, call((), (), num=3)) for name in ("linspace", "logspace")),
    _op("geomspace", call((), (), num=3), "", _POSITIVE, Operand("y", low=0)),
    # Images.
    _op("image.resize", grid(_IMAGE, size=[(3, 2)], interpolation=["bilinear", "bicubic"])),
    _op(
        "image.affine_transform",
        grid(_IMAGE, scale=[1.0, 0.375], fill_mode=["constant", "reflect"]),
        "x, np.float32([[scale, 0, 0.25, 0, scale, 0, 0, 0]]), fill_mode=fill_mode",
    ),
    _op(
        "image.perspective_transform",
        call(_IMAGE),
        f"x, np.float32([{_CORNERS}]), np.float32([{_CORNERS}]) * 0.75 + 0.125",
    ),
    _op("image.elastic_transform", call(_IMAGE, alpha=0.5, sigma=0.5, seed=1), random=True),
    _op("image.map_coordinates", call((4,), (1, 2), order=1)),
    _op(
        "image.scale_and_translate",
        call((4,), (1,), (1,)),
        "x, (3,), y, z, (0,), 'cubic'",
        X,
        Operand("y", low=0.125),
        Operand("z"),
    ),
    _op("image.crop_images", call(_IMAGE), "x, 0, 1, 0, 0"),
    _op("image.pad_images", call(_IMAGE), "x, 0, 1, 1, 0"),
    _op("image.extract_patches", call(_IMAGE, size=2, strides=1)),
    _op("image.extract_patches_3d", call((1, 1, 2, 3, 1), size=(1, 2, 2), strides=1)),
    _op("image.reconstruct_patches", call((1, 1, 2, 4), size=2, output_size=(2, 4))),
    *(_op(f"image.{name}", call(_IMAGE)) for name in ("gaussian_blur", "sobel_edges")),
    *(
        _op(f"image.{name}", call((1, 1, 3)), "", _PIXELS)
        for name in ("rgb_to_hsv", "hsv_to_rgb", "rgb_to_grayscale")
    ),
    _op("image.ssim", call((2, 2, 1), filter_size=2), "x, x * x, **args", _PIXELS),
    # Signals.
    _op("fft", call((3,), (3,)), "(x, y)", outputs=2),
    *(_op(name, call((2, 2), (2, 2)), "(x, y)", outputs=2) for name in ("fft2", "ifft2")),
    _op("rfft", call((4,)), outputs=2),
    _op("irfft", call((3,), (3,)), "(x, y)"),
    _op("stft", call((6,), sequence_length=4, sequence_stride=2, fft_length=4), outputs=2),
    _op("istft", call((3, 3), (3, 3)), "(x, y), 4, 2, 4"),
    _op("extract_sequences", call((4,), sequence_length=2, sequence_stride=1)),
    _op("view_as_real", call((2, 2)), "keras.ops.view_as_complex(x)"),
    _within("ops.view_as_complex", call((2, 2)), "keras.ops.real({}(x) ** 2)"),
    _op("imag", call((2, 2)), "keras.ops.view_as_complex(x)"),
    _op("angle", call((2, 2)), "keras.ops.view_as_complex(x)"),
    _within("ops.polar", _PAIR, "keras.ops.real({}(x, y))"),
    # Control flow.
    _op("cond", _PAIR, "keras.ops.array(True), lambda: x * y, lambda: x"),
    _op("switch", _PAIR, "1, [keras.ops.add, keras.ops.multiply], x, y"),
    _op("fori_loop", _PAIR, "0, 3, lambda i, z: keras.ops.sin(z) * y, x"),
    *(_op(name, call((3,), ()), "lambda a: a * y, x") for name in ("map", "vectorized_map")),
    _op("associative_scan", call((4,)), "keras.ops.multiply, x"),
    _within("ops.scan", call((3,), ()), "{}(lambda total, a: (total * a,) * 2, y, x)[1]"),
    _within("ops.vectorize", call((3,)), "{}(lambda a: a * a)(x)"),
    _within("ops.grad", call((2,)), "{}(lambda a: keras.ops.sum(keras.ops.sin(a)))(x)"),
    _within("ops.jvp", _PAIR, "{}(keras.ops.sin, (x,), (y,))[1]"),
    _within("ops.custom_gradient", call((2,)), f"{{}}(lambda a: (a * a, {_SLOPE}))(x)"),
    _within("remat", _PAIR, "{}(lambda a, b: keras.ops.sin(a) * b)(x, y)"),
]
