"""The comparator, for answers that are known exactly: kind, then dtype, shape and values."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from tapecheck.core.arrays import Array, literal, widened
from tapecheck.core.showing import show
from tapecheck.core.verdict import Kind
from tapecheck.script import Sparse, Value

# A case is a handful of well-conditioned ops, each within a few units in the last place on any
# device. 32 units cover that, and are still 4e-6 in float32. The tolerance is relative to each
# entry alone, so zeros, infinities and NaN must be exact.
_UNITS = 32
# Half-precision ops are computed wider and rounded once, and 32 units of bfloat16 would be 25%.
_HALF_PRECISION_UNITS = 2


@dataclass(frozen=True)
class Discrepancy:
    place: str
    """An expression for the part that differs, such as `result[1]`."""
    aspect: str
    """`kind`, `structure`, `dtype`, `shape` or `value`."""
    expected: Value
    observed: Value
    kind: Kind = "wrong"

    def __str__(self) -> str:
        return f"{self.place} is {show(self.observed)}, expected {show(self.expected)}"


def tolerance(array: Array) -> float:
    """The relative error allowed in an entry of this array."""
    if array.dtype.kind in "biu":
        return 0.0
    units = _HALF_PRECISION_UNITS if array.dtype.itemsize == 2 else _UNITS
    return units * float(ml_dtypes.finfo(array.dtype).eps)


def compare(expected: Value, observed: Value, place: str = "result") -> Discrepancy | None:
    """The first difference, if there is one. The order of a dict's keys is none."""
    if isinstance(expected, np.ndarray):
        return _compare_arrays(expected, observed, place)
    if isinstance(expected, int) and isinstance(observed, np.ndarray) and observed.ndim == 0:
        # A Python bool or int becomes a tensor on its way out of a compiled function.
        observed = observed.item()
    if type(observed) is not type(expected):
        return Discrepancy(place, "kind", expected, observed)
    match expected:
        case Sparse():
            if expected.shape != observed.shape:
                return Discrepancy(place, "shape", expected, observed)
            if expected.indices.tolist() != observed.indices.tolist():
                return Discrepancy(place, "structure", expected, observed)
            return compare(expected.values, observed.values, f"{place}.values")
        case list() | tuple() | dict():
            if _keys(expected) != _keys(observed):
                return Discrepancy(place, "structure", expected, observed)
            parts = (compare(expected[k], observed[k], f"{place}[{k!r}]") for k in _keys(expected))
            return next(filter(None, parts), None)
    return None if expected == observed else Discrepancy(place, "value", expected, observed)


def _keys(nest: Value) -> list[Value]:
    return sorted(nest, key=str) if isinstance(nest, dict) else list(range(len(nest)))


def _compare_arrays(expected: Array, observed: Value, place: str) -> Discrepancy | None:
    if isinstance(observed, float) and tolerance(expected):
        # A case may return `float(gradient)`, which has no dtype to get wrong.
        found = np.array(observed)
    elif not isinstance(observed, np.ndarray):
        return Discrepancy(place, "kind", expected, observed)
    elif observed.dtype != expected.dtype:
        return Discrepancy(place, "dtype", expected, observed)
    else:
        found = observed
    if found.shape != expected.shape:
        return Discrepancy(place, "shape", expected, observed)
    if not tolerance(expected):
        same = np.array_equal(found, expected)
        return None if same else Discrepancy(place, "value", expected, observed)
    found, true = widened(found), widened(expected)
    wrong = ~np.isclose(found, true, rtol=tolerance(expected), atol=0, equal_nan=True)
    if not wrong.any():
        return None
    lost = (wrong & np.isfinite(true) & ~np.isfinite(found)).any()
    return Discrepancy(place, "value", expected, observed, "nonfinite" if lost else "wrong")


_CHECK = """\
def check(found, true, rtol):
    found = found.numpy() if hasattr(found, "numpy") else found
    if type(found) is not float or not rtol:
        assert hasattr(found, "__array__"), f"expected a dense tensor, found {found!r}"
        assert np.asarray(found).dtype == true.dtype, f"expected {true.dtype}, found {found!r}"
    assert np.shape(found) == true.shape, f"expected shape {true.shape}, found {found!r}"
    np.testing.assert_allclose(np.asarray(found).astype(complex), true.astype(complex), rtol)
"""
_PLAIN = """\
def plain(found):
    found = found.numpy() if hasattr(found, "numpy") else found
    return found.tolist() if hasattr(found, "tolist") else found
"""


def assertion(expected: Value) -> str:
    """Python that fails where `compare` would find a difference, given the subject's `result`."""
    text = "".join(line + "\n" for line in _assertions(expected, "result"))
    helpers = [_CHECK] * ("check(result" in text) + [_PLAIN] * ("plain(result" in text)
    return "\n\n".join([*helpers, text])


def _assertions(expected: Value, place: str) -> list[str]:
    match expected:
        case None:
            return [f"assert {place} is None, {place}"]
        case np.ndarray():
            return [f"check({place}, {literal(expected)}, rtol={tolerance(expected):.3g})"]
        case Sparse(values, indices, shape):
            return [
                f'assert hasattr({place}, "indices"), "expected IndexedSlices"',
                f"assert plain({place}.indices) == {indices.tolist()}, {place}.indices",
                f"assert list(plain({place}.dense_shape)) == {list(shape)}, {place}.dense_shape",
                *_assertions(values, f"{place}.values"),
            ]
        case list() | tuple() | dict():
            kind = type(expected).__name__
            lines = [f"assert isinstance({place}, {kind}) and len({place}) == {len(expected)}"]
            for key in _keys(expected):
                lines += _assertions(expected[key], f"{place}[{key!r}]")
            return lines
    return [f"assert repr(plain({place})) == {repr(expected)!r}, {place}"]
