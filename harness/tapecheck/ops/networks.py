"""The layers and losses of `tf.nn` that have no definition here."""

from tapecheck.ops.arguments import int32
from tapecheck.ops.exact.windows import PADDINGS
from tapecheck.ops.row import SINGLE, Call, Op, Operand, X, bare, bare_xy, call, grid

_FILTERS = Operand("filters")
_IMAGE = (1, 3, 3, 1)
_KERNEL = (2, 2, 1, 1)
# The classes that were drawn, and how often the true one and each of those is expected.
_SAMPLED = "(np.int64([1, 2]), tf.constant([[0.5]]), tf.constant([0.5, 0.25]))"
_RATIO = [1.0, 1.5, 1.5, 1.0]

_CTC = "tf.nn.ctc_loss({labels}, x, {lengths}, np.int32([x.shape[0]]), blank_index=blank_index)"
_DENSE_LABELS = _CTC.format(labels="labels", lengths="np.int32([labels.size])")
_SPARSE_LABELS = _CTC.format(labels="tf.sparse.from_dense(labels)", lengths="None")
_CTC_CALLS = call((3, 1, 3), labels=int32([[1, 2]]), blank_index=0) + call(
    (4, 1, 3), labels=int32([[1, 1]]), blank_index=2
)


def _filter(name: str, calls: list[Call], tf: str | None = None) -> Op:
    return bare(f"nn.{name}", [X, _FILTERS], calls, tf)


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
    bare_xy("nn.ctc_loss", _CTC_CALLS, _DENSE_LABELS, dtypes=SINGLE),
    bare_xy("nn.ctc_loss.sparse_labels", _CTC_CALLS, _SPARSE_LABELS),
    _filter("atrous_conv2d", grid(_IMAGE, _KERNEL, rate=2, padding=PADDINGS)),
    _filter(
        "atrous_conv2d_transpose",
        call((1, 1, 2, 1), _KERNEL, output_shape=[1, 3, 4, 1], rate=2, padding="VALID"),
    ),
    _filter("conv1d_transpose", call((1, 2, 1), (3, 1, 1), output_shape=[1, 4, 1], strides=2)),
    # The second call has two groups of channels.
    _filter("convolution", call((1, 2, 3, 2), (2, 2, 2, 2)) + call((1, 1, 3, 2), (1, 2, 1, 2))),
    bare(
        "nn.separable_conv2d",
        [X, _FILTERS, Operand("pointwise")],
        grid((1, 2, 2, 1), (1, 2, 1, 2), (1, 1, 2, 1), strides=[[1] * 4], padding=PADDINGS),
    ),
    _filter(
        "erosion2d",
        call((1, 2, 3, 1), (2, 2, 1), strides=[1] * 4, padding="SAME", data_format="NHWC"),
        "tf.nn.erosion2d(x, filters, dilations=[1] * 4, **args)",
    ),
    bare_xy(
        "nn.pool",
        grid((1, 5, 1), window_shape=[[2]], pooling_type=["AVG", "MAX"], dilations=[[2]])
        # The window is wider than the input.
        + grid((1, 2, 1), window_shape=[[5]], pooling_type=["AVG", "MAX"], padding="SAME"),
    ),
    bare_xy(
        "nn.approx_max_k",
        call((2, 4), k=2),
        "tf.function(lambda a: tf.nn.approx_max_k(a, k)[0], jit_compile=True, autograph=False)(x)",
        "jax.lax.approx_max_k(x, k)[0]",
        dtypes=SINGLE,
    ),
    bare(
        "nn.batch_norm_with_global_normalization",
        [X, Operand("mean"), Operand("variance", low=0), Operand("beta"), Operand("gamma")],
        call((1, 1, 2, 1), *[(1,)] * 4, variance_epsilon=0.25, scale_after_normalization=True),
    ),
    bare_xy(
        "nn.normalize_moments",
        call((3, 2)),
        "tf.nn.normalize_moments(*tf.nn.sufficient_statistics(x, [0]))",
        outputs=2,
    ),
    bare("nn.compute_average_loss", [X, Operand("weights")], call((3,), (3,))),
    bare_xy("nn.scale_regularization_loss", call((2,))),
    *(
        bare(
            f"nn.{name}",
            [Operand("table"), Operand("biases"), X],
            grid((3, 2), (3,), (1, 2), remove_accidental_hits=[False, True]),
            f"tf.nn.{name}(table, biases, np.int64([[1]]), x, 2, 3, 1, {_SAMPLED}, **args)",
            dtypes=SINGLE,
        )
        for name in ("nce_loss", "sampled_softmax_loss")
    ),
    bare_xy("nn.crelu", call((3,)) + call((2, 2), axis=0)),
    bare_xy(
        "nn.isotonic_regression",
        grid((4,), decreasing=[True, False]) + call((2, 3), axis=0),
        "tf.nn.isotonic_regression(x, **args)[0]",
    ),
    _filter(
        "conv3d_transpose",
        call((1, 1, 2, 2, 1), (1, 2, 2, 1, 1), output_shape=[1, 1, 4, 4, 1], strides=[1, 2, 2]),
    ),
    bare_xy(
        "nn.max_pool_with_argmax",
        grid(_IMAGE, ksize=2, strides=1, padding=PADDINGS)
        + grid(
            (2, 2, 2, 1), ksize=2, strides=2, padding="VALID", include_batch_in_index=[False, True]
        ),
        "tf.nn.max_pool_with_argmax(x, **args)[0]",
    ),
    *(
        bare_xy(
            f"nn.{name}",
            grid(_IMAGE, overlapping=[False, True]),
            f"tf.nn.{name}(x, {_RATIO}, seed=1, **args)[0]",
        )
        for name in ("fractional_avg_pool", "fractional_max_pool")
    ),
]
