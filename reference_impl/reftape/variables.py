"""Variables: a handle, which tapes track, and a value that can be replaced."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from reftape.door import Primitive, convert_to_tensor, thread, unrecorded
from reftape.dtypes import DType
from reftape.errors import InvalidArgumentError
from reftape.ops.arrays import concat, identity, stop_gradient
from reftape.ops.indexing import as_indices, gather, gather_kernel, gathered_rows
from reftape.ops.kernels import always, broadcast_to, reshape
from reftape.tensor import IndexedSlices, SparseTensor, Stateful, Tensor, TensorLike, TensorShape

# A read takes the handle and the value stored at that moment (WATCH-18). No tape ever tracks the
# latter, so all the gradient goes to the handle, where that of all reads adds up (WATCH-17).
_read = Primitive(
    "read_variable",
    lambda handle, stored: stored,
    lambda g: g,
    saves="nothing",
    keeps_slices=always,
)
_gather = Primitive(
    "gather_variable",
    lambda handle, stored, indices: gather_kernel(stored, indices, axis=0, batch_dims=0),
    lambda g, handle, stored, indices: gathered_rows(g, stored, indices),
)


class Handle(Tensor):
    """What stands for a variable on a tape. Only its shape and dtype mean anything."""

    __slots__ = ()

    @property
    def is_differentiable(self) -> bool:
        return True  # INT-04: even the read of an integer variable is recorded.


class Variable(Stateful):
    def __init__(
        self,
        initial_value: TensorLike,
        trainable: bool | None = None,
        *,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        with unrecorded():  # WATCH-15
            initial = initial_value() if callable(initial_value) else initial_value
            self._stored: Tensor = identity(convert_to_tensor(initial, dtype))
        self.handle = Handle(self._stored.value)
        self.dtype = self._stored.dtype
        self.name = f"{name or 'Variable'}:0"
        self._trainable = trainable is None or trainable

    @property
    def trainable(self) -> bool:
        return self._trainable

    @property
    def shape(self) -> TensorShape:
        return self.handle.shape

    @property
    def stored(self) -> Tensor:
        """The present value, for tools: unlike a read, this tells no tape. Never watch it."""
        return self._stored

    def _use(self) -> None:
        """Reads and writes of a trainable variable tell the tapes, which watch it (WATCH-14)."""
        if self._trainable:
            for recorder in thread.recorders:
                recorder.variable_used(self)
            self.tell_custom_gradients()

    def tell_custom_gradients(self) -> None:
        """Join the `variables` of each custom gradient whose body is running (CUSTOM-06)."""
        for log in thread.variable_logs:
            log.setdefault(self.handle.id, self)

    def value(self) -> Tensor:
        """A snapshot, which is a new tensor each time (WATCH-20)."""
        self._use()
        return _read(self.handle, self._stored)

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        return self.value()

    def read_value(self) -> Tensor:
        copy: Tensor = identity(self.value())  # INT-03: this op is not recorded for an integer.
        return copy

    def sparse_read(self, indices: TensorLike, name: str | None = None) -> Tensor:
        self._use()
        return _gather(self.handle, self._stored, as_indices(indices))

    def numpy(self) -> Any:
        return self.read_value().numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.read_value(), dtype)

    def __bool__(self) -> bool:
        return bool(self.read_value())

    def assign(
        self, value: TensorLike, use_locking: Any = None, name: Any = None, read_value: bool = True
    ) -> Alias | None:
        """No gradient passes a write (WATCH-16). Only one that returns an alias counts as a use."""
        value = convert_to_tensor(value, self.dtype)
        if value.shape != self.shape:
            raise ValueError(f"Cannot assign shape {value.shape} to a variable of {self.shape}.")
        self._stored = stop_gradient(value)
        if not read_value:
            return None
        self._use()
        return Alias(self)

    def assign_add(
        self, delta: TensorLike, use_locking: Any = None, name: Any = None, read_value: bool = True
    ) -> Alias | None:
        delta = self._delta(delta)
        with unrecorded():
            total = self._stored + delta
        return self.assign(total, read_value=read_value)

    def assign_sub(
        self, delta: TensorLike, use_locking: Any = None, name: Any = None, read_value: bool = True
    ) -> Alias | None:
        delta = self._delta(delta)
        with unrecorded():
            rest = self._stored - delta
        return self.assign(rest, read_value=read_value)

    def scatter_add(
        self, sparse_delta: IndexedSlices, use_locking: Any = None, name: Any = None
    ) -> Alias | None:
        return self.assign_add(self._rows(sparse_delta))

    def scatter_sub(
        self, sparse_delta: IndexedSlices, use_locking: Any = None, name: Any = None
    ) -> Alias | None:
        return self.assign_sub(self._rows(sparse_delta))

    def scatter_update(
        self, sparse_delta: IndexedSlices, use_locking: Any = None, name: Any = None
    ) -> Alias | None:
        rows = self._rows(sparse_delta)
        return self._overwrite(lambda x: gather(x, rows.indices), rows.values)

    def __getitem__(self, key: Any) -> Tensor:
        part = super().__getitem__(key)
        part.assign = lambda val, name=None: self._overwrite(lambda x: x[key], val)
        return part

    def _overwrite(self, pick: Callable[[Tensor], Tensor], value: TensorLike) -> Alias | None:
        """Write `value` to the entries that `pick` would read."""
        value = convert_to_tensor(value, self.dtype)
        # For each entry, where it comes from in the old entries followed by the new.
        origins = np.arange(self.shape.num_elements())
        places = np.asarray(pick(Tensor(origins.reshape(self.shape))))
        origins[places.ravel()] = origins.size + np.arange(places.size)
        with unrecorded():
            new = broadcast_to(value, places.shape)
            entries = concat([reshape(self._stored, [-1]), reshape(new, [-1])], 0)
            whole = gather(entries, origins.reshape(self.shape))
        return self.assign(whole)

    def _rows(self, slices: IndexedSlices) -> IndexedSlices:
        """The slices as rows of this variable. One scalar serves for all their entries."""
        if not isinstance(slices, IndexedSlices):
            raise TypeError(f"Expected IndexedSlices, but got a {type(slices).__name__}.")
        values, indices = convert_to_tensor(slices.values, self.dtype), as_indices(slices.indices)
        if not values.ndim:
            values = broadcast_to(values, indices.shape + self.shape[1:])
        return IndexedSlices(values, indices, convert_to_tensor(self.shape.as_list()))

    def _delta(self, delta: TensorLike) -> Tensor:
        tensor = convert_to_tensor(delta, self.dtype)
        if tensor.shape != self.shape:
            raise InvalidArgumentError(f"Cannot update shape {self.shape} by {tensor.shape}.")
        return tensor

    def _in_place(self, other: object) -> NoReturn:
        raise RuntimeError("A variable has no in-place operators: use its assign methods.")

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _in_place

    def __deepcopy__(self, memo: object) -> Variable:
        return Variable(self.read_value(), self.trainable, name=self.name.removesuffix(":0"))

    def __repr__(self) -> str:
        value = np.asarray(self)
        shown = repr(value) if value.ndim else str(value)
        about = f"shape={self.shape} dtype={self.dtype.name}"
        return f"<tf.Variable '{self.name}' {about}, numpy={shown}>"


class Alias(Variable):
    """What a write returns: the same handle and the same value, in another object (WATCH-19).

    Reading it is no use of the variable, so only a tape that watches that already sees the read.
    """

    def __init__(self, variable: Variable) -> None:
        self._variable: Variable = variable._variable if isinstance(variable, Alias) else variable
        self.handle, self.dtype, self.name = variable.handle, variable.dtype, "UnreadVariable"
        self._trainable = True

    @property
    def _stored(self) -> Tensor:
        return self._variable._stored

    @_stored.setter
    def _stored(self, value: Tensor) -> None:
        self._variable._stored = value

    def value(self) -> Tensor:
        return _read(self.handle, self._stored)


def tensor_of(leaf: Any) -> Tensor:
    """The tensor that stands for a target or a source: a variable's handle (TARGET-08)."""
    if isinstance(leaf, Variable):
        return leaf.handle
    if isinstance(leaf, Tensor):
        return leaf
    if isinstance(leaf, SparseTensor):
        raise ValueError("A SparseTensor cannot be a target or a source.")
    # NONE-15: numbers and arrays get further into TensorFlow than other things before they fail.
    is_numeric = isinstance(leaf, int | float | complex) or hasattr(leaf, "dtype")
    error = AttributeError if is_numeric else TypeError
    raise error(f"Expected a tensor or a variable, but got a {type(leaf).__name__}.")
