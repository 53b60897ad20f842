"""Variables: a handle, which tapes track, and a value that can be replaced."""

from typing import Any, NoReturn, Self

import numpy as np

from reftape.conversion import convert_to_tensor
from reftape.door import Primitive, thread, unrecorded
from reftape.dtypes import DType
from reftape.errors import InvalidArgumentError
from reftape.ops.arrays import always, identity, stop_gradient
from reftape.ops.indexing import as_indices, gather_kernel, gathered_rows
from reftape.tensor import Operand, Tensor, TensorLike, TensorShape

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


class Variable(Operand):
    def __init__(
        self,
        initial_value: TensorLike,
        trainable: bool | None = None,
        *,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        if callable(initial_value):
            initial_value = initial_value()
        self._stored = stop_gradient(convert_to_tensor(initial_value, dtype))  # WATCH-15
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
        """Every read and every write of a trainable variable tells the tapes first (WATCH-14)."""
        if self._trainable:
            for recorder in thread.recorders:
                recorder.variable_used(self)
            for log in thread.variable_logs:
                log[self.handle.id] = self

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

    def assign(self, value: TensorLike, *, read_value: bool = True) -> Self | None:
        """No gradient passes a write (WATCH-16). The result is an alias (WATCH-19)."""
        value = convert_to_tensor(value, self.dtype)
        if value.shape != self.shape:
            raise ValueError(f"Cannot assign shape {value.shape} to a variable of {self.shape}.")
        self._use()
        self._stored = stop_gradient(value)
        return self if read_value else None

    def assign_add(self, delta: TensorLike, *, read_value: bool = True) -> Self | None:
        delta = self._delta(delta)
        with unrecorded():
            total = self._stored + delta
        return self.assign(total, read_value=read_value)

    def assign_sub(self, delta: TensorLike, *, read_value: bool = True) -> Self | None:
        delta = self._delta(delta)
        with unrecorded():
            rest = self._stored - delta
        return self.assign(rest, read_value=read_value)

    def _delta(self, delta: TensorLike) -> Tensor:
        tensor = convert_to_tensor(delta, self.dtype)
        if tensor.shape != self.shape:
            raise InvalidArgumentError(f"Cannot update shape {self.shape} by {tensor.shape}.")
        return tensor

    def _in_place(self, other: object) -> NoReturn:
        raise RuntimeError("A variable has no in-place operators: use its assign methods.")

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _in_place

    def __repr__(self) -> str:
        value = np.asarray(self)
        shown = repr(value) if value.ndim else str(value)
        about = f"shape={self.shape} dtype={self.dtype.name}"
        return f"<tf.Variable '{self.name}' {about}, numpy={shown}>"
