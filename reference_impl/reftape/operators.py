"""Python's operators on tensors and variables. Each is an op, so they are attached from here."""

from collections.abc import Callable
from typing import Any

import numpy as np

import reftape.math as math
from reftape.conversion import is_tensor
from reftape.door import convert_to_tensor
from reftape.linalg import matmul
from reftape.ops.indexing import densified, subscript
from reftape.ops.kernels import Binary
from reftape.tensor import IndexedSlices, Tensor, TensorOperators


def _operator(op: Binary, *, reflected: bool = False) -> Callable[..., Any]:
    """An operand that is no tensor must fit the tensor's dtype (INT-11)."""

    def method(self: TensorOperators, other: Any) -> Tensor:
        if not isinstance(other, TensorOperators):
            other = convert_to_tensor(other, None if is_tensor(other) else self.dtype)
        return op(other, self) if reflected else op(self, other)

    return method


def _equality(op: Binary, *, if_unlike: bool) -> Callable[..., Any]:
    """`==` or `!=`, which also take None, and shapes that do not broadcast."""

    def method(self: TensorOperators, other: Any) -> Any:
        if other is None:
            return if_unlike
        pairs = zip(reversed(self.shape), reversed(np.shape(other)), strict=False)
        broadcasts = all(mine == theirs or 1 in (mine, theirs) for mine, theirs in pairs)
        return op(self, other) if broadcasts else convert_to_tensor(if_unlike)

    return method


_REFLECTED: dict[str, Binary] = {
    "add": math.add, "sub": math.subtract, "mul": math.multiply, "truediv": math.divide,
    "floordiv": math.floordiv, "mod": math.floormod, "pow": math.pow,
    "and": math.logical_and, "or": math.logical_or, "xor": math.logical_xor,
}  # fmt: skip
_METHODS: dict[str, Callable[..., Any]] = {
    **{name: _operator(op) for name, op in _REFLECTED.items()},
    **{f"r{name}": _operator(op, reflected=True) for name, op in _REFLECTED.items()},
    "lt": _operator(math.less), "le": _operator(math.less_equal),
    "gt": _operator(math.greater), "ge": _operator(math.greater_equal),
    "eq": _equality(math.equal, if_unlike=False), "ne": _equality(math.not_equal, if_unlike=True),
    "neg": math.negative, "abs": math.abs, "invert": math.logical_not, "getitem": subscript,
    "round": lambda self: math.round(self), "matmul": matmul,
    "rmatmul": lambda self, other: matmul(convert_to_tensor(other, dtype_hint=self.dtype), self),
}  # fmt: skip

for _name, _method in _METHODS.items():
    setattr(TensorOperators, f"__{_name}__", _method)
IndexedSlices.__tf_tensor__ = densified  # type: ignore[attr-defined]
