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


real = each(lambda z: z.real)
imag = each(lambda z: z.imag)
conj = each(lambda z: z.conjugate() if is_complex(z) else z)
squared_modulus = each(lambda z: z.real * z.real + z.imag * z.imag)


def adjoint(matrices: Balls) -> Balls:
    return conj(np.swapaxes(matrices, -1, -2))
