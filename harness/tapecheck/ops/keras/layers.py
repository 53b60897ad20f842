"""The built-in layers. Their weights are one short operand, repeated until it fills them all."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.ops.arguments import Args
from tapecheck.ops.drawing import axes, indices, products, sliding
from tapecheck.ops.keras.making import row
from tapecheck.ops.row import (
    HALF,
    Call,
    Code,
    Op,
    Operand,
    Shape,
    X,
    Y,
    call,
    grid,
    operands_of,
    spell,
)
from tapecheck.ops.shape_rule import ShapeRule, unchanged

_WEIGHTS = Operand("kernel", is_weight=True)
# A prime, so that no two rows of a weight are alike.
_WEIGHTS_SHAPE = (7,)
# Arguments that go to the call, and not to the constructor.
_OPTIONS = ("training", "mask", "use_causal_mask", "query_mask", "reverse")
# Nor do these go to the constructor.
_OURS = ("remat", "ids")
# A layer keeps the policy under which it was made, and later scripts must not.
_UNDER_POLICY = """\
keras.config.set_dtype_policy("mixed_{dtype}")
try:
    {lines}
finally:
    keras.config.set_dtype_policy("float32")
class Model(keras.Layer):
    "A stateless call casts no weight to the policy's dtype. A call from within a model does."
    def call(self, *inputs, **options):
        return self.inner(*inputs, **options)
