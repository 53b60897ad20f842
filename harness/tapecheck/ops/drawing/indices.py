"""Shape rules for the ops that read and write by index. Indices repeat unless a rule says not."""

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.ops.call import Call, Shape
from tapecheck.ops.shape_rule import (
    MOST_AXES,
    CallChoices,
    ShapeRule,
    giving,
    resized,
    shape_rule,
)


def _count(choose: CallChoices, size: int) -> int:
    """About as many indices as there are places."""
    return choose.number(size // 2 + 1 if size > 8 else 1, size + 1)


@shape_rule(1, MOST_AXES - 1)
def gather(choose: CallChoices, shape: Shape) -> Call:
    axis = choose.axis(len(shape))
    count = _count(choose, shape[axis])
    places = choose.of(((count,), (), (2, -(-count // 2))))
    indices = choose.indices(places, 0, shape[axis] - 1)
    return giving(resized(shape, axis, *places), shape, indices=indices, axis=axis)


@shape_rule(2, MOST_AXES - 1)
def gather_in_batches(choose: CallChoices, shape: Shape) -> Call:
    axis = choose.number(min(2, len(shape) - 1), len(shape) - 1)
    count = _count(choose, shape[axis])
    indices = choose.indices((shape[0], count), 0, shape[axis] - 1)
    return giving(resized(shape, axis, count), shape, indices=indices, axis=axis, batch_dims=1)


@shape_rule(1, MOST_AXES - 1)
def any_gather(choose: CallChoices, shape: Shape) -> Call:
    is_batched = len(shape) > 1 and choose.of((False, False, True))
    return (gather_in_batches if is_batched else gather).draw(choose, shape)


@shape_rule()
def take_along_axis(choose: CallChoices, shape: Shape) -> Call:
    axis = choose.axis(len(shape))
    result = resized(shape, axis, _count(choose, shape[axis]))
    return giving(result, shape, indices=choose.indices(result, 0, shape[axis] - 1), axis=axis)


@shape_rule(2, 2)
def lookup(choose: CallChoices, shape: Shape) -> Call:
    ids = choose.indices((_count(choose, shape[0]),), 0, shape[0] - 1)
    return giving((*ids.shape, shape[1]), shape, ids=ids)


@shape_rule(1, 1)
def embedding(choose: CallChoices, shape: Shape) -> Call:
    """A layer's only operand is its weights. It looks up about as many ids as they are numbers."""
    words, width = choose.width(shape[0]), choose.number(1, 3)
    ids = choose.indices((1, _count(choose, shape[0])), 0, words - 1)
    return giving((*ids.shape, width), shape, input_dim=words, output_dim=width, ids=ids)


def _points(choose: CallChoices, shape: Shape) -> tuple[Array, Shape]:
    """Rows of coordinates in the leading axes, and the shape of what they pick."""
    depth, count = choose.number(1, len(shape)), _count(choose, shape[0])
    columns = [choose.indices((count,), 0, size - 1) for size in shape[:depth]]
    return np.stack(columns, -1), (count, *shape[depth:])


@shape_rule()
def gather_nd(choose: CallChoices, shape: Shape) -> Call:
    indices, picked = _points(choose, shape)
    return giving(picked, shape, indices=indices)


@shape_rule()
def scatter_nd(choose: CallChoices, shape: Shape) -> Call:
    indices, picked = _points(choose, shape)
    return giving(shape, shape, picked, indices=indices)


def _beyond(choose: CallChoices, size: int, *, is_distinct: bool = False) -> Array:
    """One is past the end. Distinct ones stay so when they are clipped."""
    if is_distinct:
        others = list(range(choose.number(0, size - 1), size - 1))
    else:
        others = choose.indices((_count(choose, size),), choose.of((0, -size)), size).tolist()
    others.insert(choose.number(0, len(others)), size + choose.number(0, 2))
    return np.array(others, "int32")


@shape_rule()
def gather_beyond(choose: CallChoices, shape: Shape) -> Call:
    indices, mode = _beyond(choose, shape[0]), choose.of(("clip", "fill"))
    fill = 0.5 if mode == "fill" else None
    result = resized(shape, 0, len(indices))
    return giving(result, shape, indices=indices, mode=mode, fill_value=fill)


def scatter_beyond(*, is_distinct: bool = False) -> ShapeRule:
    @shape_rule()
    def rule(choose: CallChoices, shape: Shape) -> Call:
        indices = _beyond(choose, shape[0], is_distinct=is_distinct)
        mode = choose.of((None, "clip", "clip", "drop"))
        return giving(shape, shape, resized(shape, 0, len(indices)), indices=indices, mode=mode)

    return rule
