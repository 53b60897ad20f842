"""TensorFlow's other functions, and the options that its rows leave at one value."""

from tapecheck.ops.minor.making import each, rows
from tapecheck.ops.row import SINGLE, bare_xy, call

_SPARSE = "tf.SparseTensor([[0, 0], [0, 1], [1, 1]], x, [2, 2])"
_IDS = "tf.SparseTensor([[0, 0], [0, 1], [2, 0]], np.int64([1, 0, 1]), [3, 2])"
_WEIGHTS = "tf.SparseTensor([[0, 0], [0, 1], [2, 0]], p, [3, 2])"
_RAGGED = "tf.RaggedTensor.from_row_splits(x, [0, 2, 3])"
_FRACTIONAL = "nn.fractional_avg_pool nn.fractional_max_pool"
_ONES = "[1, 1, 1, 1]"

_OPS = f"""
guarantee_const(x)
{each("realdiv truediv", "x, y")}
{each("identity_n tuple", "[x, y]", "[1]")}
math.accumulate_n([x, y])
case([(tf.constant(False), lambda: x * y)], lambda: x * x)
case([(tf.constant(True), lambda: x * y)], lambda: x, True, True)
conv(image, filters, [1, 1, 1, 1], 'SAME')
custom_gradient(lambda v: (v * v, lambda g: 2 * v * g))(x)
extract_volume_patches(image[None], [1, 1, 2, 2, 1], [1] * 5, 'VALID')
extract_volume_patches(image[None], [1, 1, 2, 3, 1], [1, 1, 2, 2, 1], 'SAME')
foldr(lambda v, i: tf.sin(v) * i, x)
foldr(lambda v, i: v * i + i, x, t)
one_hot([2, 0], 3, t, w)
one_hot([1, 1], 2, t, w, 0)
ragged_fill_empty_rows([0, 0, 2], x, 4, t).output_values
saturate_cast(x, x.dtype)
space_to_batch_nd(steps, [2], [[0, 0]])
space_to_batch_nd(steps, [3], [[1, 1]])
unique_with_counts(x)[0]
clip_by_global_norm([x, y], w, p[0])[0][0]
matmul(a, m, a_is_sparse=True, b_is_sparse=True)
linalg.matvec(m, x, a_is_sparse=True, b_is_sparse=True)
linalg.lstsq(m, a, fast=True)
linalg.lu_matrix_inverse(s, [0, 1])
linalg.lu_reconstruct(s, [0, 1])
linalg.lu_solve(s, [0, 1], b)
math.bincount([2, 0, 2], x)
math.bincount([1, 0, 4], x, 3, 4)
math.confusion_matrix([1, 0, 1], [1, 1, 1], weights=x, dtype=x.dtype)
math.confusion_matrix([0, 2, 1], [0, 1, 1], 4, x, x.dtype)
math.segment_prod(m, [1, 1])
nn.atrous_conv2d(image, filters, 3, 'SAME')
nn.atrous_conv2d_transpose(image, filters, [1, 3, 3, 1], 3, 'SAME')
{each("nn.avg_pool nn.max_pool", "steps, 2, 1, 'VALID'")}
{each("nn.avg_pool nn.max_pool", "image, 3, 2, 'SAME'")}
nn.compute_average_loss(x, p, 8)
nn.conv1d_transpose(steps, taps, [1, 5, 2], 1, 'VALID')
nn.conv3d_transpose(image[None], filters[None], [1, 1, 4, 4, 1], 1, 'VALID')
nn.conv_transpose(image, filters, [1, 3, 3, 1], 1)
nn.conv_transpose(image, filters, [1, 6, 6, 1], 2, 'VALID')
nn.convolution(steps, taps, 2, 'SAME')
nn.convolution(steps, taps, dilations=2)
nn.depthwise_conv2d_backprop_filter(image, [2, 2, 1, 1], image * image, {_ONES}, 'SAME')
nn.depthwise_conv2d_backprop_filter(image, [1, 1, 1, 1], filters[None, ..., 0], [1, 2, 2, 1],
    'VALID')
nn.depthwise_conv2d_backprop_input([1, 3, 3, 1], filters, image, {_ONES}, 'SAME')
nn.depthwise_conv2d_backprop_input([1, 6, 6, 1], filters, image, [1, 2, 2, 1], 'VALID')
nn.embedding_lookup_sparse(m, {_IDS}, {_WEIGHTS}, allow_fast_lookup=True)
nn.erosion2d(image, filters[..., 0], [1, 2, 1, 1], 'VALID', 'NHWC', [1, 1, 2, 1])
nn.experimental.general_dropout(x, 0.5, lambda shape, dtype: tf.constant([0.7, 0.2, 0.9], dtype))
nn.experimental.stateless_dropout(m, 0.25, [1, 2], noise_shape=[1, 3])
{each(_FRACTIONAL, "image, [1, 1.4, 1, 1], True, seed=1", "[0]")}
nn.max_pool_with_argmax(image, 3, 1, 'SAME')[0]
nn.normalize_moments(w + 1, x, p, t)[0]
nn.pool(steps, [2], 'AVG', [2])
nn.safe_embedding_lookup_sparse(m, {_IDS}, {_WEIGHTS}, 'sum', 1, 1.1, allow_fast_lookup=True)
nn.separable_conv2d(image, filters, filters[:1, :1], [1, 2, 2, 1], 'SAME')
nn.separable_conv2d(image, filters, filters[:1, :1], {_ONES}, 'SAME', dilations=[2, 1])
nn.sufficient_statistics(m, [1], t, True)[2]
nn.with_space_to_batch(steps, [2], 'VALID', lambda v, *_: v * v)
nn.with_space_to_batch(steps, [3], 'SAME', lambda v, *_: v * v, [1, 1, 1], [1])
{each("signal.fftshift signal.ifftshift", "m, 1")}
signal.idct(x, n=4)
signal.inverse_mdct(a, None, 'ortho')
signal.inverse_stft(tf.complex(m, n), 3, 1, 4, None)
signal.kaiser_bessel_derived_window(6, w, w.dtype)
signal.kaiser_window(5, w, w.dtype)
signal.mdct(wave, 8, None, norm='ortho')
sparse.add({_SPARSE}, {_SPARSE}, 0.01).values
sparse.bincount(np.int32([2, 0, 2]), x).values
sparse.expand_dims({_SPARSE}).values
sparse.expand_dims({_SPARSE}, 0).values
sparse.map_values(tf.sin, {_SPARSE}).values
sparse.map_values(tf.multiply, {_SPARSE}, t).values
sparse.mask(tf.IndexedSlices(x, tf.constant([0, 2, 5])), [2]).values
sparse.reshape({_SPARSE}, [4]).values
sparse.reshape({_SPARSE}, [1, -1]).values
sparse.reset_shape({_SPARSE}).values
sparse.reset_shape({_SPARSE}, [3, 3]).values
sparse.retain({_SPARSE}, [False, True, True]).values
sparse.sampled_addmm(tf.constant([[0, 1], [1, 0]]), x[:2], tf.constant([2, 2]), a, b)[1]
sparse.sampled_addmm(tf.constant([[0, 0], [1, 0]]), x[:2], tf.constant([2, 2]), a, b, t, w)[1]
sparse.slice({_SPARSE}, [0, 0], [1, 2]).values
sparse.transpose({_SPARSE}, [0, 1]).values
ragged.boolean_mask(m, [[True, False, True], [False, False, True]]).values
ragged.boolean_mask(m, [True, False])
ragged.map_flat_values(tf.sin, {_RAGGED}).values
ragged.map_flat_values(tf.multiply, {_RAGGED}, t).values
ragged.stack([x, y[:2]]).values
ragged.stack_dynamic_partitions(x, [1, 0, 1], 2).values
ragged.stack_dynamic_partitions(x, [2, 0, 0], 4).values
random.stateless_normal([2, 3], [1, 2], x, p, x.dtype)
random.stateless_truncated_normal([2, 3], [1, 2], x, p, x.dtype)
random.stateless_uniform([2, 3], [1, 2], -p, q, p.dtype)
"""

