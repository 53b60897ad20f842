"""What NumPy cannot do by itself on object arrays of balls.

It can do arithmetic, `@`, `np.sum`, `np.prod`, `np.exp`, `np.log`, `np.sqrt` and all indexing.
Operands are exact, so comparing them is safe. Comparing two computed balls that overlap is False.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from flint import acb, arb

Ball: TypeAlias = Any
Balls: TypeAlias = Any

NAN: Ball = arb.nan()


def each(function: Callable[..., Ball], operands: int = 1) -> Callable[..., Balls]:
    """`function` applied to every entry, with broadcasting."""
    spread: Callable[..., Balls] = np.frompyfunc(function, operands, 1)
    return spread


def is_complex(z: Ball) -> bool:
    return isinstance(z, acb)


def sigmoid(x: Ball) -> Ball:
    return 1 / (1 + (-x).exp())


def truncated(x: Ball) -> Ball:
    return x.floor() if x > 0 else x.ceil()


real = each(lambda z: z.real)
imag = each(lambda z: z.imag)
conj = each(lambda z: z.conjugate() if is_complex(z) else z)
squared_modulus = each(lambda z: z.real * z.real + z.imag * z.imag)


def adjoint(matrices: Balls) -> Balls:
    return conj(np.swapaxes(matrices, -1, -2))


def arranged(matrices: Balls, transposed: bool = False, adjoined: bool = False) -> Balls:
    """A factor of a product, as the product's flags have it."""
    return adjoint(matrices) if adjoined else matrices.swapaxes(-1, -2) if transposed else matrices


def matmul(a: Balls, b: Balls, **flags: bool) -> Balls:
    left = arranged(a, flags.get("transpose_a", False), flags.get("adjoint_a", False))
    return left @ arranged(b, flags.get("transpose_b", False), flags.get("adjoint_b", False))
