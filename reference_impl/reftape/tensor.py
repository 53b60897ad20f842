"""Tensors: immutable arrays with an identity, which is what tapes track."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from reftape.dtypes import BY_NUMPY_DTYPE, DType

Array: TypeAlias = npt.NDArray[Any]
# Anything that `convert_to_tensor` accepts.
TensorLike: TypeAlias = Any

fresh_id = itertools.count().__next__
# In this thread, tensors with a later id stand for traced ones, which have no `.numpy()` (JAC-08).
symbolic_after = ContextVar("symbolic_after", default=math.inf)


class TensorShape(tuple[int, ...]):
    """A tuple of sizes that also equals a list of them."""

    __slots__ = ()

    @property
    def rank(self) -> int:
        return len(self)

    ndims = rank

    def as_list(self) -> list[int]:
        return list(self)

    def num_elements(self) -> int:
        return math.prod(self)

    def concatenate(self, other: Any) -> TensorShape:
        return TensorShape((*self, *other))

    def __getitem__(self, key: Any) -> Any:
        part = tuple(self)[key]
        return TensorShape(part) if isinstance(key, slice) else part

    __add__ = concatenate

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape((*other, *self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __repr__(self) -> str:
        return f"TensorShape({list(self)})"

    def __str__(self) -> str:
        return str(tuple(self))


def _op(self: TensorOperators, other: Any = None, /) -> Tensor:
    """Declares an operator. Each is an op, so `reftape.operators` attaches it from above."""
    raise NotImplementedError


class TensorOperators:
    """The operators and conversions that tensors and variables share."""

    __slots__ = ()
    __array_priority__ = 100  # NONE-06: `ndarray * tensor` is our op, not NumPy's.

    dtype: DType

    @property
    def shape(self) -> TensorShape:
        raise NotImplementedError

    def numpy(self) -> Any:
        """A copy of the value, about which no tape knows anything (NONE-06)."""
        raise NotImplementedError

    def get_shape(self) -> TensorShape:
        return self.shape

    def ref(self) -> Reference:
        return Reference(self)

    def __copy__(self) -> Self:
        return self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __matmul__ = __rmatmul__ = _op
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _op
    __pow__ = __rpow__ = __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = _op
    __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __abs__ = __round__ = __invert__ = _op
    __getitem__: ClassVar[Callable[[Any, Any], Tensor]] = _op
    __eq__: Any = _op
    __ne__: Any = _op

    def __iter__(self) -> Iterator[Tensor]:
        if not self.shape:
            raise TypeError("Cannot iterate over a scalar tensor.")
        return (self[row] for row in range(self.shape[0]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def __bool__(self) -> bool:
        return bool(self.__array__())

    def __float__(self) -> float:
        return float(self.__array__())

    def __int__(self) -> int:
        return int(self.__array__())

    def __complex__(self) -> complex:
        return complex(self.__array__())

    def __index__(self) -> int:
        return operator.index(self.__array__())

    def __format__(self, spec: str) -> str:
        return format(self.__array__(), spec)


class Tensor(TensorOperators):
    """A value with an `id`. Tapes go by the id, never by the value (WATCH-22)."""

    __slots__ = ("__weakref__", "assign", "dtype", "id", "value")

    assign: Callable[..., Any]
    """Only a slice of a variable has it: `v[0].assign(1.0)`."""

    def __init__(self, value: Array) -> None:
        self.value = value
        self.dtype = BY_NUMPY_DTYPE[value.dtype]
        self.id = fresh_id()

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.value.shape)

    @property
    def ndim(self) -> int:
        return self.value.ndim

    @property
    def is_differentiable(self) -> bool:
        return self.dtype.is_differentiable

    def numpy(self) -> Any:
        if self.id > symbolic_after.get():
            raise AttributeError("A tensor that is being traced has no attribute 'numpy'.")
        return self.value.copy()[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.value, dtype)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("A scalar tensor has no len().")
        return len(self.value)

    def __str__(self) -> str:
        return f"tf.Tensor({self.value}, shape={self.shape}, dtype={self.dtype.name})"

    def __repr__(self) -> str:
        shown = repr(self.value) if self.ndim else str(self.value)
        return f"<tf.Tensor: shape={self.shape}, dtype={self.dtype.name}, numpy={shown}>"


class Stateful(TensorOperators):
    """All that the ops know of a `Variable`, which is itself made of ops."""

    def sparse_read(self, indices: TensorLike, name: str | None = None) -> Tensor:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Reference:
    """A tensor or variable as a key: they cannot be hashed, since their `==` is an op."""

    _operand: TensorOperators

    def deref(self) -> TensorOperators:
        return self._operand

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and self._operand is other._operand

    def __hash__(self) -> int:
        return id(self._operand)


@dataclass(frozen=True, eq=False)
class IndexedSlices:
    """A sparse gradient: `values[k]` is added to row `indices[k]`, repeats unmerged (WATCH-21)."""

    values: Tensor
    indices: Tensor
    dense_shape: Tensor | None = None

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def shape(self) -> TensorShape:
        if self.dense_shape is None:
            raise ValueError("These slices have no dense_shape.")
        return TensorShape(np.asarray(self.dense_shape).tolist())

    def with_values(self, values: Tensor) -> IndexedSlices:
        return IndexedSlices(values, self.indices, self.dense_shape)

    def __neg__(self) -> IndexedSlices:
        return self.with_values(-self.values)


@dataclass(frozen=True, eq=False)
class SparseTensor:
    """Here only to be refused as a source (TARGET-03): no op takes one."""

    indices: TensorLike
    values: TensorLike
    dense_shape: TensorLike
