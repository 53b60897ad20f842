"""The ops that models use most. Searches go to them first."""

USUAL = frozenset(
    """add multiply subtract matmul einsum gather embedding_lookup reshape transpose concat pad
    strided_slice reduce_sum reduce_mean reduce_max cumsum relu gelu silu tanh sigmoid softmax
    log_softmax bias_add moments batch_normalization l2_normalize conv1d conv2d depthwise_conv2d
    conv2d_transpose max_pool2d avg_pool2d sparse_softmax_cross_entropy_with_logits concatenate
    mean take Dense Conv1D Conv2D BatchNormalization LayerNormalization GroupNormalization
    RMSNormalization GRU LSTM MaxPooling2D GlobalAveragePooling1D Embedding linear layer_norm
    batch_norm group_norm rms_norm scaled_dot_product_attention adaptive_avg_pool2d
    cross_entropy binary_crossentropy""".split()  # noqa: SIM905
)
"""By the last part of their names."""


def is_usual(name: str) -> bool:
    return name.rpartition(".")[2] in USUAL
