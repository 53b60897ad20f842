"""The options that Keras's rows leave at one value."""

import re
from dataclasses import replace

from tapecheck.ops.arguments import Args
from tapecheck.ops.keras import layers
from tapecheck.ops.minor.making import each, rows
from tapecheck.ops.minor.numpy_like import MASK
from tapecheck.ops.row import SINGLE, Call, Code, Op

_FIRST = "data_format='channels_first'"
_PLANES = "keras.ops.transpose(image, (0, 3, 1, 2))"
_COLOURS = "keras.ops.transpose(colours, (0, 3, 1, 2))"
_HEADS = "cube[None], taps[None], cube[None]"

_ACTIVATIONS = f"""
{each("elu hard_shrink leaky_relu soft_shrink squareplus", "x, 0.875")}
{each("glu sparsemax", "m, 0")}
threshold(x, 1.0, 2.0)
"""
_OPS = f"""
{each("adaptive_average_pool adaptive_max_pool", f"steps, 2, {_FIRST}")}
{each("average_pool max_pool", f"steps, 2, {_FIRST}")}
{each("amax amin", "x, initial=1.0")}
{each("cholesky cholesky_inverse", "s, True")}
{each("nanpercentile nanquantile percentile quantile", "m, 0.6, 1, 'midpoint', True")}
{each("array_split split", "m, 3, 1", "[1]")}
{each("hsplit vsplit dsplit", "cube, [1]", "[1]")}
{each("diagonal trace", "cube, 1, 2, 0")}
{each("moveaxis swapaxes", "cube, -1, 0")}
{each("segment_max segment_min segment_prod segment_sum", "x, np.int32([0, 1, 1]), sorted=True")}
{each("linspace logspace", "p, q, 2, endpoint=False, axis=1")}
{each("layer_normalization rms_normalization", "m, axis=0, epsilon=0.25")}
append(m, n, 1)
associative_scan(keras.ops.add, m, True, 1)
average(m, 1, p)
batch_normalization(m, x[:2], p[:2], 0, epsilon=0.25)
broadcast_to(t, (2,))
categorical_crossentropy(np.float32([[1, 0, 0.5], [0, 1, 0.5]]), m, True, 0)
conv({_PLANES}, filters, {_FIRST})
conv_transpose(steps, taps, 2, 'same', 1)
conv_transpose({_PLANES}, filters, {_FIRST})
cross(a, b, 0, 0, 0)
depth_to_space(keras.ops.reshape(image, (1, 9, 1, 1)), 3, {_FIRST})
depthwise_conv({_PLANES}, filters, {_FIRST}, dilation_rate=2)
diagflat(x, 1)
diff(m, axis=0)
dot_product_attention({_HEADS}, a[None, None], scale=0.5)
dot_product_attention({_HEADS}, mask=np.tri(2, dtype=bool)[None, None])
einsum('ii', a)
extract_sequences(wave, 3, 2)
fold(cube[:1], (1, 3), (1, 2), (1, 2), (0, 1), (1, 2))
fori_loop(1, 2, lambda i, v: v * y, x)
full((2, 3), t)
geomspace(w, p[0], 2, False)
get_item(m, (1, slice(2)))
irfft((x, y), 5)
istft((m, n), 3, 1, 4, 3, None, False)
ldexp(x, 3)
logspace(x, y, 2, base=2)
meshgrid(x, y, indexing='ij')[1]
nan_to_num(x, 1.0, 2.0, 3.0)
norm(m, axis=1, keepdims=True)
normalize(x, epsilon=0.25)
pad(x, ((1, 2),), constant_values=0.5)
psnr(x, y, 2.0)
rearrange(m, 'i j -> (j i)')
rfft(x, 4)[1]
rot90(cube, 3, (2, 1))
round(x, 1)
scan(lambda v, i: (v * i + i,) * 2, t, x, 3, True, True)[1]
scatter(np.int32([[1], [0], [1]]), x, (2,))
select([~{MASK}], [x], y)
separable_conv({_PLANES}, filters, filters[:1, :1], 2, 'same', {_FIRST})
slice(m, [1, 0], [1, 2])
slice_update(m, [0, 1], a)
space_to_depth({_PLANES}, 3, {_FIRST})
sparse_categorical_crossentropy(np.int32([1, 0]), m, True)
squeeze(m[:1], 0)
stft(wave, 3, 1, 4, None, False)[1]
svd(a, True, False)
top_k(x, 1, False)[0]
trapezoid(m, dx=0.5, axis=0)
trapezoid(x, y)
unfold({_PLANES}, 1, 2, 1, 2)
unique(x)
unstack(m, 3, 1)[1]
vander(x, 4, True)
where(~{MASK}, x, t)
while_loop(lambda i, v: i < 2, lambda i, v: (i + 1, v * y), (0, x), 2)[1]
image.affine_transform({_PLANES}, np.float32([[1, 0, 1, 0, 1, 0, 0, 0]]), 'nearest',
    fill_value=0.5, {_FIRST})
image.crop_images({_PLANES}, 1, 0, target_height=1, target_width=2, {_FIRST})
image.extract_patches({_PLANES}, (2, 1), 2, 1, 'same', {_FIRST})
image.gaussian_blur({_PLANES}, (1, 3), (0.5, 2.0), {_FIRST})
image.map_coordinates(x, y[None], 0, 'reflect', 0.5)
image.pad_images({_PLANES}, 1, 0, target_height=4, target_width=4, {_FIRST})
image.resize({_PLANES}, (2, 4), antialias=True, crop_to_aspect_ratio=True, {_FIRST})
image.resize(image, (2, 4), pad_to_aspect_ratio=True, fill_value=0.5)
image.rgb_to_grayscale({_COLOURS}, {_FIRST})
image.scale_and_translate(m, (2, 2), p[:1], x[:1], (1,), 'linear', False)
image.sobel_edges({_PLANES}, {_FIRST})
image.ssim({_PLANES}, {_PLANES} ** 2, 2.0, 3, 1.0, 0.05, 0.25, {_FIRST})
"""

