"""Shape rules for pools and convolutions, with channels last."""

from dataclasses import dataclass, replace

from tapecheck.ops.call import Call, Shape
from tapecheck.ops.shape_rule import CallChoices, ShapeRule, giving, shape_rule

_WIDEST_POOL, _WIDEST_FILTER = 7, 4


@dataclass(frozen=True)
class Slide:
    """For each spatial axis: a window's size, its stride, its dilation and its positions."""

    window: list[int]
    strides: list[int]
    rates: list[int]
    extent: list[int]
    padding: str


def _slide(choose: CallChoices, sizes: Shape, widest: int, *, dilates: bool = False) -> Slide:
    """With padding, a window may be wider than the input. No kernel both strides and dilates."""
    padding = choose.of(("VALID", "SAME", "SAME"))
    is_dilated = dilates and choose.of((False, False, True))
    rows = []
    for size in sizes:
        rate, stride = (choose.number(1, 2), 1) if is_dilated else (1, choose.of((1, 1, 2, 3)))
        room = 2 * size if padding == "SAME" and size > 1 else (size - 1) // rate + 1
        window = choose.number(1, min(room, widest))
        starts = size if padding == "SAME" else size - (window - 1) * rate
        rows.append((window, stride, rate, -(-starts // stride)))
    window_sizes, strides, rates, extent = map(list, zip(*rows, strict=True))
    return Slide(window_sizes, strides, rates, extent, padding)


def _whole(per_axis: list[int]) -> list[int]:
    """With the batch and the channels."""
    return [1, *per_axis, 1]


def _unless_ones(rates: list[int]) -> list[int] | None:
    return rates if max(rates) > 1 else None


def pool(rank: int) -> ShapeRule:
    @shape_rule(rank + 2, rank + 2)
    def rule(choose: CallChoices, shape: Shape) -> Call:
        it = _slide(choose, shape[1:-1], _WIDEST_POOL)
        result = (shape[0], *it.extent, shape[-1])
        return giving(result, shape, ksize=it.window, strides=it.strides, padding=it.padding)

    return rule


def of_any_rank(*rules: ShapeRule) -> ShapeRule:
    """From the rules for one, two and three spatial axes."""
    return shape_rule(3, 5)(lambda choose, shape: rules[len(shape) - 3].draw(choose, shape))


any_pool = of_any_rank(pool(1), pool(2), pool(3))


def global_pool(rank: int) -> ShapeRule:
    @shape_rule(rank + 2, rank + 2)
    def rule(choose: CallChoices, shape: Shape) -> Call:
        keepdims = choose.of((None, True))
        return giving((shape[0], *[1] * rank * bool(keepdims), shape[-1]), shape, keepdims=keepdims)

    return rule


@shape_rule(1, 3)
def reduce_window(choose: CallChoices, shape: Shape) -> Call:
    it = _slide(choose, shape, _WIDEST_POOL)
    sizes = {"window_dimensions": tuple(it.window), "window_strides": tuple(it.strides)}
    return giving(it.extent, shape, **sizes, padding=it.padding)


def convolution(rank: int) -> ShapeRule:
    @shape_rule(rank + 2, rank + 2)
    def rule(choose: CallChoices, shape: Shape) -> Call:
        # TensorFlow has no dilated kernel in three dimensions for the CPU.
        it = _slide(choose, shape[1:-1], _WIDEST_FILTER, dilates=rank < 3)
        channels = choose.width(shape[-1])
        return giving(
            (shape[0], *it.extent, channels),
            shape,
            (*it.window, shape[-1], channels),
            strides=it.strides,
            padding=it.padding,
            dilations=_unless_ones(it.rates),
        )

    return rule


any_convolution = of_any_rank(convolution(1), convolution(2), convolution(3))


def with_whole_strides(rule: ShapeRule) -> ShapeRule:
    def change(_: CallChoices, call: Call) -> Call:
        return replace(call, args={**call.args, "strides": _whole(call.args["strides"])})

    return rule.then(change)


def in_lower_case(rule: ShapeRule) -> ShapeRule:
    """As Keras names a padding."""

    def change(_: CallChoices, call: Call) -> Call:
        return replace(call, args={**call.args, "padding": call.args["padding"].lower()})

    return rule.then(change)


def convolution_layer(rank: int) -> ShapeRule:
    """It is told the shape of its filters, and is not given them."""

    def change(_: CallChoices, call: Call) -> Call:
        shape, (*window, _channels, count) = call.shapes
        args = {"filters": count, "kernel_size": window, **call.args}
        return Call((shape,), args, call.results)

    return in_lower_case(convolution(rank)).renamed(dilations="dilation_rate").then(change)


@shape_rule(4, 4)
def depthwise(choose: CallChoices, shape: Shape) -> Call:
    """It takes one stride for both axes."""
    it = _slide(choose, shape[1:-1], _WIDEST_FILTER)
    stride, copies = it.strides[0], choose.number(1, 2)
    starts = shape[2] if it.padding == "SAME" else shape[2] - it.window[1] + 1
    result = (shape[0], it.extent[0], -(-starts // stride), shape[-1] * copies)
    filters = (*it.window, shape[-1], copies)
    return giving(result, shape, filters, strides=_whole([stride] * 2), padding=it.padding)


@shape_rule(4, 4)
def transposed(choose: CallChoices, shape: Shape) -> Call:
    """With padding, its output is any image that the convolution brings down to this one.

    Without, frameworks pad a window that is narrower than its stride in different ways.
    """
    padding, channels = choose.of(("VALID", "SAME")), choose.width(shape[-1])
    window = [choose.number(1, 3) for _ in range(2)]
    strides = [choose.number(1, min(taps, 2) if padding == "VALID" else 2) for taps in window]
    extent = [
        (size - 1) * stride
        + (taps if padding == "VALID" else stride - choose.number(0, stride - 1))
        for size, taps, stride in zip(shape[1:-1], window, strides, strict=True)
    ]
    result, filters = [shape[0], *extent, channels], (*window, channels, shape[-1])
    return giving(result, shape, filters, output_shape=result, strides=strides, padding=padding)


@shape_rule(4, 4)
def dilation(choose: CallChoices, shape: Shape) -> Call:
    it = _slide(choose, shape[1:-1], 3)
    args = {"strides": _whole(it.strides), "padding": it.padding, "dilations": _whole(it.rates)}
    return giving((shape[0], *it.extent, shape[-1]), shape, (*it.window, shape[-1]), **args)


@shape_rule(4, 4)
def patches(choose: CallChoices, shape: Shape) -> Call:
    it = _slide(choose, shape[1:-1], 3, dilates=True)
    result = (shape[0], *it.extent, it.window[0] * it.window[1] * shape[-1])
    sizes, strides, rates = map(_whole, (it.window, it.strides, it.rates))
    return giving(result, shape, sizes=sizes, strides=strides, rates=rates, padding=it.padding)


@shape_rule()
def frames(choose: CallChoices, shape: Shape) -> Call:
    axis = choose.number(0, len(shape) - 1)
    it = _slide(choose, shape[axis : axis + 1], _WIDEST_POOL)
    result = (*shape[:axis], *it.extent, *it.window, *shape[axis + 1 :])
    lengths = {"frame_length": it.window[0], "frame_step": it.strides[0]}
    return giving(result, shape, **lengths, pad_end=it.padding == "SAME", axis=axis)
