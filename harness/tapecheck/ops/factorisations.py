"""Factorisations, solvers and functions of a matrix.

A factor that is unique only up to a sign or phase is judged through a function that ignores it.
"""

from typing import Any

import numpy as np

from tapecheck.ops.arguments import ABSENT, FULL, Args
from tapecheck.ops.balls import Balls, adjoint
from tapecheck.ops.exact import matrices, spectral
from tapecheck.ops.row import Call, Definition, Op, Operand, call, grid, operands_of

_A = Operand("a", structure="matrix")
_HERMITIAN = Operand("a", structure="hermitian")
_DEFINITE = Operand("a", structure="positive_definite")
_SHIFTED = "a + shift * tf.eye(a.shape[-1], dtype=a.dtype)"

_SQUARE = call((2, 2)) + call((3, 3)) + call((2, 2, 2)) + call((1, 1)) + call((4, 4)) + call((5, 5))
_NO_MATRICES = call((0, 2, 2))
_SQUARE_OR_NONE = _SQUARE + _NO_MATRICES
_RECTANGULAR = call((2, 2)) + call((3, 2)) + call((2, 3)) + call((3, 3)) + call((2, 2, 1))
_SYSTEMS = (
    call((2, 2), (2, 1))
    + call((3, 3), (3, 2))
    + call((2, 2, 2), (2, 2, 1))
    + call((2, 2), (2, 2, 1))
    + call((2, 2, 2), (2, 1))
    + call((5, 5), (5, 1))
    + call((2, 2), (2, 0))
)


def _solve(a: Balls, rhs: Balls, **args: bool) -> Balls:
    return matrices.solve(adjoint(a) if args.get("adjoint") else a, rhs)


def _triangular_solve(a: Balls, rhs: Balls, lower: bool = True, **args: bool) -> Balls:
    return _solve(np.tril(a) if lower else np.triu(a), rhs, **args)


def _pinv(a: Balls, rcond: float | None = None) -> Balls:
    """The default cutoff only absorbs rounding, so without `rcond` a loss of rank is a pole."""
    if rcond is None:
        return matrices.least_squares(a, np.identity(a.shape[-2], object))
    return spectral.pseudo_inverse(a, cutoff=rcond)


def _svd(a: Balls, compute_uv: bool = True, full_matrices: bool = False) -> Balls:
    return spectral.ranked_singular_vectors(a) if compute_uv else spectral.singular_values(a)


def _tf_svd(args: Args) -> str:
    if not args.get("compute_uv", True):
        return "tf.linalg.svd(a, **args)"
    ranked = "u[..., :s.shape[-1]] * (np.arange(s.shape[-1]) + 1.0)"
    product = f"tf.matmul({ranked}, v[..., :s.shape[-1]], adjoint_b=True)"
    return f"(lambda s, u, v: (s, {product}))(*tf.linalg.svd(a, **args))"


def _jax_svd(args: Args) -> str | None:
    if not args.get("compute_uv", True):
        return "jnp.linalg.svd(a, compute_uv=False)"
    if args.get("full_matrices"):
        return None
    product = "(u * jnp.arange(1, s.shape[-1] + 1, dtype=u.dtype)) @ vh"
    return f"(lambda u, s, vh: (s, {product}))(*jnp.linalg.svd(a, full_matrices=False))"


def _with_positive_diagonal(factors: str, signs: str) -> str:
    """Householder's method leaves a real diagonal in R, whose signs are locally constant."""
    flipped = "(q * signs[..., None, :], signs[..., None] * r)"
    return f"(lambda q, r: (lambda signs: {flipped})({signs}))(*{factors})"


def _linalg(name: str, exact: Definition, calls: list[Call], a: Operand = _A, **rest: Any) -> Op:
    """No factorisation has a kernel in half precision."""
    operands = operands_of(calls, [a, Operand("rhs"), Operand("l2_regularizer", low=0, real=True)])
    return Op(f"linalg.{name}", operands, exact, calls, dtypes=FULL, **rest)


