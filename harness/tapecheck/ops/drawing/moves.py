"""Shape rules for the ops that rearrange, join, cut and pad."""

import math
from dataclasses import replace

import numpy as np

from tapecheck.ops.arguments import ABSENT
from tapecheck.ops.call import Call, Shape
from tapecheck.ops.shape_rule import MOST_AXES, CallChoices, giving, resized, shape_rule

_MOST_PADDING = 3


@shape_rule()
def transpose(choose: CallChoices, shape: Shape) -> Call:
    perm = choose.order(len(shape))
    return giving([shape[axis] for axis in perm], shape, perm=perm)


@shape_rule(0)
def reshape(choose: CallChoices, shape: Shape) -> Call:
    sizes, left = [], math.prod(shape)
    for _ in range(choose.number(0, 3)):
        small = [n for n in range(1, math.isqrt(left) + 1) if left % n == 0]
        sizes.append(choose.of([*small, *(left // n for n in reversed(small))]))
        left //= sizes[-1]
    result = (*sizes, left)
    asked = resized(result, choose.axis(len(result)), -1) if choose.flag() else result
    return giving(result, shape, shape=asked)


@shape_rule(0, MOST_AXES - 1)
def expand_dims(choose: CallChoices, shape: Shape) -> Call:
    axis = choose.axis(len(shape) + 1)
    return giving(_with_axis(shape, axis, 1), shape, axis=axis)


def _with_axis(shape: Shape, axis: int, size: int) -> Shape:
    axis %= len(shape) + 1
    return (*shape[:axis], size, *shape[axis:])


@shape_rule(admits=lambda shape: 1 in shape)
def squeeze(choose: CallChoices, shape: Shape) -> Call:
    axis = choose.of([k for k in range(-len(shape), len(shape)) if shape[k] == 1])
    return giving(resized(shape, axis), shape, axis=[axis])


@shape_rule(0, MOST_AXES - 1)
def broadcast_to(choose: CallChoices, shape: Shape) -> Call:
    result = [choose.number(1, 3) if n == 1 else n for n in (1,) * choose.flag() + shape]
    return giving(result, shape, shape=result) if result else giving((2,), shape, shape=[2])


@shape_rule()
def concat(choose: CallChoices, shape: Shape) -> Call:
    axis = choose.axis(len(shape))
    more = choose.width(shape[axis])
    result = resized(shape, axis, shape[axis] + more)
    return giving(result, shape, resized(shape, axis, more), axis=axis)


@shape_rule(0, MOST_AXES - 1)
def stack(choose: CallChoices, shape: Shape) -> Call:
    axis = choose.axis(len(shape) + 1)
    return giving(_with_axis(shape, axis, 2), shape, shape, axis=axis)


@shape_rule(admits=lambda shape: max(shape) > 1)
def split(choose: CallChoices, shape: Shape) -> Call:
    axis = choose.of([k for k in range(-len(shape), len(shape)) if shape[k] > 1])
    cut = choose.number(1, shape[axis] - 1)
    sizes = [cut, shape[axis] - cut]
    args = {"num_or_size_splits": choose.of((sizes, [cut, -1])), "axis": axis}
    return Call((shape,), args, tuple(resized(shape, axis, size) for size in sizes))


@shape_rule()
def tile(choose: CallChoices, shape: Shape) -> Call:
    multiples = [1] * len(shape)
    for _ in range(2):
        multiples[choose.axis(len(shape))] = choose.number(1, 3)
    return giving(np.multiply(shape, multiples).tolist(), shape, multiples=multiples)


@shape_rule()
def repeat(choose: CallChoices, shape: Shape) -> Call:
    axis, repeats = choose.axis(len(shape)), choose.number(1, 3)
    return giving(resized(shape, axis, shape[axis] * repeats), shape, repeats=repeats, axis=axis)


@shape_rule()
def reverse(choose: CallChoices, shape: Shape) -> Call:
    return giving(shape, shape, axis=choose.order(len(shape))[: choose.number(1, len(shape))])


@shape_rule()
def roll(choose: CallChoices, shape: Shape) -> Call:
    axis = choose.axis(len(shape))
    shift = choose.number(0, shape[axis] + 1) * choose.of((1, -1))
    return giving(shape, shape, shift=shift, axis=axis)


def _margins(choose: CallChoices, shape: Shape, mode: str) -> Call:
    """On one or two axes. A mirror can give no more entries than there are."""
    paddings = [[0, 0] for _ in shape]
    for axis in choose.order(len(shape))[:2]:
        there = {"reflect": shape[axis] - 1, "symmetric": shape[axis]}.get(mode, _MOST_PADDING)
        paddings[axis] = [choose.number(0, min(there, _MOST_PADDING)) for _ in range(2)]
    result = [size + sum(pair) for size, pair in zip(shape, paddings, strict=True)]
    return giving(result, shape, paddings=paddings)


@shape_rule()
def pad(choose: CallChoices, shape: Shape) -> Call:
    """Its second operand is the constant, if that is given."""
    mode = choose.of(("constant", "value", "reflect", "symmetric"))
    call = _margins(choose, shape, mode)
    value, how = ((), {"given": mode}) if mode == "value" else (ABSENT, {"mode": mode.upper()})
    return replace(call, shapes=(shape, value), args={**call.args, **how})


@shape_rule()
def numpy_pad(choose: CallChoices, shape: Shape) -> Call:
    mode = choose.of(("constant", "reflect", "symmetric"))
    call = _margins(choose, shape, mode)
    return replace(call, args={"pad_width": call.args["paddings"], "mode": mode})


@shape_rule()
def pad_within(choose: CallChoices, shape: Shape) -> Call:
    """Also between the entries, and by less than nothing."""
    config = [(0, 0, 0)] * len(shape)
    axis = choose.axis(len(shape))
    first = choose.of((0, 1, 2, -1) if shape[axis] > 1 else (0, 1, 2))
    last, between = choose.number(0, 2), choose.number(0, 2)
    config[axis] = (first, last, between)
    size = first + shape[axis] + between * (shape[axis] - 1) + last
    return giving(resized(shape, axis, size), shape, (), padding_config=config)


@shape_rule()
def block(choose: CallChoices, shape: Shape) -> Call:
    begin = [choose.number(0, size - 1) for size in shape]
    sizes = [n - at - choose.number(0, n - at - 1) for n, at in zip(shape, begin, strict=True)]
    return giving(sizes, shape, begin=begin, size=sizes)


@shape_rule()
def strided_slice(choose: CallChoices, shape: Shape) -> Call:
    """Each leading axis has a range, from either end and in either direction, or one index."""
    spans, result = [], []
    masks = dict.fromkeys(("begin_mask", "end_mask", "shrink_axis_mask"), 0)
    for axis, size in enumerate(shape[: choose.number(1, len(shape))]):
        start, step = choose.number(0, size - 1), choose.of((1, 2, 3, -1, -2))
        stop = (
            choose.number(start + 1, size + 1) if step > 0 else choose.number(0, start) - size - 1
        )
        start -= size * choose.flag()
        mask = choose.of((None, *masks))
        if mask:
            masks[mask] |= 1 << axis
        if mask == "shrink_axis_mask":
            step = 1
        else:
            ends = (None if mask == "begin_mask" else start, None if mask == "end_mask" else stop)
            result.append(len(range(size)[slice(*ends, step)]))
        spans.append((start, stop, step))
    begin, end, strides = map(list, zip(*spans, strict=True))
    used = {name: mask for name, mask in masks.items() if mask}
    result += shape[len(spans) :]
    return giving(result, shape, begin=begin, end=end, strides=strides, **used)