inner, block = block, Model()
block.inner, block.built = inner, True"""

_ROWS, _SEQUENCE, _IMAGE, _COLOURS = (2, 2), (1, 3, 2), (1, 2, 3, 1), (1, 2, 2, 3)
_SPATIAL = {"1D": (1, 4, 1), "2D": _IMAGE, "3D": (1, 2, 2, 2, 1)}
_MASK = np.array([[True, False, True]])
_UNIT = {"value_range": (0, 1)}


def _spatial_rules(rank: int) -> dict[str, ShapeRule]:
    pool = sliding.in_lower_case(sliding.pool(rank)).renamed(ksize="pool_size")
    return {
        f"Conv{rank}D": sliding.convolution_layer(rank).having(use_bias=(None, False)),
        **{f"{kind}Pooling{rank}D": pool for kind in ("Average", "Max")},
        **{f"Global{kind}Pooling{rank}D": sliding.global_pool(rank) for kind in ("Average", "Max")},
    }


_AFFINE = {"center": (None, False), "scale": (None, False), "epsilon": (None, 0.25)}
_RECURRENT = products.recurrent.having(go_backwards=(None, True), unroll=(None, True))
_RULES = {
    **{name: rule for rank in (1, 2, 3) for name, rule in _spatial_rules(rank).items()},
    **dict.fromkeys(["ELU", "LeakyReLU", "ReLU", "PReLU", "Identity"], unchanged.of_rank(2)),
    **dict.fromkeys(["Softmax", "UnitNormalization"], axes.along_features),
    **dict.fromkeys(["SimpleRNN", "LSTM"], _RECURRENT),
    "RMSNormalization": unchanged.of_rank(2).having(epsilon=(None, 0.25)),
    "GRU": _RECURRENT.having(reset_after=(None, False)),
    "Dense": products.dense.having(activation=(None, "tanh", "gelu"), use_bias=(None, False)),
    "BatchNormalization": axes.along_features.having(**_AFFINE, training=(True, False)),
    "LayerNormalization": axes.along_features.having(**_AFFINE),
    "GroupNormalization": axes.in_groups.having(**_AFFINE),
    "Embedding": indices.embedding,
}
_SUMS = re.compile("Normalization|GlobalAverage|Dense|Conv[12]D|Embedding|Softmax")


def _layer(
    name: str,
    calls: list[Call],
    inputs: str = "x",
    *,
    is_weighted: bool = False,
    data: Operand = X,
    after: str = "",
) -> Op:
    """`inputs` is what the layer is called with, and `after` picks from what it returns."""
    operands = operands_of(calls, [data, Y]) + [_WEIGHTS] * is_weighted
    calls = [Call(one.shapes + (_WEIGHTS_SHAPE,) * is_weighted, one.args) for one in calls]
    names = ", ".join(operand.name for operand in operands)

    def given(args: Args) -> str:
        return ("ids" if "ids" in args else inputs) + "".join(
            f", {key}={key}" for key in args if key in _OPTIONS
        )

    def spelling(args: Args) -> str:
        text = f"apply(block, {'kernel' if is_weighted else None}, {given(args)}){after}"
        return f"keras.remat(lambda {names}: {text})({names})" if "remat" in args else text

    def setup(made: Call, dtype: str) -> str:
        args = made.args
        settings = (f"{k}={spell(v)}" for k, v in args.items() if k not in _OPTIONS + _OURS)
        shapes = zip(operands, made.shapes, strict=True)
        lines = [
            "keras.utils.set_random_seed(1)",
            f"block = keras.layers.{name}({', '.join(settings)})",
            *(f"{x.name} = keras.KerasTensor({shape})" for x, shape in shapes if x is not _WEIGHTS),
            f"block({given(args)})",
        ]
        if dtype in HALF:
            return _UNDER_POLICY.format(dtype=dtype, lines="\n    ".join(lines))
        return "\n".join(lines)

    is_random = any("seed" in one.args for one in calls) or name == "SpectralNormalization"
    rule = _RULES.get(name)
    if rule and is_weighted and len(operands) > 1:
        rule = rule.beside(_WEIGHTS_SHAPE)
    rest: dict[str, Any] = {"spelling": spelling, "setup": setup, "random": is_random, "rule": rule}
    return row(
        f"layers.{name}", operands, calls, accumulates=bool(rule and _SUMS.search(name)), **rest
    )


def _weighted(name: str, calls: list[Call], inputs: str = "x", after: str = "") -> Op:
    """Its first call is also made under rematerialisation."""
    again = call(*calls[0].shapes, **calls[0].args, remat=True)
    return _layer(name, calls + again, inputs, is_weighted=True, after=after)


def _random(name: str, shape: Shape = _COLOURS, **args: object) -> Op:
    calls = call(shape, **args, seed=1, training=True)
    return _layer(name, calls, data=Operand("x", low=0, high=1))


def _recurrent(name: str, **args: object) -> Op:
    calls = call(_SEQUENCE, **args) + call(_SEQUENCE, **args, mask=_MASK)
    return _weighted(name, calls)


def _of_each_rank(rank: str, shape: Shape) -> list[Op]:
    def pools(prefix: str, **args: object) -> list[Op]:
        names = (f"{prefix}{kind}Pooling{rank}" for kind in ("Average", "Max"))
        return [_layer(name, call(shape, **args)) for name in names]

    window = {"kernel_size": 2, "padding": "same"}
    ones = [1] * (len(shape) - 2)
    sequence = (1, 2, *ones[1:], 2, 1)
    cropping = (0, 1) if rank == "1D" else ((0, 1),) * len(ones)
    return [
        _weighted(f"Conv{rank}", call(shape, filters=1, **window)),
        _weighted(f"Conv{rank}Transpose", call(shape, filters=1, strides=2, **window)),
        _layer(f"ConvLSTM{rank}", call(sequence, filters=1, **window), is_weighted=True),
        *pools("", pool_size=2, strides=1, padding="same"),
        *pools("Global"),
        *pools("Adaptive", output_size=2),
        _layer(f"Cropping{rank}", call(shape, cropping=cropping)),
        *(_layer(f"{name}{rank}", call(shape)) for name in ("UpSampling", "ZeroPadding")),
        _random(f"SpatialDropout{rank}", (1, *ones, 4), rate=0.5),
    ]


def _masks_a_step(x: Array, mask_value: float = 0) -> bool:
    """Such a step is meant to get no gradient, even where the layer's values are the identity's."""
    return bool((x == mask_value).all(axis=-1).any())


_HEADS = {"num_heads": 2, "key_dim": 1}
# `AugMix`, `CutMix` and `RandAugment` have no row: each takes half a minute to trace or compile.
_AUGMENTATIONS: dict[str, Args] = {
    "RandomBrightness": {"factor": 0.1, **_UNIT},
    "RandomColorDegeneration": {"factor": 0.5, **_UNIT},
    "RandomColorJitter": {"brightness_factor": 0.1, "contrast_factor": 0.1, **_UNIT},
    "RandomContrast": {"factor": 0.25, **_UNIT},
    "RandomCrop": {"height": 1, "width": 1},
    "RandomElasticTransform": {"scale": 0.25, **_UNIT},
    "RandomErasing": {"fill_value": 0.5, **_UNIT},
    "RandomFlip": {},
    "RandomGaussianBlur": _UNIT,
    "RandomGrayscale": {"factor": 1.0},
    "RandomHue": {"factor": 0.25, **_UNIT},
    "RandomInvert": _UNIT,
    "RandomPerspective": {"scale": 0.25},
    "RandomRotation": {"factor": 0.1},
    "RandomSaturation": {"factor": (0.25, 0.4), **_UNIT},
    "RandomSharpness": {"factor": 0.5, **_UNIT},
    "RandomShear": {"x_factor": 0.25},
    "RandomTranslation": {"height_factor": 0.25, "width_factor": 0.25},
    "RandomZoom": {"height_factor": 0.5},
    "Solarization": {"threshold_factor": (0.6, 0.6), **_UNIT},
}
_PLAIN: dict[str, list[Call]] = {
    **{name: call((3,)) for name in ("ELU", "LeakyReLU", "Identity")},
    **{name: call(_ROWS) for name in ("Flatten", "UnitNormalization", "ActivityRegularization")},
    "Activation": call((3,), activation="tanh"),
    "ReLU": call((3,)) + call((3,), max_value=2.0, negative_slope=0.25, threshold=0.5),
    "Softmax": call((1, 3)) + call((1, 3), mask=_MASK),
    "Permute": call(_SEQUENCE, dims=(2, 1)),
    "RepeatVector": call(_ROWS, n=2),
    "Reshape": call(_SEQUENCE, target_shape=(6,)),
    "Lambda": call((3,), function=Code("keras.ops.sin")),
    "Rescaling": call((3,), scale=0.5, offset=1.0),
    "Normalization": call(_ROWS, mean=0.5, variance=2.0),
    "Pipeline": call((3,), layers=Code("[keras.layers.Rescaling(0.5)]")),
    "CenterCrop": call(_IMAGE, height=2, width=2),
    "Resizing": call(_IMAGE, height=3, width=2),
    "AutoContrast": call((1, 2, 2, 1), **_UNIT),
    "MelSpectrogram": call((1, 8), fft_length=8, sequence_stride=4, num_mel_bins=2),
}
_IDS = "np.int32([[2, 0, 2]])"

ROWS = [
    *(op for rank, shape in _SPATIAL.items() for op in _of_each_rank(rank, shape)),
    *(_layer(name, calls) for name, calls in _PLAIN.items()),
    replace(_layer("Masking", call(_SEQUENCE)), disputed=_masks_a_step),
    *(_random(name, **args) for name, args in _AUGMENTATIONS.items()),
    _random("MixUp", (2, 2, 2, 1)),
    _random("Mosaic", (4, 2, 2, 1)),
    *(_random(name, (1, 6), rate=0.5) for name in ("Dropout", "AlphaDropout", "GaussianDropout")),
    _random("GaussianNoise", (1, 3), stddev=0.5),
    *(
        _layer(name, call(_ROWS, _ROWS), "[x, y]")
        for name in ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate")
    ),
    _layer("Dot", grid(_ROWS, _ROWS, axes=1, normalize=[False, True]), "[x, y]"),
    _weighted("Dense", grid(_ROWS, units=2, activation=[None, "tanh"])),
    _weighted("EinsumDense", call(_ROWS, equation="ab,bc->ac", output_shape=2, bias_axes="c")),
    _weighted("STFTSpectrogram", call((1, 6, 1), mode="psd", frame_length=4, frame_step=2)),
    _weighted("PReLU", call((1, 3))),
    *(
        _weighted(name, call(input_dim=3, output_dim=2), _IDS)
        for name in ("Embedding", "ReversibleEmbedding")
    ),
    *(
        _weighted(f"{kind}Conv{rank}", call(_SPATIAL[rank], **args, kernel_size=2))
        for kind, args in (("Depthwise", {}), ("Separable", {"filters": 1}))
        for rank in ("1D", "2D")
    ),
    _weighted("BatchNormalization", grid((3, 2), training=[True, False])),
    _weighted("GroupNormalization", call((1, 2, 2), groups=1)),
    *(_weighted(name, call((1, 3))) for name in ("LayerNormalization", "RMSNormalization")),
    _weighted("SpectralNormalization", call(_ROWS, layer=Code("keras.layers.Dense(2)"))),
    _weighted("TimeDistributed", call(_SEQUENCE, layer=Code("keras.layers.Dense(1)"))),
    *(_recurrent(name, units=1) for name in ("SimpleRNN", "GRU", "LSTM")),
    _recurrent("Bidirectional", layer=Code("keras.layers.SimpleRNN(1)")),
    _recurrent("RNN", cell=Code("[keras.layers.SimpleRNNCell(1), keras.layers.GRUCell(1)]")),
    *(
        _weighted(name, call((1, 2), units=2), f"x, [x / 2] * {states}", "[0]")
        for name, states in (("SimpleRNNCell", 1), ("GRUCell", 1), ("LSTMCell", 2))
    ),
    _weighted(
        "Attention", grid(_SEQUENCE, use_scale=True, use_causal_mask=[False, True]), "[x, x]"
    ),
    _weighted("AdditiveAttention", call(_SEQUENCE), "[x, x]"),
    _weighted(
        "MultiHeadAttention",
        call(_SEQUENCE, **_HEADS)
        + call(_SEQUENCE, **_HEADS, query_mask=_MASK)
        + call(_SEQUENCE, **_HEADS, use_causal_mask=True),
        "x / 4, x / 4",
    ),
    _weighted(
        "GroupQueryAttention",
        call(_SEQUENCE, head_dim=1, num_query_heads=2, num_key_value_heads=1),
        "x / 4, x / 4",
    ),
]
