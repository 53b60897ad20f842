"""Matrix functions that depend on eigenvalues, and so need an iteration.

Ball arithmetic cannot follow an iteration to its limit, or separate equal eigenvalues. So these
iterate on midpoints with half as many bits again as were asked for, and give each result a radius
of one unit of the precision asked for, relative to its largest entry. The guard bits outnumber
those that the input's conditioning can cost, since the referee's precision grows with the spread
of the input's magnitudes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from flint import acb, acb_mat, arb, ctx

from tapecheck.core.arrays import Array
from tapecheck.ops.balls import adjoint, real, squared_modulus
from tapecheck.ops.exact.matrices import (
    Matrix,
    batched,
    holds_complex,
    solve,
    to_array,
    to_matrix,
    undefined,
)

# Newton's iteration with scaling needs a few steps to come close, then doubles its bits in each.
_MOST_STEPS = 60


@contextmanager
def _guard_bits() -> Iterator[Any]:
    """Raises the precision, and yields the unit roundoff of the precision that was asked for."""
    asked = ctx.prec
    with ctx.workprec(asked + asked // 2):
        yield arb(2) ** -asked


def _largest(entries: Any) -> Any:
    return max((z.abs_upper() for z in entries), default=arb(0))


def _enclosed(x: Array, unit: Any) -> Array:
    error = arb(0, _largest(x.flat) * unit)
    return np.asarray(x + (acb(error, error) if holds_complex(x) else error))


def _eigenvalues(hermitian: Array) -> Array:
    """In ascending order. Equal ones are as accurate as any others."""
    values = acb_mat(to_matrix(hermitian)).eig(algorithm="approx")
    return np.array(sorted(z.real.mid() for z in values), object)


def _eigenpairs(hermitian: Array) -> tuple[Array, Array]:
    """Ascending eigenvalues and unit eigenvectors, which are orthogonal if the values differ."""
    values, right = acb_mat(to_matrix(hermitian)).eig(right=True, algorithm="approx")
    order = sorted(range(len(values)), key=lambda k: values[k].real.mid())
    vectors = to_array(right)[:, order]
    lengths = np.sqrt(squared_modulus(vectors).sum(axis=0))
    return np.array([values[k].real.mid() for k in order], object), vectors / lengths


def _are_distinct(ascending: Any, unit: Any) -> bool:
    least_gap = _largest(ascending) * unit.sqrt()
    return all(high - low > least_gap for low, high in pairwise(ascending))


def _like(x: Array, model: Array) -> Array:
    """Drops the imaginary noise that complex arithmetic leaves on a function of a real matrix."""
    return x if holds_complex(model) else real(x)


def _gram(a: Array) -> Array:
    """The smaller of the two matrices whose eigenvalues are the squared singular values."""
    return np.asarray(adjoint(a) @ a if a.shape[0] >= a.shape[1] else a @ adjoint(a))


@batched
def eigenvalues(hermitian: Array) -> Array:
    """In ascending order; NaN if two are equal, since they then have no derivative."""
    with _guard_bits() as unit:
        values = _eigenvalues(hermitian)
        return _enclosed(values, unit) if _are_distinct(values, unit) else undefined(len(values))


@batched
def ranked_eigenvectors(hermitian: Array) -> tuple[Array, Array]:
    """The eigenvalues, and V diag(1, 2, ...) V^H, which fixes each vector up to its phase."""
    size = len(hermitian)
    with _guard_bits() as unit:
        values, vectors = _eigenpairs(hermitian)
        if not _are_distinct(values, unit):
            return undefined(size), undefined(size, size)
        ranked = (vectors * range(1, size + 1)) @ adjoint(vectors)
        return _enclosed(values, unit), _enclosed(_like(ranked, hermitian), unit)


@batched
def singular_values(a: Array) -> Array:
    """In descending order; NaN if two are equal or one is 0, since they then have no derivative."""
    with _guard_bits() as unit:
        squares = _eigenvalues(_gram(a))
        if not _are_distinct([arb(0), *squares], unit):
            return undefined(len(squares))
        return _enclosed(np.sqrt(squares[::-1]), unit)


@batched
def ranked_singular_vectors(a: Array) -> tuple[Array, Array]:
    """The singular values, and U diag(1, 2, ...) V^H, which fixes each pair up to its phase."""
    size = min(a.shape)
    with _guard_bits() as unit:
        squares, vectors = _eigenpairs(_gram(a))
        if not _are_distinct([arb(0), *squares], unit):
            return undefined(size), undefined(*a.shape)
        values, vectors = np.sqrt(squares[::-1]), vectors[:, ::-1]
        # A v = s u and u^H A = s v^H, so the vectors of one side give those of the other.
        rescale = (vectors * range(1, size + 1) / values) @ adjoint(vectors)
        ranked = a @ rescale if a.shape[0] >= a.shape[1] else rescale @ a
        return _enclosed(values, unit), _enclosed(_like(ranked, a), unit)


@batched
def spectral_norm(a: Array) -> Any:
    """The largest singular value, which stays smooth where smaller ones meet or vanish."""
    with _guard_bits() as unit:
        return _enclosed(np.sqrt(_eigenvalues(_gram(a))[-1:]), unit)[0]


def _sign_blocks(y: Matrix, z: Matrix, unit: Any) -> Array:
    """The limit of y in Newton's iteration S <- (S + 1/S) / 2 for S = [[0, y], [z, 0]].

    S tends to its sign. From (A, A) that leaves y = sign(A), and from (A, I) the principal square
    root of A. There is no limit if yz has an eigenvalue that is 0 or negative.
    """
    size = y.nrows()
    identity = type(y)(size, size, 1)
    for _ in range(_MOST_STEPS):
        scale = abs(y.det() * z.det()).root(2 * size).mid()
        if not scale > 0:
            break
        y, z = (y / scale).mid(), (z / scale).mid()
        y_inverse, z_inverse = (m.solve(identity, True, "approx") for m in (y, z))
        step = _largest((y - z_inverse).entries())
        y, z = ((y + z_inverse) / 2).mid(), ((z + y_inverse) / 2).mid()
        if step < _largest(y.entries()) * unit:
            return to_array(y)
    return undefined(size, size)


@batched
def sqrtm(a: Array) -> Array:
    """The principal square root; NaN with an eigenvalue on the cut, which is 0 and below."""
    with _guard_bits() as unit:
        matrix = to_matrix(a)
        spectrum = acb_mat(matrix).eig(algorithm="approx")
        # A repeated eigenvalue of a matrix that is not normal is found to a root of the precision.
        margin = _largest(a.flat) * unit.root(len(a) + 1)
        if any(z.real <= 0 and abs(z.imag) <= margin for z in spectrum):
            return undefined(*a.shape)
        return _enclosed(_sign_blocks(matrix, type(matrix)(*a.shape, 1), unit), unit)


@batched
def pseudo_inverse(a: Array, *, cutoff: float) -> Array:
    """Inverts the singular values above `cutoff` times the largest, and drops the others.

    It is smooth wherever no singular value is at the cutoff, at equal singular values too.
    """
    if a.shape[0] < a.shape[1]:
        return np.asarray(adjoint(pseudo_inverse(adjoint(a), cutoff=cutoff)))
    with _guard_bits() as unit:
        gram = _gram(a)
        with ctx.workprec(256):
            squares = _eigenvalues(gram)
        threshold = squares[-1] * cutoff * cutoff
        # Rounding decides on which side a subject puts a value that is near the cutoff.
        if any(threshold / 4 <= square <= threshold * 4 for square in squares):
            return undefined(*a.shape[::-1])
        if squares[0] > threshold:
            return np.asarray(solve(gram, adjoint(a)))
        identity = np.identity(len(gram), object)
        least_kept = min(square for square in squares if square > threshold)
        shifted = to_matrix(gram - identity * (least_kept / 2))
        kept = (identity + _sign_blocks(shifted, shifted, unit)) / 2
        # The dropped directions get an eigenvalue that can be inverted, and nothing to act on.
        return _enclosed(solve(gram + (identity - kept) * least_kept, kept @ adjoint(a)), unit)
