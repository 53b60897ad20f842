"""Shorthand for the arguments of calls, and for reading them in definitions and spellings."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.ops.row import COMPLEX, Argument, Shape, Spelling

Args: TypeAlias = Mapping[str, Argument]

# The shape of an optional operand that a call leaves out. Calls that pass it say so with `given`.
ABSENT: Shape = (0,)

# For the ops that have no kernel in half precision.
FULL_REAL = ("float64", "float32")
FULL = FULL_REAL + COMPLEX


def int32(values: Argument) -> Array:
    return np.array(values, "int32")


def int64(values: Argument) -> Array:
    return np.array(values, "int64")


def plain(argument: Argument) -> Argument:
    """Python numbers and tuples in place of arrays and lists, as NumPy and JAX want for axes."""
    if isinstance(argument, np.ndarray):
        argument = argument.tolist()
    return tuple(map(plain, argument)) if isinstance(argument, list | tuple) else argument


def keywords(args: Args, *left_out: str) -> str:
    """The arguments as keywords with plain values."""
    return ", ".join(f"{name}={plain(args[name])!r}" for name in args if name not in left_out)


def with_keywords(function: str) -> Spelling:
    """A call on `x` with plain keywords, of which an operand that is `given` is the first."""

    def spelling(args: Args) -> str:
        given = "{0}={0}, ".format(args["given"]) if "given" in args else ""
        return f"{function}(x, {given}{keywords(args, 'given')})"

    return spelling
