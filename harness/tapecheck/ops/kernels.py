"""TensorFlow's kernels that have a gradient rule which no function of `tf` reaches.

Old graphs hold the forward ones. The backward ones are differentiated in every second derivative.
"""

from dataclasses import replace
from typing import Any

from tapecheck.ops.arguments import Args, int32
from tapecheck.ops.balls import each, truncated
from tapecheck.ops.row import SINGLE, Call, Op, Operand, Shape, bare, call, grid

_WINDOW = {"ksize": [1, 2, 2, 1], "strides": [1, 1, 1, 1], "padding": "VALID"}
_WINDOW_3D = {"ksize": [1, 1, 2, 2, 1], "strides": [1, 1, 1, 1, 1], "padding": "VALID"}
_IMAGE, _POOLED = (1, 2, 3, 1), (1, 1, 2, 1)
_VOLUME, _POOLED_3D = (1, 1, 2, 3, 1), (1, 1, 1, 2, 1)
_PAIR = call((2,), (2,))
_BROADCAST = _PAIR + call((2, 1), (1, 2))
_PRODUCTS = grid((2, 2, 2), (2, 2, 2), adj_x=[False, True], adj_y=[False, True])
_BLOCKS = {"block_size": 2}
_SCALARS = "element_shape=np.int32([])"
_TENSOR = f"tensor=x, {_SCALARS}"
_LIST = f"input_handle=tf.raw_ops.TensorListFromTensor({_TENSOR})"
_ELEMENTS = f"{_SCALARS}, element_dtype=x.dtype"
_STACKED = f"tf.raw_ops.TensorListStack(input_handle={{}}, {_ELEMENTS})"


def _raw(
    name: str, operands: str, calls: list[Call], inputs: str = "", around: str = "{}", **rest: Any
) -> Op:
    """`operands` have the kernel's names for them, unless its `inputs` are made of them.

    The call stands for `{}` in `around`.
    """
    names = operands.split()
    inputs = inputs or ", ".join(f"{one}={one}" for one in names)
    spelling = around.format(f"tf.raw_ops.{name}({inputs}, **args)")
    return bare(f"raw_ops.{name}", list(map(Operand, names)), calls, spelling, **rest)


def _max_pool_backward(name: str, pool: str, calls: list[Call]) -> Op:
    forward = f"tf.raw_ops.{pool}(input=x, **args)"
    inputs = f"orig_input=x, orig_output={forward}, grad=grad"
    return _raw(name, "x grad", calls, inputs, dtypes=SINGLE)


def _batch_norm_backward(version: str) -> Op:
    """It is given the batch's statistics in training, and the population's otherwise."""

    def spelling(args: Args) -> str:
        batch = "tf.nn.moments(tf.stop_gradient(x), [0, 1, 2])"
        statistics = batch if args["is_training"] else "[0.5, 0.25], [2.0, 1.5]"
        third = ", reserve_space_3=0.0" if version == "V3" else ""
        return (
            f"(lambda mean, variance: tf.raw_ops.FusedBatchNormGrad{version}(y_backprop=grad, x=x,"
            f" scale=scale, reserve_space_1=mean, reserve_space_2=variance{third}, **args)[:3])"
            f"(*({statistics}))"
        )

    return bare(
        f"raw_ops.FusedBatchNormGrad{version}",
        list(map(Operand, ["grad", "x", "scale"])),
        grid((3, 1, 1, 2), (3, 1, 1, 2), (2,), is_training=[True, False]),
        spelling,
        dtypes=SINGLE,
        outputs=3,
    )


def _block_lstm(name: str) -> Op:
    weights = "w=tf.reshape(w, [2, 4]), wci=peep[:1], wcf=peep[1:2], wco=peep[2:], b=w[:4] / 2"
    inputs = f"seq_len_max=2, x=x, cs_prev=start, h_prev=start / 2, {weights}, cell_clip=-1"
    calls = grid((2, 1, 1), (1, 1), (8,), (3,), use_peephole=[False, True])
    return _raw(name, "x start w peep", calls, inputs, "{}.h", dtypes=SINGLE)


def _batch_norm(name: str) -> Op:
    calls = call((3, 1, 1, 2), (2,), (2,), mean=[], variance=[])
    return _raw(name, "x scale offset", calls, around="{}[0]", dtypes=SINGLE)


