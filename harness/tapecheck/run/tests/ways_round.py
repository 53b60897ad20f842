"""The ways round the first defects of the catalogue, as a user would write them."""

from math import e, gamma, pi
from typing import NamedTuple

from scipy import special, stats


class Way(NamedTuple):
    """Two spellings of one function of `x`, and the true gradient of its sum."""

    x: object
    dtype: str
    broken: str
    mended: str
    true: object
    backend: str = "tensorflow"
    """Of Keras."""


def widened(x, dtype, broken, true, wide="float64"):
    return Way(x, dtype, broken, f"(lambda x: {broken})(cast(x, '{wide}'))", true)


def slope(f, x):
    return (f(x + 1e-6) - f(x - 1e-6)) / 2e-6


_MAP = "jax.lax.map(lambda a: {}, jnp.ones((2, 4, 32, 32, 12), x.dtype))"
_XLOGY = "special.xlogy(0.0, {})"
_XLOG1PY = "special.xlog1py(0.0, {})"
_JAX = {
    "broadcast-bfloat16": widened(
        [0] * 4, "bfloat16", "jnp.ones((6, 25, 20, 4), x.dtype) + x", 3000, "float32"
    ),
    "broadcast-float16-loop": Way(
        [[[0]]],
        "float16",
        _MAP.format("(a - x) / 2"),
        _MAP.format("(a - cast(x, 'float32')).astype(a.dtype) / 2"),
        -49152,
    ),
    "scatter-add-bfloat16": widened([0], "bfloat16", "x[jnp.zeros(3000, int)]", 3000, "float32"),
    "gelu-huge": Way(300, "float16", "jax.nn.gelu(x)", "jax.nn.gelu(x, approximate=False)", 1),
    "xlogy-zero": Way(
        0, "float32", _XLOGY.format("x"), _XLOGY.format("jnp.where(x == 0, 1.0, x)"), 0
    ),
    "xlog1py-zero": Way(
        -1, "float32", _XLOG1PY.format("x"), _XLOG1PY.format("jnp.where(x == -1, 0.0, x)"), 0
    ),
    "divide-range": widened(1e-20, "float32", "1e-20 / x", -1e20),
    "logsumexp-zero-weight": Way(
        [0, 1],
        "float32",
        "jax.nn.logsumexp(jnp.array([1.0, 0.0]), b=x)",
        "jnp.log(jnp.sum(x * jnp.exp(jnp.array([1.0, 0.0]) - 1))) + 1",
        [e, 1],
    ),
    "norm-tiny": widened([3e-25, 4e-25], "float32", "jnp.linalg.vector_norm(x)", [0.6, 0.8]),
    "hyp1f1-negative": widened(
        3.875,
        "float32",
        "special.hyp1f1(x, 1.25, -9.0)",
        slope(lambda a: special.hyp1f1(a, 1.25, -9.0), 3.875),
    ),
    "hyp1f1-zero": Way(
        0,
        "float64",
        "special.hyp1f1(x, 2.0, 1.5)",
        "special.hyp1f1(x + 1e-6, 2.0, 1.5)",
        slope(lambda a: special.hyp1f1(a, 2.0, 1.5), 0),
    ),
    "betainc-edge": Way(
        0, "float32", "special.betainc(1.0, 2.0, x)", "special.betainc(1.0, 2.0, x + 1e-6)", 2
    ),
    "betaln-tiny": Way(
        1e-20,
        "float32",
        "special.betaln(x, 1e-20)",
        "special.gammaln(x) + special.gammaln(1e-20) - special.gammaln(x + 1e-20)",
        -5e19,
    ),
    "boxcox-zero": Way(
        0, "float64", f"special.boxcox({e}, x)", f"special.boxcox({e}, x + 1e-6)", 0.5
    ),
    "dawsn-huge": Way(1e4, "float32", "special.dawsn(x)", "1 / (2 * x) + 1 / (4 * x**3)", -5e-9),
    "expi-float16": widened(
        1, "float16", "special.expi(x) ** 2 / 2", e * special.expi(1), "float32"
    ),
    "gammainc-half": widened(
        200,
        "bfloat16",
        "special.gammainc(jnp.full_like(x, 200), x)",
        stats.gamma.pdf(200, 200),
        "float32",
    ),
    "gammainc-zero": Way(
        0, "float32", "special.gammainc(1.0, x)", "special.gammainc(1.0, x + 1e-6)", 1
    ),
    "gennorm-cdf-zero": Way(
        0,
        "float64",
        "jax.scipy.stats.gennorm.cdf(x, 2.0)",
        "jax.scipy.stats.gennorm.cdf(x + 1e-12, 2.0)",
        1 / gamma(0.5),
    ),
    "i1e-huge": Way(
        1e8,
        "float32",
        "special.i1e(x)",
        "(1 - 3 / (8 * x)) / jnp.sqrt(2 * jnp.pi * x)",
        -0.5e-12 / (2 * pi) ** 0.5,
    ),
    "i0e-huge": Way(
        1e8,
        "float32",
        "special.i0e(x)",
        "(1 + 1 / (8 * x)) / jnp.sqrt(2 * jnp.pi * x)",
        -0.5e-12 / (2 * pi) ** 0.5,
    ),
}

