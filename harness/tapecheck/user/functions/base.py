"""What the checks need of a function, whichever framework runs it."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias

import ml_dtypes
import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.core.errors import UsageError
from tapecheck.user.nests import named_arguments, title_of

FrameworkName: TypeAlias = Literal["tf", "jax"]
Values: TypeAlias = Sequence[Array]
Results: TypeAlias = list[Array | None]

Run: TypeAlias = Callable[[Values, Sequence[Values]], Results]
"""Takes a value for each leaf, and one set of cotangents for each order of differentiation.

With no cotangents it returns the outputs. With `[c]` it returns the gradient of `<c, outputs>`,
with `[c, d]` that of `<d, gradient>`, and so on. A complex number counts as two real ones, which
is TensorFlow's convention.
"""


@dataclass(frozen=True, eq=False)
class Parameter:
    """A real or complex array that the function is differentiated by."""

    name: str
    value: Array
    position: int | None
    """Among the leaves of the arguments. A captured variable has none."""
    is_variable: bool = False


class Function(Protocol):
    framework: FrameworkName
    fn: Callable[..., Any]
    args: tuple[Any, ...]
    leaves: list[Parameter]
    overwritten: Collection[int]
    """The leaves that are variables which the function itself writes."""
    eps: float
    """Of the coarsest float that the function was seen to use."""
    forms: list[Array]
    """Zeros in the shape and dtype of each output."""

    @property
    def variables(self) -> Collection[Any]:
        """The framework's own objects for the leaves that are variables."""

    def run(self, values: Values, seeds: Sequence[Values]) -> Results: ...

    def widenings(self) -> Iterator[Run]:
        """Ways to run in float64, cheapest first. Any of them may raise or be unfaithful."""

    def standing_in(self, fn: Callable[..., Any]) -> "Function":
        """Another function of the same leaves."""

    def restore(self) -> None:
        """Put back the state that running has changed."""


def require_inputs(function: Function, title: str) -> None:
    if not any(leaf.value.size for leaf in function.leaves):
        hint = " JAX's weights must be arguments." if function.framework == "jax" else ""
        raise UsageError(
            "There is nothing to differentiate by: no argument or trainable variable holds real "
            f"or complex numbers, and integers have no gradient (INT-01).{hint}"
        )
    if not function.forms:
        raise UsageError(f"{title} returns no real or complex tensor to differentiate.")


def is_inexact(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "fc" or dtype.name.startswith(("bfloat", "float"))


def eps_of(*dtypes: np.dtype[Any]) -> float:
    """The spacing at 1 of the coarsest of these."""
    return max(float(ml_dtypes.finfo(dtype).eps) for dtype in (np.dtype(float), *dtypes))


def as_array(value: Any) -> Array:
    """Without a copy where that can be. TensorFlow cannot hand over a bfloat16 scalar so."""
    try:
        return np.asarray(value)
    except ValueError:
        return np.asarray(value.numpy())


def widen(array: Array) -> Array:
    return np.asarray(array, np.complex128 if array.dtype.kind == "c" else np.float64)


def dense(results: Results, like: Values) -> list[Array]:
    """Gradients with zeros for None."""
    return [np.zeros_like(x) if g is None else g for g, x in zip(results, like, strict=True)]


def flat_arguments(
    fn: Callable[..., Any], args: Sequence[Any], convert: Callable[[Any], Any]
) -> tuple[list[str], list[Any]]:
    """The names of the leaves of `args`, and the leaves, with NumPy's numbers converted."""
    named = named_arguments(fn, args)
    leaves = _with_numbers_as_arrays([leaf for _, leaf in named])
    return [name for name, _ in named], [convert(x) if _is_numeric(x) else x for x in leaves]


def _is_numeric(leaf: Any) -> bool:
    """A lone NumPy integer is left as it is, since it may be an axis or a size."""
    if isinstance(leaf, np.ndarray) and leaf.dtype.kind in "iub":
        return True
    return isinstance(leaf, np.ndarray | np.generic) and is_inexact(leaf.dtype)


def _with_numbers_as_arrays(leaves: Sequence[Any]) -> list[Any]:
    """Python floats are the inputs where no array is; beside one, they are settings."""
    if any(re.search("float|complex", str(getattr(leaf, "dtype", ""))) for leaf in leaves):
        return list(leaves)
    dtypes = {float: np.float32, complex: np.complex64}
    return [np.asarray(x, dtypes[type(x)]) if type(x) in dtypes else x for x in leaves]


def could_be_input(leaf: Any) -> bool:
    """Whether a user might expect this argument to be checked, and so must be told if it is not."""
    return hasattr(leaf, "dtype") or isinstance(leaf, float | complex)


class Refusal(UsageError):
    """The user's function raised, at the very arguments that the user gave."""

    def __init__(self, fn: Callable[..., Any], why: str) -> None:
        super().__init__(f"{title_of(fn)} does not run on the arguments given: {why}")
        self.why = why


def describe(error: BaseException) -> str:
    message = " ".join(str(error).split())
    return f"{type(error).__name__}: {message[:300]}{'...' * (len(message) > 300)}"