_IMAGES = """
adjust_brightness(image, t)
adjust_contrast(image, 0.5)
adjust_gamma(u, 1.5, w)
central_crop(image, 0.7)
convert_image_dtype(image, tf.float64)
crop_and_resize(image, [[-0.2, 0.1, 0.9, 0.8]] * 2, [0, 0], [2, 2], extrapolation_value=0.5)
crop_to_bounding_box(image, 1, 0, 1, 3)
pad_to_bounding_box(image, 1, 0, 4, 3)
psnr(image, image * image, 2.0)
resize_with_crop_or_pad(image, 2, 4)
resize_with_pad(image, 2, 4, 'bicubic', True)
ssim(image, image * image, 2.0, 3, 1.0, 0.05, 0.25, True)
stateless_random_brightness(colours, 0.5, [3, 4])
stateless_random_contrast(colours, 0.25, 2.0, [3, 4])
stateless_random_crop(image, [1, 2, 2, 1], [3, 4])
"""

# The seed makes the numbers the same on every eager run. Setting it empties the cache of kernels.
_SEEDED = """
normal([2, 3], x, p, x.dtype)
truncated_normal([2, 3], x, p, x.dtype)
gamma([2], 2.5, p, p.dtype)
shuffle(m)
"""

_COMPILED = """
approx_top_k(x, 2)[0]
approx_top_k(m, 1, 0, 0.5, False, 2, False)[0]
math.approx_min_k(x, 2)[0]
math.approx_min_k(m, 1, 0, 0.5, 2, False)[0]
"""
_COMPILING = "tf.function(lambda: {}, jit_compile=True, autograph=False)()"

ROWS = [
    *rows("tf", _OPS),
    # By their kernels' names, since a rule has other tapes imitate these functions and their lack.
    bare_xy("truncatemod", call((3,), (3,)), "tf.raw_ops.TruncateMod(x=x, y=y)", is_minor=True),
    bare_xy("unique", call((3,)), "tf.raw_ops.Unique(x=x)[0]", is_minor=True),
    *rows("tf.random", _SEEDED, "tf.random.set_seed(1) or {}", slowness=50),
    *rows("tf", _COMPILED, _COMPILING, dtypes=SINGLE),
    *rows("tf.image", _IMAGES, dtypes=SINGLE),
]