_ARRAY = "tf.function(lambda x: {})(x)".format
_UNSTACKED = "tf.TensorArray(x.dtype, 3).unstack(x)"
# Whatever the mask, the slope at 1 is the value. So the gradient of this is 0.
_MASKED = "(lambda y: y - x * tf.stop_gradient(y))(tf.recompute_grad(lambda a: {})(x))".format
_NORMALISED = "tf.nn.batch_normalization(x * 0 + 1000, 0, x, None, x * 0 + 1000, 0)"
_TENSORFLOW = {
    "xla-divide-range": widened(
        20,
        "float16",
        "tf.function(lambda x: x / (1 + x * x), jit_compile=True)(x)",
        -399 / 401**2,
        "float32",
    ),
    "bias-add-bfloat16": Way(
        [0] * 4,
        "bfloat16",
        "tf.nn.bias_add(tf.ones((3000, 4), x.dtype), x)",
        "tf.ones((3000, 4), x.dtype) + x",
        3000,
    ),
    "gelu-huge": widened(300, "float16", "tf.nn.gelu(x, approximate=True)", 1),
    "mean-float16-count": widened(
        [1] * 2**16, "float16", "tf.reduce_mean(x) * 1024", 1 / 64, "float32"
    ),
    "sum-of-squares-float16": widened(
        [10] * 1024, "float16", "tf.math.reduce_euclidean_norm(x)", 1 / 32, "float32"
    ),
    "batch-normalization-range": widened(2500, "float16", _NORMALISED, -4),
    "gather-bfloat16": Way(
        [0],
        "float32",
        "tf.gather(1 * cast(x, 'bfloat16'), [0] * 3000)",
        "cast(tf.gather(x, [0] * 3000), 'bfloat16')",
        3000,
    ),
    "tensor-array-gather-repeats": Way(
        [1, 2, 3],
        "float32",
        _ARRAY(f"{_UNSTACKED}.gather([0, 0, 2])"),
        _ARRAY(f"tf.gather({_UNSTACKED}.stack(), [0, 0, 2])"),
        [2, 0, 1],
    ),
    "transpose-negative-axis-crash": Way(
        [[1, 2]],
        "float32",
        "tf.transpose(x, [-1, 0])",
        "tf.transpose(x, [axis % 2 for axis in (-1, 0)])",
        1,
    ),
    "weighted-cross-entropy-zero": Way(
        0,
        "float32",
        "tf.nn.weighted_cross_entropy_with_logits(1.0, x, 3.0)",
        "(1 - 1.0) * x + (1 + (3.0 - 1) * 1.0) * tf.nn.softplus(-x)",
        -1.5,
    ),
    "recompute-grad-random": Way(
        [1] * 64,
        "float32",
        _MASKED("tf.nn.dropout(a, 0.5)"),
        _MASKED("tf.nn.experimental.stateless_dropout(a, 0.5, [1, 2])"),
        0,
    ),
    "silu-beta-shape": Way(
        [0, 0],
        "float32",
        "tf.nn.silu(tf.constant([2.0, 4.0]), x)",
        "[2.0, 4.0] * tf.sigmoid(x * [2.0, 4.0])",
        [1, 4],
    ),
    "reduce-std-one-element": Way(
        [1], "float32", "tf.math.reduce_std(x)", "tf.sqrt(tf.math.reduce_variance(x) + 1e-12)", 0
    ),
    "reduce-std-tiny": widened([1e-5, 3e-5], "float16", "tf.math.reduce_std(x)", [-0.5, 0.5]),
}

_DENSE = (
    "called(layers.Dense(4, dtype='mixed_bfloat16'{}),"
    " ops.ones((6, 25, 20, 1)), ops.ones((1, 4)){})"
).format
_TABLE = "called(layers.Embedding(1, 1, dtype='{}'), ops.zeros(3000, 'int32'), x)".format
_POOLED = "layers.GlobalAveragePooling2D(dtype='{}')(ops.tile(x, (1, 256, 256, 1))) * 1024".format
_KERAS = {
    "bias-bfloat16": Way(
        [0] * 4,
        "float32",
        _DENSE("", ", x"),
        f"ops.cast({_DENSE(', use_bias=False', '')}, 'float32') + x",
        3000,
        "jax",
    ),
    "lookup-half": Way([[0]], "float32", _TABLE("mixed_bfloat16"), _TABLE("float32"), 3000, "jax"),
    "mean-float16-count": Way(
        [[[[1]]]], "float32", _POOLED("mixed_float16"), _POOLED("float32"), 1024
    ),
    "relu-slope-zero": Way(
        0,
        "float32",
        "keras.activations.relu(x, negative_slope=1.0, max_value=6.0)",
        "ops.minimum(ops.leaky_relu(x, 1.0), 6.0)",
        1,
    ),
}

_RRELU = (
    "(lambda y: y + x * y.detach())("
    "torch.utils.checkpoint.checkpoint(F.rrelu, x, 0.1, 0.9, True, use_reentrant=False{}))"
).format
_ATTENTION = (
    "torch.nn.MultiheadAttention(1, 1)("
    "x, x, x, attn_mask=torch.tensor([[True, True], [False, False]]){})[0][1] * 0"
).format
_DET = "torch.func.grad(lambda x: {})(x)".format
_PYTORCH = {
    "rrelu-checkpoint": Way([-1] * 64, "float32", _RRELU(""), _RRELU(", early_stop=False"), 0),
    "attention-masked-row": Way(
        [[1], [2]], "float32", _ATTENTION(""), _ATTENTION(", need_weights=False"), 0
    ),
    "index-half-accumulation": widened(
        [0], "bfloat16", "x[torch.zeros(3000, dtype=int)]", 3000, "float32"
    ),
    "svd-equal-singular-values": Way(
        [[1, 0], [0, 1]],
        "float64",
        _DET("torch.linalg.det(x)"),
        _DET("torch.linalg.slogdet(x)[1].exp()"),
        [[1, -1], [-1, 1]],
    ),
}

WAYS = {
    f"{framework}-{name}": way
    for framework, ways in {
        "jax": _JAX,
        "tf": _TENSORFLOW,
        "keras": _KERAS,
        "torch": _PYTORCH,
    }.items()
    for name, way in ways.items()
}
