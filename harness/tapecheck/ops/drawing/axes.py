"""Shape rules for the ops that work along axes: reductions, scans, normalisations and losses."""

from dataclasses import replace

import numpy as np

from tapecheck.ops.call import Call, Shape
from tapecheck.ops.shape_rule import CallChoices, broadcast_to_it, giving, resized, shape_rule


def _some_axes(choose: CallChoices, rank: int) -> list[int]:
    chosen = choose.order(rank)[: choose.number(1, rank)]
    return [axis - rank * choose.flag() for axis in chosen]


def _reduced(shape: Shape, axes: list[int], keepdims: bool | None) -> Shape:
    gone = {axis % len(shape) for axis in axes}
    return tuple(1 if k in gone else n for k, n in enumerate(shape) if keepdims or k not in gone)


@shape_rule()
def reduction(choose: CallChoices, shape: Shape) -> Call:
    axes, keepdims = _some_axes(choose, len(shape)), choose.of((None, True))
    axis = axes[0] if len(axes) == 1 else tuple(axes)
    is_whole = len(axes) == len(shape) and not keepdims and not choose.flag()
    result = _reduced(shape, axes, keepdims)
    return giving(result, shape, axis=None if is_whole else axis, keepdims=keepdims)


@shape_rule()
def reduction_of_lines(choose: CallChoices, shape: Shape) -> Call:
    axis, keepdims = choose.axis(len(shape)), choose.of((None, True))
    return giving(_reduced(shape, [axis], keepdims), shape, axis=axis, keepdims=keepdims)


@shape_rule()
def moments(choose: CallChoices, shape: Shape) -> Call:
    axes, keepdims = _some_axes(choose, len(shape)), choose.of((None, True))
    call = giving(_reduced(shape, axes, keepdims), shape, axes=axes, keepdims=keepdims)
    return replace(call, results=call.results * 2)


@shape_rule()
def along_an_axis(choose: CallChoices, shape: Shape) -> Call:
    return giving(shape, shape, axis=choose.axis(len(shape)))


@shape_rule()
def along_axes(choose: CallChoices, shape: Shape) -> Call:
    return giving(shape, shape, axis=_some_axes(choose, len(shape)))


scan = along_an_axis.having(exclusive=(None, None, True), reverse=(None, True))


@shape_rule(2)
def along_features(choose: CallChoices, shape: Shape) -> Call:
    """Along any axis but the batch."""
    return giving(shape, shape, axis=choose.of((-1, *range(1, len(shape)))))


@shape_rule(2)
def in_groups(choose: CallChoices, shape: Shape) -> Call:
    counts = [count for count in range(1, min(shape[-1], 32) + 1) if shape[-1] % count == 0]
    return giving(shape, shape, groups=choose.of(counts))


@shape_rule()
def top_k(choose: CallChoices, shape: Shape) -> Call:
    k = choose.number(1, shape[-1])
    return giving(resized(shape, -1, k), shape, k=k)


@shape_rule(2)
def bias(choose: CallChoices, shape: Shape) -> Call:
    if len(shape) > 2 and choose.flag():
        return giving(shape, shape, shape[1:2], data_format="NC" + "DHW"[5 - len(shape) :])
    return giving(shape, shape, shape[-1:])


@shape_rule()
def batch_normalization(choose: CallChoices, shape: Shape) -> Call:
    """The mean, the variance, the offset, the scale and epsilon."""
    statistics = broadcast_to_it(choose, shape)
    return giving(shape, shape, *[statistics] * 4, (), given="offset, scale")


@shape_rule()
def dense_labels(choose: CallChoices, shape: Shape) -> Call:
    return giving(shape[:-1], shape, shape)


@shape_rule()
def sparse_labels(choose: CallChoices, shape: Shape) -> Call:
    return giving(shape[:-1], shape, labels=choose.indices(shape[:-1], 0, shape[-1] - 1))


@shape_rule()
def sorted_segments(choose: CallChoices, shape: Shape) -> Call:
    ids = np.sort(choose.indices(shape[:1], 0, choose.width(shape[0])))
    return giving(resized(shape, 0, int(ids[-1]) + 1), shape, segment_ids=ids)


@shape_rule()
def unsorted_segments(choose: CallChoices, shape: Shape) -> Call:
    """A negative id belongs to no segment."""
    count = choose.width(shape[0])
    ids = choose.indices(shape[:1], choose.of((0, -1)), count - 1)
    return giving(resized(shape, 0, count), shape, segment_ids=ids, num_segments=count)
