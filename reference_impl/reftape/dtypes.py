"""Element types."""

import builtins
from typing import Any

import ml_dtypes
import numpy as np


class DType:
    """One element type. There is one object for each, so `is` compares them."""

    def __init__(self, name: str, numpy_type: Any, kind: str) -> None:
        self.name = name
        self.as_numpy_dtype = numpy_type
        self.kind = kind
        """`b`ool, `i`nteger, `f`loat, `c`omplex or `s`tring."""
        self.size = np.dtype(numpy_type).itemsize
        self.is_bool = kind == "b"
        self.is_integer = kind == "i"
        self.is_floating = kind == "f"
        self.is_complex = kind == "c"
        self.is_differentiable = kind in "fc"
        BY_NUMPY_DTYPE[np.dtype(numpy_type)] = _BY_NAME[name] = self

    @property
    def base_dtype(self) -> "DType":
        return self

    @property
    def real_dtype(self) -> "DType":
        return {"complex64": float32, "complex128": float64}.get(self.name, self)

    @property
    def max(self) -> Any:
        return (np.iinfo if self.is_integer else ml_dtypes.finfo)(self.as_numpy_dtype).max

    @property
    def min(self) -> Any:
        return (np.iinfo if self.is_integer else ml_dtypes.finfo)(self.as_numpy_dtype).min

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: '{self.name}'>"


BY_NUMPY_DTYPE: dict[np.dtype[Any], DType] = {}
_BY_NAME: dict[str, DType] = {}

bool = DType("bool", np.bool_, "b")
int8 = DType("int8", np.int8, "i")
int16 = DType("int16", np.int16, "i")
int32 = DType("int32", np.int32, "i")
int64 = DType("int64", np.int64, "i")
uint8 = DType("uint8", np.uint8, "i")
uint16 = DType("uint16", np.uint16, "i")
uint32 = DType("uint32", np.uint32, "i")
uint64 = DType("uint64", np.uint64, "i")
bfloat16 = DType("bfloat16", ml_dtypes.bfloat16, "f")
float16 = _BY_NAME["half"] = DType("float16", np.float16, "f")
float32 = _BY_NAME["float"] = DType("float32", np.float32, "f")
float64 = _BY_NAME["double"] = DType("float64", np.float64, "f")
complex64 = DType("complex64", np.complex64, "c")
complex128 = DType("complex128", np.complex128, "c")
string = DType("string", np.object_, "s")


def as_dtype(type_value: Any) -> DType:
    """The `DType` for a name, a NumPy type or a Python type."""
    if isinstance(type_value, DType):
        return type_value
    if type_value is float:
        return float32
    if isinstance(type_value, str):
        found = _BY_NAME.get(type_value)
    elif isinstance(type_value, type | np.dtype):
        dtype = np.dtype(type_value)
        found = string if dtype.kind in "SU" else BY_NUMPY_DTYPE.get(dtype)
    else:
        found = None
    if found is None:
        raise TypeError(f"Cannot convert {type_value!r} to a dtype.")
    return found


def common_dtype(*arrays: np.ndarray[Any, Any], kinds: str = "bifcs") -> DType:
    """The operands' one dtype. A kernel's ValueError reaches the user as InvalidArgumentError."""
    dtype = BY_NUMPY_DTYPE[arrays[0].dtype]
    if any(array.dtype != arrays[0].dtype for array in arrays):
        raise ValueError(f"the dtypes differ: {', '.join(array.dtype.name for array in arrays)}")
    if dtype.kind not in kinds:
        raise ValueError(f"there is no kernel for {dtype.name}")
    return dtype
