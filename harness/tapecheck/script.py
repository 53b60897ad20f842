"""Scripts, the only thing that ever runs on a subject, and their outcomes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt

Mode: TypeAlias = str
"""`eager`, or a way of compiling that a framework's profile names."""
Inputs: TypeAlias = Sequence[npt.NDArray[Any]]


@dataclass(frozen=True)
class Script:
    """Source text that defines `program(tf, x0, x1, ...)`, or `program(jax, ...)`.

    The inputs arrive as NumPy arrays. In scope are `np` and `tf`, or `np`, `jax` and `jnp` (with
    64-bit types on), and `note(name, value)`, which keeps a tensor for the judge and returns it.
    The text is executed once for all its inputs, so a compiled function defined above `program`
    is traced once. A mode is spelled in the text: the host compiles nothing by itself.

    Each of `needs` is probed before the script runs:

    - `math.sin`, `GradientTape.jacobian`, `numpy.sin`: a path from `tf` or `jax`;
    - `GradientTape(persistent)`: a path that accepts this keyword;
    - `Tensor.__pow__`: an attribute of the subject's tensors;
    - `dtype:float64`: tensors can hold this dtype.
    """

    source: str
    needs: frozenset[str] = frozenset()
    alone: bool = False
    """Whether it must have a process to itself, in which nothing runs before or after it."""


def paths_called(source: str, roots: Mapping[str, str]) -> set[str]:
    """The needs that a printed script makes, given each name in scope with its path from the root.

    Keywords are left out: a subject that lacks one rejects the call.
    """
    calls = re.findall(r"(?<![\w.])(\w+)\.([\w.]+)\(", source)
    return {roots[root] + path for root, path in calls if root in roots}


@dataclass(frozen=True)
class Sparse:
    """An `IndexedSlices`: `values[k]` is added to row `indices[k]`."""

    values: npt.NDArray[Any]
    indices: npt.NDArray[Any]
    shape: tuple[int, ...]

    def dense(self) -> npt.NDArray[Any]:
        total = np.zeros(self.shape, self.values.dtype)
        np.add.at(total, self.indices, self.values)
        return total


@dataclass(frozen=True)
class Opaque:
    """An object that cannot travel, by the name of its type. JAX's `float0` arrays are one."""

    name: str


# A nest of lists, tuples and dicts over None, Python scalars, arrays, `Sparse` and `Opaque`.
# Tensors, variables and NumPy values all come back as arrays.
Value: TypeAlias = Any


@dataclass(frozen=True)
class Returned:
    value: Value
    notes: Sequence[tuple[str, npt.NDArray[Any]]] = field(default=(), repr=False)


ErrorKind: TypeAlias = Literal["refusal", "rejection", "device", "fault"]
"""A refusal says that the subject does not do this. A rejection turns down a dtype, a shape or an
argument without those words. A device error is of the runtime or a resource, and says nothing of
the call. Any other exception is a fault."""


@dataclass(frozen=True)
class Raised:
    """`types` names the exception's class, then its bases. Its framework's `Errors` reads it."""

    types: tuple[str, ...]
    message: str
    kind: ErrorKind = "fault"
    headline: str = ""

    @property
    def declines(self) -> bool:
        """Whether a limit of the subject can explain it."""
        return self.kind in ("refusal", "rejection")


@dataclass(frozen=True)
class Crashed:
    how: str


@dataclass(frozen=True)
class TimedOut:
    seconds: float


@dataclass(frozen=True)
class Misplaced:
    """A result was not computed on the device asked for, or an op has no kernel there."""

    why: str


Outcome: TypeAlias = Returned | Raised | Crashed | TimedOut | Misplaced
