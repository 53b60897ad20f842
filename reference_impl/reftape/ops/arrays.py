"""Ops that only move entries. Even when nothing moves, the result is a new tensor (WATCH-23)."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from reftape.conversion import integers
from reftape.door import Gradient, Primitive, convert_to_tensor, matching, record, stack, unrecorded
from reftape.dtypes import common_dtype
from reftape.errors import InvalidArgumentError
from reftape.ops.casts import conj
from reftape.ops.kernels import always, axis_in, reshape
from reftape.tensor import Array, IndexedSlices, Tensor, TensorLike

_identity = Primitive("identity", lambda x: x, lambda g: g, saves="nothing", keeps_slices=always)


def identity(input: TensorLike, name: str | None = None) -> Any:
    if isinstance(input, IndexedSlices):
        return input.with_values(_identity(input.values))
    return _identity(convert_to_tensor(input))


def stop_gradient(input: TensorLike, name: str | None = None) -> Any:
    """A copy that no tape sees being made (NONE-05), nor even a variable being used (WATCH-14)."""
    with unrecorded():
        return identity(input)


def expand_dims(input: TensorLike, axis: TensorLike, name: str | None = None) -> Tensor:
    x = convert_to_tensor(input)
    shape = x.shape.as_list()
    shape.insert(axis_in(axis, x.ndim + 1), 1)
    return reshape(x, shape)


def squeeze(input: TensorLike, axis: Any = None, name: str | None = None) -> Tensor:
    x = convert_to_tensor(input)
    units = {position for position, size in enumerate(x.shape) if size == 1}
    chosen = {axis_in(each, x.ndim) for each in integers(() if axis is None else axis)} or units
    if not chosen <= units:
        raise InvalidArgumentError(f"Cannot squeeze axis {axis} of shape {x.shape}.")
    return reshape(x, [size for position, size in enumerate(x.shape) if position not in chosen])


_transpose: Primitive = Primitive(
    "transpose",
    lambda x, perm: x.transpose(perm),
    lambda g, perm: transpose(g, [perm.index(axis) for axis in range(len(perm))]),
    saves="nothing",
)


def transpose(
    a: TensorLike, perm: Any = None, conjugate: bool = False, name: str | None = None
) -> Tensor:
    x = convert_to_tensor(a)
    order = reversed(range(x.ndim)) if perm is None else integers(perm)
    moved = _transpose(x, perm=tuple(axis_in(axis, x.ndim) for axis in order))
    return conj(moved) if conjugate else moved


def _along(axis: int, part: int | slice) -> tuple[int | slice, ...]:
    return (*[slice(None)] * axis, part)


def _concat_kernel(*parts: Array, axis: int) -> Array:
    common_dtype(*parts)
    return np.concatenate(parts, axis)


def _concat_vjp(g: Gradient, *parts: Tensor, axis: int, index: int) -> Gradient:
    start = sum(part.shape[axis] for part in parts[:index])
    stop = start + parts[index].shape[axis]
    if not isinstance(g, IndexedSlices):
        return convert_to_tensor(g)[_along(axis, slice(start, stop))]
    shape = convert_to_tensor(np.array(parts[index].shape), "int32")
    if axis > 0:
        return IndexedSlices(g.values[_along(axis, slice(start, stop))], g.indices, shape)
    inside = (g.indices >= start) & (g.indices < stop)
    return IndexedSlices(g.values[inside], g.indices[inside] - start, shape)


_concat = Primitive("concat", _concat_kernel, _concat_vjp, variadic=True, keeps_slices=always)


def concat(values: Any, axis: TensorLike, name: str | None = None) -> Tensor:
    parts = matching(*values) if isinstance(values, list | tuple) else matching(values)
    if len(parts) == 1:
        return _identity(parts[0])
    if not parts:
        raise InvalidArgumentError("concat needs at least one tensor.")
    return _concat(*parts, axis=axis_in(axis, parts[0].ndim))


def unstack(
    value: TensorLike, num: int | None = None, axis: int = 0, name: str | None = None
) -> list[Tensor]:
    """One op with several outputs, so those that go unused contribute zeros (TARGET-09)."""
    x = convert_to_tensor(value)
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(f"Axis {axis} is out of range for rank {x.ndim}.")
    if num not in (None, x.shape[axis]):
        raise InvalidArgumentError(f"Cannot unstack {num} tensors from shape {x.shape}.")
    with unrecorded():
        parts = [x[_along(axis % x.ndim, index)] for index in range(x.shape[axis])]
    record("unstack", [x], parts, lambda cotangents, needed: [stack(cotangents, axis)])
    return parts


def split(
    value: TensorLike, num_or_size_splits: Any, axis: TensorLike = 0, name: str | None = None
) -> list[Tensor]:
    x = convert_to_tensor(value)
    axis = axis_in(axis, x.ndim)
    length = x.shape[axis]
    if isinstance(num_or_size_splits, int):
        sizes = [length // num_or_size_splits] * num_or_size_splits
    else:
        given = integers(num_or_size_splits)
        sizes = [length - sum(given) - 1 if size == -1 else size for size in given]
    if sum(sizes) != length or min(sizes) < 0:
        raise InvalidArgumentError(f"Cannot split {length} entries by {num_or_size_splits}.")
    edges: Sequence[int] = [0, *itertools.accumulate(sizes)]
    with unrecorded():
        parts = [x[_along(axis, slice(*pair))] for pair in itertools.pairwise(edges)]
    record("split", [x], parts, lambda cotangents, needed: [concat(cotangents, axis)])
    return parts