ROWS = [
    _linalg("det", matrices.det, _SQUARE_OR_NONE, jax="jnp.linalg.det(a)"),
    _linalg(
        "slogdet",
        matrices.slogdet,
        _SQUARE_OR_NONE,
        tf="tuple(tf.linalg.slogdet(a))",
        jax="tuple(jnp.linalg.slogdet(a))",
    ),
    _linalg("logdet", matrices.logdet, _SQUARE_OR_NONE, _DEFINITE),
    _linalg(
        "inv",
        lambda a, **args: _solve(a, np.identity(a.shape[-1], object), **args),
        _SQUARE + call((2, 2), adjoint=True) + _NO_MATRICES,
        jax=lambda args: None if args else "jnp.linalg.inv(a)",
    ),
    _linalg(
        "solve",
        _solve,
        _SYSTEMS + call((2, 2), (2, 2), adjoint=True),
        jax=lambda args: None if args else "jnp.linalg.solve(a, rhs)",
    ),
    _linalg(
        "triangular_solve",
        _triangular_solve,
        grid((2, 2), (2, 1), lower=[True, False], adjoint=[False, True]) + _SYSTEMS[1:],
        jax=lambda args: (
            f"jax.scipy.linalg.solve_triangular(a, rhs, lower={args.get('lower', True)}, "
            f"trans={'C' if args.get('adjoint') else 'N'!r})"
        ),
    ),
    _linalg(
        "cholesky", matrices.cholesky, _SQUARE_OR_NONE, _DEFINITE, jax="jnp.linalg.cholesky(a)"
    ),
    _linalg(
        "cholesky_solve",
        lambda a, rhs: _triangular_solve(a, _triangular_solve(a, rhs), adjoint=True),
        _SYSTEMS,
        jax="jax.scipy.linalg.cho_solve((a, True), rhs)",
    ),
    _linalg(
        "lstsq",
        lambda a, rhs, ridge, given="": matrices.least_squares(a, rhs, ridge if given else 0),
        call((2, 2), (2, 1), ABSENT)
        + call((3, 2), (3, 1), ABSENT)
        + call((2, 3), (2, 2), ABSENT)
        + call((3, 2), (3, 1), (), given="l2_regularizer")
        + call((1, 2), (1, 2), (), given="l2_regularizer")
        + call((5, 3), (5, 1), ABSENT)
        + call((2, 2, 1), (2, 2, 1), (), given="l2_regularizer"),
        tf=lambda args: f"tf.linalg.lstsq(a, rhs, {args.get('given', 0.0)})",
        jax=lambda args: None if args else "jnp.linalg.lstsq(a, rhs)[0]",
    ),
    _linalg(
        "pinv",
        _pinv,
        _RECTANGULAR + call((2, 2), rcond=0.25) + call((3, 2), rcond=2.0**-10) + call((4, 5)),
        jax=lambda args: "jnp.linalg.pinv(a, rtol=rcond)" if args else "jnp.linalg.pinv(a)",
    ),
    _linalg(
        "qr",
        lambda a, full_matrices=False: matrices.qr(a),
        _RECTANGULAR + call((2, 3), full_matrices=True) + call((5, 4)),
        tf=_with_positive_diagonal(
            "tf.linalg.qr(a, **args)",
            "tf.cast(tf.sign(tf.math.real(tf.linalg.diag_part(tf.stop_gradient(r)))), r.dtype)",
        ),
        jax=_with_positive_diagonal("jnp.linalg.qr(a)", "jnp.sign(jnp.linalg.diagonal(r).real)"),
    ),
    _linalg(
        "eigvalsh",
        spectral.eigenvalues,
        _SQUARE,
        _HERMITIAN,
        tf="tf.math.real(tf.linalg.eigvalsh(a))",
        jax="jnp.linalg.eigvalsh(a)",
        slowness=2,
    ),
    _linalg(
        "eigh",
        spectral.ranked_eigenvectors,
        _SQUARE,
        _HERMITIAN,
        tf="(lambda w, v: (tf.math.real(w), "
        "tf.matmul(v * (np.arange(v.shape[-1]) + 1.0), v, adjoint_b=True)))(*tf.linalg.eigh(a))",
        jax="(lambda w, v: (w, (v * jnp.arange(1, v.shape[-1] + 1, dtype=v.dtype)) @ v.mT.conj()))"
        "(*jnp.linalg.eigh(a))",
        slowness=2,
    ),
    _linalg(
        "svd",
        _svd,
        _RECTANGULAR
        + call((2, 3), compute_uv=False)
        + call((3, 2), full_matrices=True)
        + call((4, 5)),
        tf=_tf_svd,
        jax=_jax_svd,
        slowness=2,
    ),
    _linalg("expm", matrices.expm, _SQUARE, jax="jax.scipy.linalg.expm(a)", slowness=2),
    # Few random matrices of size 3 or more have a principal root, so those are shifted.
    _linalg(
        "sqrtm",
        lambda a, shift=0: spectral.sqrtm(a + shift * np.identity(a.shape[-1], object)),
        call((2, 2))
        + call((3, 3))
        + call((3, 3), shift=4)
        + call((2, 2, 2), shift=4)
        + call((1, 1))
        + call((5, 5), shift=4),
        tf=lambda args: f"tf.linalg.sqrtm({_SHIFTED if args else 'a'})",
        slowness=3,
    ),
]