def _convolution_backward(name: str, image: Shape, filters: Shape, output: Shape) -> list[Op]:
    """In `name`, `{}` is the operand whose gradient it gives."""
    valid = {"strides": [1] * len(image), "padding": "VALID"}
    to_input = call(filters, output, input_sizes=int32(image), **valid)
    to_filter = call(image, output, filter_sizes=int32(filters), **valid)
    return [
        _raw(name.format("Input"), "filter out_backprop", to_input),
        _raw(name.format("Filter"), "input out_backprop", to_filter),
    ]


ROWS = [
    _raw("Add", "x y", _BROADCAST),
    _raw("Div", "x y", _BROADCAST),
    # Differences would take a staircase of many fine steps for a slope.
    replace(_raw("TruncateDiv", "x y", _PAIR), exact=each(lambda x, y: truncated(x / y), 2)),
    _raw("Inv", "x", call((2,))),
    _raw("Select", "x y", call((2,), (2,), condition=[True, False])),
    bare(
        "raw_ops.ClipByValue",
        [Operand("x"), Operand("low", high=-0.25), Operand("high", low=0.25)],
        call((6,), (), ()) + call((3,), (3,), (3,)),
        "tf.raw_ops.ClipByValue(t=x, clip_value_min=low, clip_value_max=high)",
    ),
    _raw("BatchMatMul", "x y", _PRODUCTS),
    _raw("BatchMatMulV3", "x y", _PRODUCTS, "x=x, y=y, Tout=x.dtype"),
    _raw(
        "SparseMatMul",
        "a b",
        grid((2, 2), (2, 2), transpose_a=[False, True], transpose_b=[False, True]),
        dtypes=SINGLE,
    ),
    bare(
        "raw_ops.MatrixSolveLs",
        [Operand("matrix", structure="matrix"), Operand("rhs")],
        call((3, 2), (3, 1), l2_regularizer=0.25) + call((2, 3), (2, 1), l2_regularizer=0.25),
        "tf.raw_ops.MatrixSolveLs(matrix=matrix, rhs=rhs, **args)",
    ),
    _raw("BiasAddV1", "value bias", call((2, 2), (2,))),
    _raw("NthElement", "input", grid((2, 3), n=[1, 0], reverse=[False, True])),
    _raw("MaxPoolV2", "input", call(_IMAGE, **_WINDOW)),
    _raw(
        "ExtractVolumePatches",
        "input",
        grid(_VOLUME, ksizes=[[1, 1, 2, 2, 1]], strides=[[1] * 5], padding=["VALID", "SAME"]),
    ),
    *map(_batch_norm, ["FusedBatchNorm", "FusedBatchNormV2"]),
    *map(_block_lstm, ["BlockLSTM", "BlockLSTMV2"]),
    _raw(
        "ImageProjectiveTransformV2",
        "images",
        call(
            _IMAGE,
            transforms=[[1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0]],
            output_shape=[2, 3],
            interpolation="BILINEAR",
        ),
    ),
    _raw("Concat", "x y", grid((2, 1), (2, 1), concat_dim=[1, 0]), "values=[x, y]"),
    _raw("ParallelDynamicStitch", "x y", call((2,), (1,), indices=[[2, 0], [1]]), "data=[x, y]"),
    _raw("IdentityN", "x y", _PAIR, "input=[x, y]", outputs=2),
    _raw("Gather", "params", call((3, 2), indices=[2, 0, 2])),
    _raw("Reverse", "tensor", call((2, 2), dims=[False, True])),
    _raw("SpaceToBatch", "input", call((1, 2, 1, 1), paddings=[[0, 0], [1, 0]], **_BLOCKS)),
    _raw("BatchToSpace", "input", call((4, 1, 1, 1), crops=[[0, 0], [1, 0]], **_BLOCKS)),
    _raw("ScatterNdNonAliasingAdd", "input updates", call((3,), (2,), indices=[[2], [2]])),
    _raw(
        "TensorStridedSliceUpdate",
        "input value",
        call((4,), (2,), begin=[0], end=[4], strides=[2])
        + call((2, 2), (2,), begin=[0, 0], end=[2, 2], strides=[1, 1]),
    ),
    _raw("MatrixDiag", "diagonal", call((2,))),
    _raw("MatrixDiagPart", "input", call((2, 2)) + call((2, 3))),
    _raw("MatrixSetDiag", "input diagonal", call((2, 3), (2,))),
    _raw("MatrixDiagV2", "diagonal", call((2,), k=1, num_rows=-1, num_cols=-1, padding_value=0.0)),
    _raw("MatrixDiagPartV2", "input", call((2, 3), k=1, padding_value=0.0)),
    _raw("MatrixSetDiagV2", "input diagonal", call((2, 3), (2,), k=1)),
    _raw("CheckNumerics", "tensor", call((2,), message="")),
    _raw("CheckNumericsV2", "tensor", call((2,), message="")),
    _raw("EnsureShape", "input", call((2,), shape=[2])),
    _raw("PlaceholderWithDefault", "input", call((2,), shape=[2])),
    _raw("Print", "input", call((2,), data=[0], first_n=0)),
    _raw("TensorListPushBack", "x y", call((2,), ()), f"{_LIST}, tensor=y", _STACKED),
    _raw("TensorListPopBack", "x", call((3,)), f"{_LIST}, {_ELEMENTS}", "{}[1]"),
    _raw("TensorListResize", "x", grid((3,), size=[2, 4]), _LIST, _STACKED),
    _raw("TensorListScatter", "x", call((3,), indices=[2, 0, 1]), _TENSOR, _STACKED),
    _raw("TensorListScatterV2", "x", call((2,), indices=[2, 0], num_elements=3), _TENSOR, _STACKED),
    # The backward kernels.
    *(
        _raw(f"{name}Grad", "y dy", _PAIR)
        for name in ("Inv", "Reciprocal", "Sqrt", "Rsqrt", "Tanh", "Sigmoid")
    ),
    *(
        _raw(f"{name}Grad", "gradients features", call((3,), (3,)))
        for name in ("Relu", "Relu6", "LeakyRelu", "Softplus", "Softsign")
    ),
    _raw("EluGrad", "x grad", call((3,), (3,)), "gradients=grad, outputs=tf.nn.elu(x)"),
    _raw("SeluGrad", "x grad", call((3,), (3,)), "gradients=grad, outputs=tf.nn.selu(x)"),
    _raw("BiasAddGrad", "out_backprop", grid((1, 2, 1, 3), data_format=["NHWC", "NCHW"])),
    _raw("MirrorPadGrad", "input", grid((5,), paddings=[[[1, 1]]], mode=["REFLECT", "SYMMETRIC"])),
    _raw("StridedSliceGrad", "dy", call((2,), shape=[4], begin=[0], end=[4], strides=[2])),
    *_convolution_backward("Conv2DBackprop{}", _IMAGE, (2, 2, 1, 1), _POOLED),
    *_convolution_backward("DepthwiseConv2dNativeBackprop{}", _IMAGE, (2, 2, 1, 1), _POOLED),
    *_convolution_backward("Conv3DBackprop{}V2", _VOLUME, (1, 2, 2, 1, 1), _POOLED_3D),
    _raw("AvgPoolGrad", "grad", call(_POOLED, orig_input_shape=int32(_IMAGE), **_WINDOW)),
    _raw(
        "AvgPool3DGrad",
        "grad",
        call(_POOLED_3D, orig_input_shape=int32(_VOLUME), **_WINDOW_3D),
        dtypes=SINGLE,
    ),
    _max_pool_backward("MaxPoolGrad", "MaxPool", call(_IMAGE, _POOLED, **_WINDOW)),
    _max_pool_backward("MaxPoolGradV2", "MaxPoolV2", call(_IMAGE, _POOLED, **_WINDOW)),
    _max_pool_backward("MaxPoolGradGrad", "MaxPool", call(_IMAGE, _IMAGE, **_WINDOW)),
    _max_pool_backward("MaxPool3DGrad", "MaxPool3D", call(_VOLUME, _POOLED_3D, **_WINDOW_3D)),
    _max_pool_backward("MaxPool3DGradGrad", "MaxPool3D", call(_VOLUME, _VOLUME, **_WINDOW_3D)),
    *map(_batch_norm_backward, ["", "V2", "V3"]),
]
