"""Arrays as frozen data and as source text, both exact."""

from functools import lru_cache
from typing import Any, Self

import ml_dtypes
import msgspec
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


class Frozen(msgspec.Struct, frozen=True, array_like=True):
    """A finite array that can be hashed and stored. A complex entry takes two of the `values`."""

    dtype: str
    shape: tuple[int, ...]
    values: tuple[int | float, ...]

    @classmethod
    def of(cls, array: npt.ArrayLike) -> Self:
        array = np.asarray(array)
        flat = array.ravel()
        if array.dtype.kind == "c":
            flat = flat.astype(np.complex128).view(np.float64)
        numbers = flat.astype(np.int64 if array.dtype.kind in "iub" else np.float64)
        return cls(array.dtype.name, array.shape, tuple(numbers.tolist()))

    def thaw(self) -> Array:
        dtype = numpy_dtype(self.dtype)
        flat = np.array(self.values, np.float64 if dtype.kind == "c" else None)
        if dtype.kind == "c":
            flat = flat.view(np.complex128)
        return flat.astype(dtype).reshape(self.shape)


def real_dtype(dtype: str) -> str:
    return {"complex128": "float64", "complex64": "float32"}.get(dtype, dtype)


def widened(array: Array) -> Array:
    """The same numbers as float64 or complex128."""
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def largest(array: Array) -> float:
    return float(np.max(np.abs(array), initial=0))


def entries(array: Array) -> str:
    """Nested lists of the shortest numerals that read back exactly, given `nan` and `inf`."""
    if array.ndim:
        return "[" + ", ".join(entries(array[i, ...]) for i in range(len(array))) + "]"
    if array.dtype.kind == "c":
        real, imag = entries(array.real), entries(array.imag)
        return f"complex({real}, {imag})"
    if issubclass(array.dtype.type, np.floating):
        return _shortest(array.dtype, array.tobytes())
    return repr(array.item())


@lru_cache(maxsize=1024)  # A large array repeats a few numbers.
def _shortest(dtype: np.dtype[Any], data: bytes) -> str:
    return repr(float(np.format_float_scientific(np.frombuffer(data, dtype)[0])))


def literal(array: Array) -> str:
    """An expression for exactly this array, given `np`, `nan`, `inf` and `bfloat16`."""
    name = array.dtype.name
    dtype = name if name == "bfloat16" else f'"{name}"'
    if array.size == 0:
        return f"np.zeros({array.shape}, {dtype})"
    return f"np.array({entries(array)}, {dtype})"