_LABELS = "np.float32([[1, 0, 1], [0, 1, 0]])"
_SMOOTHED = f"{_LABELS}, m, from_logits=True, label_smoothing=0.25, axis=0"
_LOSSES = f"""
{each("binary_crossentropy categorical_crossentropy", _SMOOTHED)}
binary_focal_crossentropy({_SMOOTHED}, apply_class_balancing=True, alpha=0.75)
categorical_focal_crossentropy({_SMOOTHED}, alpha=0.5, gamma=1.5)
{each("categorical_hinge hinge squared_hinge", f"{_LABELS}, m")}
cosine_similarity(m, n, 0)
dice(u, p, 0)
huber(x, y, 0.5)
sparse_categorical_crossentropy(np.int32([2, 0]), m, True, 0)
sparse_categorical_focal_crossentropy(np.int32([2, 0]), m, 0.5, 1.5, True, ignore_class=0)
tversky(u, p, 0.25, 0.75, 0)
"""

_CHANNELS_FIRST = {"data_format": "channels_first"}
_CELL: dict[str, object] = {
    "activation": "sigmoid",
    "recurrent_activation": "tanh",
    "use_bias": False,
}
_WINDOW: dict[str, object] = {
    "kernel_size": 3,
    "strides": 2,
    "padding": "same",
    "activation": "tanh",
}
_WARP = {"fill_mode": "constant", "fill_value": 0.5, "interpolation": "nearest"}
_DROPOUT: dict[str, object] = {"dropout": 0.5, "seed": 1, "training": True}
# For the layers whose names match: arguments to change in their first call. Each gives one call.
_CHANGES: list[tuple[str, Args]] = [
    (r"(Conv|Pooling|Padding).D|(Cropping|Sampling|Dropout)[23]D", _CHANNELS_FIRST),
    (r"^Conv.D$", {"activation": "tanh"}),
    (r"^Conv.DTranspose", _WINDOW | {"filters": 2, "strides": 1, "use_bias": False}),
    (r"^Conv.DTranspose", {"padding": "valid", "output_padding": 1}),
    (r"(Depthwise|Separable)Conv", _WINDOW | {"depth_multiplier": 2, "use_bias": False}),
    (r"(Depthwise|Separable)Conv", {"dilation_rate": 2, "padding": "same"}),
    (r"ConvLSTM", _CELL | {"filters": 2, "kernel_size": 1, "strides": 2, "padding": "valid"}),
    (r"ConvLSTM|^RNN", {"return_sequences": True, "go_backwards": True}),
    (r"^(LSTM|GRU)", _CELL),
    (r"^SimpleRNN", {"activation": "sigmoid", "use_bias": False}),
    (r"^(Conv)?(LSTM|GRU|SimpleRNN)(.D)?$", _DROPOUT | {"recurrent_dropout": 0.5}),
    (r"Attention", _DROPOUT),
    (r"^Attention", {"use_scale": False, "score_mode": "concat"}),
    (r"MultiHead", {"num_heads": 1, "key_dim": 2, "value_dim": 1, "output_shape": 1}),
    (r"GroupQuery", {"head_dim": 2, "num_query_heads": 4, "num_key_value_heads": 2}),
    (r"MultiHead|GroupQuery", {"use_bias": False, "use_gate": True, "sliding_window": 2}),
    (r"^(Einsum)?Dense|^Embedding", {"lora_rank": 1, "lora_alpha": 2}),
    (r"^EinsumDense", {"equation": "ab,cb->ac", "output_shape": 3, "activation": "tanh"}),
    (r"Embedding", {"mask_zero": True, "input_dim": 4, "output_dim": 1}),
    (r"^BatchNorm", {"momentum": 0.5}),
    (r"^GroupNorm", {"axis": 1}),
    (r"^Normalization", {"axis": None, "mean": 1.0, "variance": 0.5, "invert": True}),
    (r"Adaptive", {"output_size": 3}),
    (r"Cropping", {"cropping": 0}),
    (r"UpSampling", {"size": 3}),
    (r"UpSampling2D", {"interpolation": "bilinear"}),
    (r"ZeroPadding", {"padding": 2}),
    (r"Dropout", {"rate": 0.25}),
    (r"^(Alpha)?Dropout", {"noise_shape": (1, 1)}),
    (r"GaussianNoise", {"stddev": 0.25}),
    (r"^Activation", {"activation": "sigmoid"}),
    (r"Bidirectional", {"merge_mode": "mul"}),
    (r"CenterCrop|^Resizing", {"height": 1, "width": 4}),
    (r"^Resizing", {"interpolation": "bicubic", "antialias": True, "crop_to_aspect_ratio": True}),
    (r"^Resizing", {"pad_to_aspect_ratio": True, "fill_value": 0.5}),
    (r"Concatenate", {"axis": 0}),
    (r"^Dot", {"axes": -1}),
    (r"^ELU", {"alpha": 0.5}),
    (r"LeakyReLU", {"negative_slope": 0.5}),
    (r"PReLU", {"shared_axes": [1]}),
    (r"Lambda", {"function": Code("keras.ops.roll"), "arguments": Code("{'shift': 1}")}),
    (r"Masking", {"mask_value": 9.0}),
    (r"MelSpec", {"fft_length": 6, "sequence_stride": 2, "sequence_length": 4, "num_mel_bins": 1}),
    (r"MelSpec", {"window": "hamming", "sampling_rate": 8000, "min_freq": 0.0, "max_freq": 3000.0}),
    (r"MelSpec", {"top_db": 40.0, "mag_exp": 1.0, "min_power": 1e-6, "ref_power": 2.0}),
    (r"MelSpec", {"power_to_db": False}),
    (r"STFT", {"mode": "real", "frame_length": 3, "frame_step": 1, "fft_length": 4}),
    (r"STFT", {"window": "hamming", "periodic": True, "scaling": "spectrum", "padding": "same"}),
    (r"RepeatVector", {"n": 3}),
    (r"Rescaling", {"scale": 2.0}),
    (r"Reshape", {"target_shape": (2, -1)}),
    (r"SpectralNorm", {"power_iterations": 2}),
    (r"Random(Brightness|ColorDeg|Contrast|Erasing|Hue|Sharpness|Rotation)", {"factor": 0.4}),
    (r"Random(Saturation|Invert|Grayscale|Gaussian|Perspective|Elastic)", {"factor": 0.9}),
    (r"Random(Elastic|Rotation|Shear|Translation|Zoom)", _WARP),
    (r"Random(Translation|Zoom)", {"height_factor": 0.4, "width_factor": 0.1}),
    (r"Random(Elastic|Perspective)", {"scale": 0.5}),
    (r"RandomShear", {"x_factor": 0.1, "y_factor": 0.25}),
    (r"RandomGaussian", {"kernel_size": 1, "sigma": 0.5}),
    (r"RandomColorJitter", {"brightness_factor": 0.2, "contrast_factor": 0.2, "hue_factor": 0.1}),
    (r"RandomCrop", {"height": 2, "width": 2}),
    (r"Random(Bright|Color|Contrast|E|Gauss|Hue|Inv|Sat|Sharp)|Solar", {"value_range": (-1, 2)}),
    (r"Solarization", {"addition_factor": 0.25, "threshold_factor": (0.8, 0.8)}),
    (r"^Conv.DTranspose", {"strides": 1, "dilation_rate": 2}),
    (r"ConvLSTM", {"dilation_rate": 2}),
    (r"^RNN", {"unroll": True, "zero_output_for_mask": True}),
    (r"RandomFlip", {"mode": "vertical"}),
    (r"Random(Color|Crop|E|Flip|G|Hue|Inv|Persp|Rot|S|T|Z)|MixUp", _CHANNELS_FIRST),
]


def _changed(call: Call, changes: Args) -> Call:
    image, *others = call.shapes
    if "data_format" in changes:
        image = (image[0], image[-1], *image[1:-1])
    return Call((image, *others), {**call.args, **changes})


def _with_options(layer: Op) -> list[Op]:
    name = layer.name.rpartition(".")[2]
    changes = [changes for pattern, changes in _CHANGES if re.search(pattern, name)]
    calls = list(dict.fromkeys(_changed(layer.calls[0], one) for one in changes))
    # LoRA freezes the first weights, which each back end has drawn in its own way.
    is_random = layer.random or any({"seed", "lora_rank"} & set(call.args) for call in calls)
    plain = replace(layer, dtypes=SINGLE, rule=None, accumulates=False, is_minor=True)
    return [replace(plain, calls=calls, random=is_random)] if calls else []


ROWS = [
    *rows("keras.ops", _ACTIVATIONS + _OPS, dtypes=SINGLE),
    *rows("keras.activations", _ACTIVATIONS + "relu(x, threshold=1.0)", dtypes=SINGLE),
    *rows("keras.losses", _LOSSES, dtypes=SINGLE),
    *(op for layer in layers.ROWS for op in _with_options(layer)),
]
