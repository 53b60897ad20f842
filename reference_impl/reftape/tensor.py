"""Tensors: immutable arrays with an identity, which is what tapes track."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import numpy.typing as npt

import reftape as tf
from reftape.dtypes import BY_NUMPY_DTYPE, DType

Array: TypeAlias = npt.NDArray[Any]
# Anything that `convert_to_tensor` accepts.
TensorLike: TypeAlias = Any

fresh_id = itertools.count().__next__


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


def _operator(op: str, *, reflected: bool = False) -> Callable[[TensorOperators, Any], Tensor]:
    """A Python operator. An operand that is no tensor must fit the tensor's dtype (INT-11)."""

    def method(self: TensorOperators, other: Any) -> Tensor:
        if not isinstance(other, TensorOperators):
            other = tf.convert_to_tensor(other, None if tf.is_tensor(other) else self.dtype)
        function: Callable[[Any, Any], Tensor] = getattr(tf.math, op)
        return function(other, self) if reflected else function(self, other)

    return method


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

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("floordiv"), _operator("floordiv", reflected=True)
    __mod__, __rmod__ = _operator("floormod"), _operator("floormod", reflected=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", reflected=True)
    __and__, __rand__ = _operator("logical_and"), _operator("logical_and", reflected=True)
    __or__, __ror__ = _operator("logical_or"), _operator("logical_or", reflected=True)
    __xor__, __rxor__ = _operator("logical_xor"), _operator("logical_xor", reflected=True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")

    def __matmul__(self, other: TensorLike) -> Tensor:
        return tf.matmul(self, other)

    def __rmatmul__(self, other: TensorLike) -> Tensor:
        return tf.matmul(tf.convert_to_tensor(other, dtype_hint=self.dtype), self)

    def __neg__(self) -> Tensor:
        return tf.negative(self)

    def __abs__(self) -> Tensor:
        return tf.abs(self)

    def __round__(self) -> Tensor:
        return tf.round(self)

    def __invert__(self) -> Tensor:
        return tf.logical_not(self)

    def __eq__(self, other: object) -> Any:
        if other is None:
            return False
        return tf.equal(self, other) if self._broadcasts_with(other) else tf.constant(False)

    def __ne__(self, other: object) -> Any:
        if other is None:
            return True
        return tf.not_equal(self, other) if self._broadcasts_with(other) else tf.constant(True)

    def _broadcasts_with(self, other: Any) -> bool:
        pairs = zip(reversed(self.shape), reversed(np.shape(other)), strict=False)
        return all(mine == theirs or 1 in (mine, theirs) for mine, theirs in pairs)

    def __getitem__(self, key: Any) -> Tensor:
        return tf.ops.indexing.subscript(self, key)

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
        if self.id > tf.door.thread.symbolic_after:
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

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        values, indices = tf.convert_to_tensor(self.values), tf.convert_to_tensor(self.indices)
        return tf.ops.indexing.scatter_add(
            values, indices, shape=tuple(self.shape), axis=0, batch_dims=0
        )


@dataclass(frozen=True, eq=False)
class SparseTensor:
    """Here only to be refused as a source (TARGET-03): no op takes one."""

    indices: TensorLike
    values: TensorLike
    dense_shape: TensorLike
