"""Matrix functions that take finitely many steps. Each is NaN outside its domain."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from flint import acb, acb_mat, arb, arb_mat

from tapecheck.core.arrays import Array
from tapecheck.ops.balls import NAN, adjoint, conj

# An `arb_mat` or an `acb_mat`.
Matrix = Any


def undefined(*shape: int) -> Array:
    return np.full(shape, NAN, object)


def holds_complex(*arrays: Array) -> bool:
    return any(isinstance(z, acb) for array in arrays for z in array.flat)


def to_matrix(a: Array) -> Matrix:
    return (acb_mat if holds_complex(a) else arb_mat)(*a.shape, list(a.flat))


def to_array(matrix: Matrix) -> Array:
    return np.array(matrix.entries(), object).reshape(matrix.nrows(), matrix.ncols())


def batched(function: Callable[..., Any]) -> Callable[..., Any]:
    """Maps a function of matrices over its operands' leading axes, which broadcast."""

    @wraps(function)
    def mapped(*operands: Array, **arguments: Any) -> Any:
        batch = np.broadcast_shapes(*(a.shape[:-2] for a in operands))
        if not batch:
            return function(*operands, **arguments)
        if 0 in batch:
            # Only the shape of a result matters, and any matrices will show it.
            stacks = [np.full((1, *a.shape[-2:]), arb(1), object) for a in operands]
        else:
            spread = [np.broadcast_to(a, batch + a.shape[-2:]) for a in operands]
            stacks = [a.reshape(int(np.prod(batch)), *a.shape[-2:]) for a in spread]
        results = [function(*matrices, **arguments) for matrices in zip(*stacks, strict=True)]

        def stack(parts: Any) -> Array:
            whole = np.array(parts, object)
            return whole[: int(np.prod(batch))].reshape(batch + whole.shape[1:])

        if isinstance(results[0], tuple):
            return tuple(map(stack, zip(*results, strict=True)))
        return stack(results)

    return mapped


@batched
def det(a: Array) -> Any:
    return to_matrix(a).det()


@batched
def slogdet(a: Array) -> tuple[Any, Any]:
    determinant = det(a)
    size = abs(determinant)
    return determinant / size if holds_complex(a) else determinant.sgn(), size.log()


@batched
def solve(a: Array, b: Array) -> Array:
    kind = acb_mat if holds_complex(a, b) else arb_mat
    try:
        return to_array(kind(to_matrix(a)).solve(kind(to_matrix(b))))
    except ZeroDivisionError:
        return undefined(*b.shape)


@batched
def expm(a: Array) -> Array:
    return to_array(to_matrix(a).exp())


@batched
def cholesky(a: Array) -> Array:
    """The lower factor of a Hermitian positive definite matrix."""
    lower = np.full(a.shape, arb(0), object)
    for j in range(len(a)):
        column = a[j:, j] - lower[j:, :j] @ conj(lower[j, :j])
        if not column[0].real > 0:
            return undefined(*a.shape)
        lower[j:, j] = column * column[0].real.rsqrt()
    return lower


@batched
def logdet(a: Array) -> Any:
    """The logarithm of the determinant of a Hermitian positive definite matrix."""
    return 2 * cholesky(a).diagonal().prod().real.log()


def qr(a: Array) -> tuple[Array, Array]:
    """The thin factors with a positive diagonal in R, if the leading columns are independent."""
    leading = a[..., : min(a.shape[-2:])]
    q_adjoint = solve(cholesky(adjoint(leading) @ leading), adjoint(leading))
    r = q_adjoint @ a
    return adjoint(q_adjoint), np.triu(r)


def least_squares(a: Array, b: Array, ridge: Any = 0) -> Array:
    """Minimises |ax - b|^2 + ridge |x|^2 for `a` of full rank, with the shortest x if wide."""
    rows, columns = a.shape[-2:]
    shift = np.identity(min(rows, columns), object) * ridge
    if rows >= columns:
        return np.asarray(solve(adjoint(a) @ a + shift, adjoint(a) @ b))
    return np.asarray(adjoint(a) @ solve(a @ adjoint(a) + shift, b))
