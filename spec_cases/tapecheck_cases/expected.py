"""How a case writes down the answer that its rule demands."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

from tapecheck_cases.errors import CaseError


@dataclass(frozen=True)
class Floats:
    """A tensor of the library's default float: float64 in JAX, and otherwise float32."""

    values: npt.NDArray[np.float64]


@dataclass(frozen=True)
class Slices:
    values: npt.NDArray[Any]
    indices: npt.NDArray[Any]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Raises:
    """`path` is a class name, or a dotted path from `tf` or `jax` for the library's own class."""

    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]


def array(values: npt.ArrayLike, dtype: str | None = None) -> Floats | npt.NDArray[Any]:
    """One expected tensor, where a bare list would stand for a list of results."""
    try:
        if dtype is None:
            return Floats(np.array(values, np.float64))
        return np.array(values, ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    except (TypeError, ValueError) as error:
        raise CaseError(f"{values!r} is no array of {dtype or 'floats'}: {error}") from None


def slices(values: npt.ArrayLike, indices: list[int], rows: int, dtype: str = "float32") -> Slices:
    """An expected `IndexedSlices`, which adds `values[k]` to row `indices[k]` of `rows` rows."""
    held = np.asarray(array(values, dtype))
    if held.shape[:1] != (len(indices),):
        raise CaseError(f"slices need one row of values for each index, not {values!r}")
    return Slices(held, np.array(indices, np.int64), (rows, *held.shape[1:]))


def settle(value: object, default_float: str) -> Any:
    """The expected value with a dtype for every float in it."""
    match value:
        case np.ndarray() | np.generic() if value.dtype.kind not in "OSUMm":
            return np.asarray(value)
        case float():
            return np.array(value, default_float)
        case Floats(values):
            return values.astype(default_float)
        case None | bool() | int() | str() | Slices():
            return value
        case list():
            return [settle(item, default_float) for item in value]
        case tuple():
            return tuple(settle(item, default_float) for item in value)
        case dict() if all(isinstance(key, str) for key in value):
            return {key: settle(item, default_float) for key, item in value.items()}
    raise CaseError(
        f"cannot expect {value!r}; use None, a float, bool, int or str, `array(...)`, "
        "`slices(...)`, or lists, tuples and dicts (with str keys) of those"
    )


def leaves(value: object) -> list[object]:
    match value:
        case list() | tuple():
            return [leaf for item in value for leaf in leaves(item)]
        case dict():
            return leaves(list(value.values()))
    return [value]
