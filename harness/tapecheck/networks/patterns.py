"""What models are made of: the ops that they use most, and a few that are no row of the table."""

from tapecheck.ops.row import Op, X, Y, call
from tapecheck.ops.shape_rule import ShapeRule, giving, unchanged

USUAL = frozenset(
    """add multiply subtract matmul einsum gather embedding_lookup reshape transpose concat pad
    strided_slice reduce_sum reduce_mean reduce_max cumsum relu gelu silu tanh sigmoid softmax
    log_softmax bias_add moments batch_normalization l2_normalize conv1d conv2d depthwise_conv2d
    conv2d_transpose max_pool2d avg_pool2d sparse_softmax_cross_entropy_with_logits concatenate
    mean take Dense Conv1D Conv2D BatchNormalization LayerNormalization GroupNormalization
    RMSNormalization GRU LSTM MaxPooling2D GlobalAveragePooling1D linear layer_norm batch_norm
    group_norm rms_norm scaled_dot_product_attention adaptive_avg_pool2d""".split()  # noqa: SIM905
)
"""By the last part of their names."""

FLAT = frozenset(
    """floor ceil round rint trunc sign floordiv floor_divide nextafter imag angle pow power
    float_power""".split()  # noqa: SIM905
)
"""Behind these a gradient is zero, or at most values undefined, and nothing else could be seen."""

STAND_INS = {"curve": "x / (1 + x * x)", "weigh": "x * y"}
"""If a failure stays when one of these takes an op's place, any op would do."""

_PAIR = ShapeRule(lambda _, shape: giving(shape, shape, shape), unchanged.ranks)
PATTERNS = {
    "weigh": Op("weigh", [X, Y], None, call((), ()), rule=_PAIR),
    **{
        name: Op(name, [X], None, call(()), rule=unchanged) for name in ("curve", "mask", "dropout")
    },
}
"""Each framework spells a mask and a dropout."""
