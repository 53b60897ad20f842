"""The layers and losses of `tf.nn` that have no definition here."""

from tapecheck.ops.arguments import int32
from tapecheck.ops.row import SINGLE, Operand, X, bare, call, grid

_FILTERS = Operand("filters")
_IMAGE = (1, 3, 3, 1)
_PADDINGS = ["VALID", "SAME"]
_RATIO = [1.0, 1.5, 1.5, 1.0]

_CTC = "tf.nn.ctc_loss({labels}, x, {lengths}, np.int32([x.shape[0]]), blank_index=blank_index)"
_DENSE_LABELS = _CTC.format(labels="labels", lengths="np.int32([labels.size])")
_SPARSE_LABELS = _CTC.format(labels="tf.sparse.from_dense(labels)", lengths="None")
_CTC_CALLS = call((3, 1, 3), labels=int32([[1, 2]]), blank_index=0) + call(
    (4, 1, 3), labels=int32([[1, 1]]), blank_index=2
)

ROWS = [
    bare(
        "compat.v1.nn.fused_batch_norm",
        [X, Operand("scale"), Operand("offset")],
        call((3, 1, 1, 2), (2,), (2,))
        + call((1, 2, 3, 1), (2,), (2,), data_format="NCHW")
        + call((3, 1, 1, 2), (2,), (2,), mean=[0.5, 0.25], variance=[2.0, 1.5], is_training=False),
        "tf.compat.v1.nn.fused_batch_norm(x, scale, offset, **args)[0]",
        dtypes=SINGLE,
    ),
    bare("nn.ctc_loss", [X], _CTC_CALLS, _DENSE_LABELS),
    bare("nn.ctc_loss.sparse_labels", [X], _CTC_CALLS, _SPARSE_LABELS),
    bare("nn.crelu", [X], call((3,)) + call((2, 2), axis=0)),
    bare(
        "nn.isotonic_regression",
        [X],
        grid((4,), decreasing=[True, False]) + call((2, 3), axis=0),
        "tf.nn.isotonic_regression(x, **args)[0]",
    ),
    bare(
        "nn.conv3d_transpose",
        [X, _FILTERS],
        call((1, 1, 2, 2, 1), (1, 2, 2, 1, 1), output_shape=[1, 1, 4, 4, 1], strides=[1, 2, 2]),
    ),
    bare(
        "nn.max_pool_with_argmax",
        [X],
        grid(_IMAGE, ksize=[2], strides=[1], padding=_PADDINGS)
        + grid(
            (2, 2, 2, 1),
            ksize=[2],
            strides=[2],
            padding=["VALID"],
            include_batch_in_index=[False, True],
        ),
        "tf.nn.max_pool_with_argmax(x, **args)[0]",
    ),
    *(
        bare(
            f"nn.{name}",
            [X],
            grid(_IMAGE, overlapping=[False, True]),
            f"tf.nn.{name}(x, {_RATIO}, seed=1, **args)[0]",
        )
        for name in ("fractional_avg_pool", "fractional_max_pool")
    ),
]
