"""The layers that models are made of. Their calls are drawn, and networks are built from them."""

from tapecheck.ops.drawing import channels_first as rules
from tapecheck.ops.row import Op, Operand, X, call, grid
from tapecheck.ops.torch.making import layer

_WEIGHT, _BIAS = Operand("weight"), Operand("bias")
_SCALED = [X, _WEIGHT, _BIAS]
_INPUTS = {1: (1, 1, 6), 2: (1, 1, 3, 4), 3: (1, 1, 2, 3, 2)}


def _pools(rank: int) -> list[Op]:
    x, window = _INPUTS[rank], 4 if rank == 1 else 2
    plain = call(x, kernel_size=2)
    ragged = call(x, kernel_size=window, ceil_mode=True)
    padded = call(x, kernel_size=2, stride=2, padding=1, ceil_mode=True)
    uncounted = call(x, kernel_size=2, stride=1, padding=1, count_include_pad=False)
    dilated = call(x, kernel_size=2, stride=1, padding=1, dilation=2)
    average = rules.pool(rank).having(count_include_pad=(None, False))
    sizes = grid(x, output_size=[2, 1, 5])
    return [
        layer(f"avg_pool{rank}d", [X], plain + uncounted + padded + ragged, rule=average),
        layer(f"max_pool{rank}d", [X], plain + dilated + padded + ragged, rule=rules.pool(rank)),
        layer(f"lp_pool{rank}d", [X], grid(x, norm_type=2, kernel_size=2, ceil_mode=[False, True])),
        layer(f"adaptive_avg_pool{rank}d", [X], sizes, rule=rules.adaptive(rank)),
        layer(f"adaptive_max_pool{rank}d", [X], sizes, rule=rules.adaptive(rank)),
    ]


def _convolutions(rank: int) -> list[Op]:
    x, taps = (1, 2, *(4, 1, 1)[:rank]), (2, 1, 1)[:rank]
    whole, grouped = (x, (1, 2, *taps), (1,)), (x, (2, 1, *taps), (2,))
    return [
        layer(
            f"conv{rank}d",
            _SCALED,
            call(*whole)
            + call(*whole, padding="same", dilation=2)
            + call(*grouped, stride=2, padding=1, groups=2),
            rule=rules.convolution(rank),
        ),
        layer(
            f"conv_transpose{rank}d",
            _SCALED,
            call(x, (2, 1, *taps), (1,))
            + call(*grouped, stride=2, output_padding=1, groups=2, dilation=2),
            rule=rules.transposed(rank),
        ),
    ]


_ROWS_OF_THREE = (2, 3), (3,), (3,)
_MODES = ["nearest", "nearest-exact", "area", "bilinear", "bicubic"]
_HEADS = [(1, 1, 2, 2)] * 3

ROWS = [
    *(row for rank in _INPUTS for row in (*_pools(rank), *_convolutions(rank))),
    layer(
        "linear", _SCALED, call((2, 3), (2, 3), (2,)) + call((3,), (1, 3), (1,)), rule=rules.linear
    ),
    layer(
        "layer_norm",
        _SCALED,
        call(*_ROWS_OF_THREE) + call((1, 2, 2), (2, 2), (2, 2), eps=0.5),
        "F.layer_norm(x, weight.shape, weight, bias, **args)",
        rule=rules.over_the_last_axes,
    ),
    layer(
        "rms_norm",
        [X, _WEIGHT],
        call((2, 3), (3,), eps=1e-6) + call((1, 2, 2), (2, 2), eps=0.5),
        "F.rms_norm(x, weight.shape, weight, **args)",
        rule=rules.without_bias(rules.over_the_last_axes).having(eps=(1e-6,)),
    ),
    layer(
        "batch_norm",
        _SCALED,
        call((3, 2), (2,), (2,)) + call((2, 1, 3), (1,), (1,), eps=0.5),
        "F.batch_norm(x, None, None, weight, bias, training=True, **args)",
        rule=rules.by_channel,
    ),
    layer(
        "instance_norm",
        _SCALED,
        call((1, 2, 3), (2,), (2,)) + call((2, 1, 2, 2), (1,), (1,), eps=0.5),
        "F.instance_norm(x, None, None, weight, bias, **args)",
        rule=rules.by_channel.of_rank(3),
    ),
    layer(
        "group_norm",
        _SCALED,
        grid((1, 2, 3), (2,), (2,), groups=[1, 2]),
        "F.group_norm(x, groups, weight, bias)",
        rule=rules.in_groups,
    ),
    layer(
        "scaled_dot_product_attention",
        [Operand("query"), Operand("key"), Operand("value")],
        call(*_HEADS)
        + call(*_HEADS, scale=0.5, is_causal=True)
        + call((1, 2, 1, 2), *_HEADS[1:], enable_gqa=True),
        rule=rules.attention,
    ),
    layer(
        "interpolate",
        [X],
        grid(_INPUTS[2], size=[(2, 5)], mode=_MODES)
        + grid(_INPUTS[2], scale_factor=1.5, mode=_MODES[3:], align_corners=True)
        + grid(_INPUTS[2], size=[(2, 3)], mode=_MODES[3:], antialias=True)
        + call(_INPUTS[1], scale_factor=0.7, mode="linear")
        + call(_INPUTS[3], size=(3, 2, 3), mode="trilinear"),
        rule=rules.resized_image,
    ),
    layer(
        "pad",
        [X],
        grid(_INPUTS[2], pad=[(1, 2, 1, 0)], mode=["constant", "reflect", "replicate", "circular"])
        + call(_INPUTS[2], pad=(-1, 2), value=3.0),
        rule=rules.padded,
    ),
]
