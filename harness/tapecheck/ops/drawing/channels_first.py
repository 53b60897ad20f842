"""Shape rules for layers whose channels come first, and which pad both sides alike."""

import math
from dataclasses import replace

from tapecheck.ops.call import Call, Shape
from tapecheck.ops.shape_rule import CallChoices, ShapeRule, giving, shape_rule


def pool(rank: int) -> ShapeRule:
    @shape_rule(rank + 2, rank + 2)
    def rule(choose: CallChoices, shape: Shape) -> Call:
        ceil_mode, rows = choose.of((None, True)), []
        for size in shape[2:]:
            window, stride = choose.number(1, min(size, 5)), choose.number(1, 4)
            edge = choose.number(0, window // 2)
            room = size + 2 * edge - window
            steps = -(-room // stride) if ceil_mode else room // stride
            # No window may start in the padding at the end.
            rows.append((window, stride, edge, min(steps + 1, -(-(size + edge) // stride))))
        windows, strides, edges, extent = zip(*rows, strict=True)
        sizes = {"kernel_size": windows, "stride": strides, "padding": edges}
        return giving((*shape[:2], *extent), shape, **sizes, ceil_mode=ceil_mode)

    return rule


def _new_sizes(choose: CallChoices, shape: Shape) -> Shape:
    return tuple(choose.number(1, size + 2) for size in shape[2:])


def adaptive(rank: int) -> ShapeRule:
    @shape_rule(rank + 2, rank + 2)
    def rule(choose: CallChoices, shape: Shape) -> Call:
        sizes = _new_sizes(choose, shape)
        return giving((*shape[:2], *sizes), shape, output_size=sizes)

    return rule


@shape_rule(3, 5)
def resized_image(choose: CallChoices, shape: Shape) -> Call:
    smooth = [["linear"], ["bilinear", "bicubic"], ["trilinear"]][len(shape) - 3]
    mode, sizes = (
        choose.of(["nearest", "nearest-exact", "area", *smooth]),
        _new_sizes(choose, shape),
    )
    corners = choose.of((None, True)) if mode in smooth else None
    return giving((*shape[:2], *sizes), shape, size=sizes, mode=mode, align_corners=corners)


@shape_rule(3, 5)
def padded(choose: CallChoices, shape: Shape) -> Call:
    mode = choose.of(("constant", "reflect", "replicate", "circular"))
    edges = [[choose.number(0, min(size - 1, 3)) for _ in range(2)] for size in shape[2:]]
    sizes = (size + sum(pair) for size, pair in zip(shape[2:], edges, strict=True))
    pad = tuple(edge for pair in edges[::-1] for edge in pair)
    return giving((*shape[:2], *sizes), shape, pad=pad, mode=mode)


def _divisor(choose: CallChoices, number: int) -> int:
    return choose.of([k for k in range(1, min(number, 32) + 1) if number % k == 0])


def _channels(choose: CallChoices, shape: Shape) -> tuple[int, int]:
    """The groups, and the channels that each gives."""
    groups = _divisor(choose, shape[1])
    return groups, choose.width(shape[1] // groups)


def convolution(rank: int) -> ShapeRule:
    @shape_rule(rank + 2, rank + 2)
    def rule(choose: CallChoices, shape: Shape) -> Call:
        (groups, each), rows = _channels(choose, shape), []
        for size in shape[2:]:
            stride, edge, rate = choose.number(1, 3), choose.number(0, 2), choose.number(1, 2)
            taps = choose.number(1, min((size + 2 * edge - 1) // rate + 1, 3))
            last = size + 2 * edge - (taps - 1) * rate - 1
            rows.append((taps, stride, edge, rate, last // stride + 1))
        window, strides, edges, rates, extent = zip(*rows, strict=True)
        weight = (groups * each, shape[1] // groups, *window)
        args = {"stride": strides, "padding": edges, "dilation": rates, "groups": groups}
        return giving((shape[0], weight[0], *extent), shape, weight, weight[:1], **args)

    return rule


def transposed(rank: int) -> ShapeRule:
    @shape_rule(rank + 2, rank + 2)
    def rule(choose: CallChoices, shape: Shape) -> Call:
        (groups, each), rows = _channels(choose, shape), []
        for size in shape[2:]:
            taps, stride = choose.number(1, 3), choose.number(1, 2)
            edge, more = choose.number(0, (taps - 1) // 2), choose.number(0, stride - 1)
            rows.append((taps, stride, edge, more, (size - 1) * stride + taps - 2 * edge + more))
        window, strides, edges, mores, extent = zip(*rows, strict=True)
        args = {"stride": strides, "padding": edges, "output_padding": mores, "groups": groups}
        result = (shape[0], groups * each, *extent)
        return giving(result, shape, (shape[1], each, *window), result[1:2], **args)

    return rule


@shape_rule()
def linear(choose: CallChoices, shape: Shape) -> Call:
    units = choose.width(shape[-1])
    return giving((*shape[:-1], units), shape, (units, shape[-1]), (units,))


# Normalised, fewer than three numbers hardly depend on what they were.
@shape_rule(admits=lambda shape: shape[-1] > 2)
def over_the_last_axes(choose: CallChoices, shape: Shape) -> Call:
    last = shape[-choose.number(1, min(len(shape), 2)) :]
    return giving(shape, shape, last, last)


def without_bias(rule: ShapeRule) -> ShapeRule:
    return rule.then(lambda _, call: replace(call, shapes=call.shapes[:-1]))


@shape_rule(2, admits=lambda shape: math.prod(shape[2:] or shape[:1]) > 2)
def by_channel(choose: CallChoices, shape: Shape) -> Call:
    return giving(shape, shape, shape[1:2], shape[1:2])


in_groups = by_channel.of_rank(3).then(
    lambda choose, call: replace(call, args={"groups": _divisor(choose, call.shapes[0][1])})
)


@shape_rule(3, 4)
def attention(choose: CallChoices, shape: Shape) -> Call:
    keys = (*shape[:-2], choose.of((shape[-2], choose.width(shape[-2]))), shape[-1])
    options = {"is_causal": choose.of((None, True)), "scale": choose.of((None, 0.5))}
    return giving(shape, shape, keys, keys, **options)
