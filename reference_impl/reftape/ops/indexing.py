"""Ops that pick entries. What is not picked gets real zeros (NONE-09)."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import reftape.dtypes as dtypes
from reftape.door import Gradient, Primitive, convert_to_tensor, record, unrecorded
from reftape.errors import InvalidArgumentError
from reftape.ops.arrays import concat
from reftape.ops.casts import cast
from reftape.ops.creation import constant, shape
from reftape.ops.kernels import axis_in, no_gradient_defined, numeric, reshape
from reftape.tensor import Array, IndexedSlices, Stateful, Tensor, TensorLike, TensorOperators

# One integer, slice or None for each axis, with no Ellipsis.
Key = tuple[int | slice | None, ...]


def _unslice_kernel(g: Array, *, key: Key, shape: tuple[int, ...]) -> Array:
    whole = np.zeros(shape, g.dtype)
    if (sliced := whole[(*key, ...)].shape) != g.shape:  # TARGET-12
        raise ValueError(f"a cotangent of shape {g.shape} does not fit {sliced}")
    whole[key] = g
    return whole


_slice: Primitive = Primitive(
    "slice",
    lambda x, key: x[(*key, ...)],
    lambda g, x, key: _unslice(g, key=key, shape=tuple(x.shape)),
)
_unslice: Primitive = Primitive(
    "unslice", _unslice_kernel, lambda g, key, shape: _slice(g, key=key), saves="nothing"
)


def subscript(operand: TensorOperators, key: Any) -> Tensor:
    """`x[key]`, for basic indices or one boolean mask. Its gradient is dense (WATCH-21)."""
    x = convert_to_tensor(operand)
    if isinstance(key, bool) or (
        isinstance(key, TensorOperators | np.ndarray) and key.dtype == "bool"
    ):
        return _masked(x, convert_to_tensor(key))
    parts = list(key) if isinstance(key, list | tuple) else [key]
    spare = x.ndim - sum(part is not None and part is not ... for part in parts)
    if spare < 0 or sum(part is ... for part in parts) > 1:
        raise InvalidArgumentError(f"The index {key!r} does not fit the shape {x.shape}.")
    static: list[int | slice | None] = []
    for part in parts:
        if part is ...:
            static += [slice(None)] * spare
        elif isinstance(part, slice):
            bounds = (part.start, part.stop, part.step)
            static.append(
                slice(*(None if each is None else operator.index(each) for each in bounds))
            )
        else:
            static.append(None if part is None else operator.index(part))
    return _slice(x, key=tuple(static))


def _masked(x: Tensor, mask: Tensor) -> Tensor:
    if not mask.ndim or x.shape[: mask.ndim] != mask.shape:
        raise ValueError(f"A mask of shape {mask.shape} does not fit the shape {x.shape}.")
    rows = reshape(x, (mask.shape.num_elements(), *x.shape[mask.ndim :]))
    return gather(rows, np.flatnonzero(np.asarray(mask)))


def locate(shape: Sequence[int], indices: Array, axis: int, batch_dims: int) -> tuple[Array, ...]:
    """The NumPy index that gathers from an array of this shape, leaving later axes whole."""
    if indices.size and not 0 <= indices.min() <= indices.max() < shape[axis]:
        raise ValueError(f"an index is not in [0, {shape[axis]})")
    batch, picks = indices.shape[:batch_dims], indices.shape[batch_dims:]
    if batch != tuple(shape[:batch_dims]):
        raise ValueError(f"the batch dimensions {batch} do not fit the shape {shape}")
    earlier = np.indices(shape[:axis], sparse=True)
    return (
        *(grid.reshape(grid.shape + (1,) * len(picks)) for grid in earlier),
        indices.reshape(batch + (1,) * (axis - batch_dims) + picks),
    )


def gather_kernel(x: Array, indices: Array, *, axis: int, batch_dims: int) -> Any:
    return x[locate(x.shape, indices, axis, batch_dims)]


def scatter_kernel(
    g: Array, indices: Array, *, shape: tuple[int, ...], axis: int, batch_dims: int
) -> Array:
    total = np.zeros(shape, g.dtype)
    np.add.at(total, locate(shape, indices, axis, batch_dims), g)
    return total


def gathered_rows(g: Tensor, x: Tensor, indices: Tensor) -> IndexedSlices:
    """The sparse gradient of a gather along the first axis (WATCH-21)."""
    count = indices.shape.num_elements()
    return IndexedSlices(reshape(g, (count, *x.shape[1:])), reshape(indices, [count]), shape(x))


def joined(parts: Sequence[IndexedSlices]) -> IndexedSlices:
    """The sum of sparse gradients: all their rows, in order."""
    indices = [part.indices for part in parts]
    if len({each.dtype for each in indices}) > 1:
        indices = [cast(each, dtypes.int64) for each in indices]
    values = concat([part.values for part in parts], 0)
    return IndexedSlices(values, concat(indices, 0), parts[0].dense_shape)


_gather: Primitive = Primitive(
    "gather",
    gather_kernel,
    lambda g, x, indices, **place: scatter_add(g, indices, shape=tuple(x.shape), **place),
)
_gather_rows = Primitive(
    "gather_rows",
    lambda x, indices: gather_kernel(x, indices, axis=0, batch_dims=0),
    gathered_rows,
)
scatter_add: Primitive = Primitive(
    "scatter_add",
    lambda g, indices, **place: numeric(lambda g: scatter_kernel(g, indices, **place), "ifc")(g),
    lambda g, _, indices, shape, **place: _gather(g, indices, **place),
)


def densified(slices: IndexedSlices, dtype: Any = None, name: str | None = None) -> Tensor:
    values, indices = convert_to_tensor(slices.values), convert_to_tensor(slices.indices)
    return scatter_add(values, indices, shape=tuple(slices.shape), axis=0, batch_dims=0)


def as_indices(indices: TensorLike) -> Tensor:
    tensor = convert_to_tensor(indices)
    if not tensor.dtype.is_integer and tensor.shape.num_elements():
        raise InvalidArgumentError(f"Indices must be integers, not {tensor.dtype.name}.")
    return tensor if tensor.dtype.is_integer else cast(tensor, dtypes.int32)


def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: None = None,
    axis: TensorLike = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    """The gradient is sparse if the axis is given as 0, and dense even for its negative alias."""
    indices = as_indices(indices)
    if batch_dims < 0:
        batch_dims += indices.ndim
    axis = batch_dims if axis is None else int(axis)
    if axis == 0 and batch_dims == 0:
        if isinstance(params, Stateful):
            return params.sparse_read(indices)
        return _gather_rows(convert_to_tensor(params), indices)
    x = convert_to_tensor(params)
    axis = axis_in(axis, x.ndim)
    if not 0 <= batch_dims <= min(axis, indices.ndim):
        raise InvalidArgumentError(f"batch_dims is {batch_dims}, but the axis is {axis}.")
    return _gather(x, indices, axis=axis, batch_dims=batch_dims)


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


def top_k(
    input: TensorLike,
    k: TensorLike = 1,
    sorted: bool = True,
    index_type: Any = dtypes.int32,
    name: str | None = None,
) -> TopK:
    """The largest entries along the last axis. Among equals the first wins (KINK-04)."""
    x = convert_to_tensor(input)
    if not x.ndim or not 0 <= int(k) <= x.shape[-1]:
        raise InvalidArgumentError(f"Cannot take the top {k} of shape {x.shape}.")
    order = np.argsort(-np.asarray(x, np.float64), axis=-1, kind="stable")
    indices = convert_to_tensor(order[..., : int(k)], index_type)
    place = {"axis": x.ndim - 1, "batch_dims": x.ndim - 1}
    shape = tuple(x.shape)
    with unrecorded():
        values = _gather(x, indices, **place)

    def backward(cotangents: Sequence[Gradient], needed: Sequence[bool]) -> list[Gradient]:
        return [scatter_add(convert_to_tensor(cotangents[0]), indices, shape=shape, **place)]

    record("top_k", [x], [values, indices], backward)
    return TopK(values, indices)


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


def unique(x: TensorLike, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    """The distinct entries, in order of appearance. It has no gradient (NONE-11)."""
    vector = convert_to_tensor(x)
    if vector.ndim != 1:
        raise InvalidArgumentError(f"unique needs a vector, not shape {vector.shape}.")
    positions: dict[Any, int] = {}
    entries = np.asarray(vector)
    found = [positions.setdefault(entry, len(positions)) for entry in entries.tolist()]
    result = Unique(Tensor(np.array(list(positions), entries.dtype)), constant(found, out_idx))
    record("unique", [vector], result, no_gradient_defined)
    return result
