"""Products of tensors, and the parts of a matrix."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tapecheck.ops.arguments import ABSENT, FULL, Args, int64, with_keywords
from tapecheck.ops.balls import NAN, Balls, adjoint, arranged, conj, matmul
from tapecheck.ops.drawing import products
from tapecheck.ops.exact.matrices import solve
from tapecheck.ops.row import Argument, Op, Operand, X, Y, call, grid, linear

_A = Operand("a", structure="matrix")
_B = Operand("b")
_PADDING = Operand("padding_value")
_TRIDIAGONAL = (Operand("diagonals"), Operand("rhs"))


def _einsum_operands(args: Args) -> str:
    return ", ".join("xyz"[: args["equation"].count(",") + 1])


def _band_part(x: Balls, num_lower: Argument, num_upper: Argument) -> Balls:
    row, column = np.indices(x.shape[-2:])
    below = (num_lower < 0) | (row - column <= num_lower)
    above = (num_upper < 0) | (column - row <= num_upper)
    return np.where(below & above, x, 0)


def _jax_band_part(args: Args) -> str | None:
    if args["num_lower"] < 0 <= args["num_upper"]:
        return f"jnp.tril(x, {args['num_upper']})"
    return f"jnp.triu(x, -{args['num_lower']})" if args["num_upper"] < 0 else None


def _band(k: Argument) -> tuple[int, int]:
    return k if isinstance(k, tuple) else (k, k)


def _packed_shape(rows: int, columns: int, k: Argument) -> tuple[int, ...]:
    low, high = _band(k)
    longest = min(rows + min(high, 0), columns - max(low, 0))
    return (longest,) if low == high else (high - low + 1, longest)


def _band_cells(rows: int, columns: int, k: Argument, align: str) -> Iterator[Argument]:
    """For each cell of the band, its index in the matrix and its index in the packed form.

    That form has a row for each diagonal, the highest first. `align` names the end to which
    short diagonals are pushed: first for those above the main one, then for those below.
    """
    low, high = _band(k)
    longest = _packed_shape(rows, columns, k)[-1]
    for offset in range(low, high + 1):
        cells = [(row, row + offset) for row in range(rows) if 0 <= row + offset < columns]
        start = longest - len(cells) if align.split("_")[offset < 0] == "RIGHT" else 0
        for at, cell in enumerate(cells, start):
            yield (..., *cell), (..., at) if low == high else (..., high - offset, at)


def _set_diag(x: Balls, diagonal: Balls, k: Argument = 0, align: str = "RIGHT_LEFT") -> Balls:
    result = x.copy()
    for cell, packed in _band_cells(x.shape[-2], x.shape[-1], k, align):
        result[cell] = diagonal[packed]
    return result


def _diag(
    x: Balls,
    padding_value: Balls,
    k: Argument = 0,
    num_rows: int = 0,
    num_cols: int = 0,
    align: str = "RIGHT_LEFT",
    given: str = "",
) -> Balls:
    low, high = _band(k)
    size = x.shape[-1] + max(low, -high, 0)
    shape = (*x.shape[: -1 if low == high else -2], num_rows or size, num_cols or size)
    return _set_diag(np.full(shape, padding_value if given else 0, object), x, k, align)


def _diag_part(
    x: Balls, padding_value: Balls, k: Argument = 0, align: str = "RIGHT_LEFT", given: str = ""
) -> Balls:
    *batch, rows, columns = x.shape
    shape = (*batch, *_packed_shape(rows, columns, k))
    result = np.full(shape, padding_value if given else 0, object)
    for cell, packed in _band_cells(rows, columns, k, align):
        result[packed] = x[cell]
    return result


def _tridiagonal(diagonals: Balls, diagonals_format: str = "compact") -> Balls:
    if diagonals_format == "matrix":
        return _band_part(diagonals, 1, 1)
    size = diagonals.shape[-1]
    zeros = np.zeros((*diagonals.shape[:-2], size, size), diagonals.dtype)
    return _set_diag(zeros, diagonals, (-1, 1), "LEFT_RIGHT")


def _needs_pivoting(matrix: Balls) -> bool:
    """Whether elimination in the given order meets a pivot that is 0, or loses a digit to one."""
    pivot = matrix[0, 0]
    for i in range(1, len(matrix)):
        if not 10 * abs(pivot) > abs(matrix[i, i - 1]):
            return True
        pivot = matrix[i, i] - matrix[i, i - 1] * matrix[i - 1, i] / pivot
    return False


def _tridiagonal_solve(
    diagonals: Balls,
    rhs: Balls,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    partial_pivoting: bool = True,
) -> Balls:
    matrix = _tridiagonal(diagonals, diagonals_format)
    if not partial_pivoting and any(map(_needs_pivoting, matrix.reshape(-1, *matrix.shape[-2:]))):
        # The caller has promised a matrix that needs none.
        matrix = matrix * NAN
    rhs = conj(rhs) if conjugate_rhs else rhs
    if rhs.ndim < matrix.ndim:
        return solve(matrix, rhs[..., None])[..., 0]
    return solve(matrix, arranged(rhs, transpose_rhs))


def _tf_tridiagonal(function: str, args: Args) -> str:
    apart = args.get("diagonals_format") == "sequence"
    return f"{function}({'tf.unstack(diagonals)' if apart else 'diagonals'}, rhs, **args)"


# JAX requires zeros in the two corners that lie outside the matrix.
_JAX_TRIDIAGONAL_SOLVE = (
    "jax.lax.linalg.tridiagonal_solve(diagonals[..., 2, :].at[..., 0].set(0), "
    "diagonals[..., 1, :], diagonals[..., 0, :].at[..., -1].set(0), rhs)"
)

ROWS = [
    linear(
        "einsum",
        lambda *operands, equation: np.einsum(equation, *operands[: equation.count(",") + 1]),
        call((2, 2), (2, 2), ABSENT, equation="ij,jk->ik")
        + grid((2, 2), ABSENT, ABSENT, equation=["ii->i", "ii", "ij->j", "ji"])
        + call((2, 2, 2), (2,), ABSENT, equation="iji,j->i")
        + call((2, 1, 2), (3, 2), ABSENT, equation="...i,...i->...")
        + call((2, 2), (3,), ABSENT, equation="ij,k->i")
        + call((2,), (2, 3), (3,), equation="i,ij,j->")
        + call((2, 1, 2), (2, 2, 2), ABSENT, equation="bij,bkj->kbi")
        + call((), (2,), ABSENT, equation=",i->i")
        + call((2, 0), (0, 2), ABSENT, equation="ij,jk->ik")
        + call((1, 2, 2), (2,), ABSENT, equation="...ij,k->...ik"),
        operands=[X, Y, Operand("z")],
        tf=lambda args: f"tf.einsum(equation, {_einsum_operands(args)})",
        jax=lambda args: f"jnp.einsum(equation, {_einsum_operands(args)})",
        large=call((3, 65, 40), (3, 33, 40), ABSENT, equation="bij,bkj->kbi"),
        rule=products.einsum,
    ),
    linear(
        "tensordot",
        np.tensordot,
        grid((2, 2), (2, 2), axes=[1, 2, 0, [[0], [1]], [[-1, 0], [0, -1]]])
        + call((2, 1, 3), (3, 2), axes=[[0], [-1]])
        + call((), (2,), axes=0)
        + call((2, 0), (0, 2), axes=1),
        jax="jnp.tensordot(x, y, axes)",
        large=call((9, 65, 12), (12, 70, 9), axes=[[0, 2], [2, 0]]),
        rule=products.tensordot,
    ),
    linear(
        "linalg.matvec",
        lambda a, b, **flags: matmul(a, b[..., None], **flags)[..., 0],
        call((2, 2), (2,))
        + call((2, 3), (2,), adjoint_a=True)
        + call((2, 3), (2,), transpose_a=True)
        + call((2, 1, 2), (2,))
        + call((2, 2), (3, 2))
        + call((2, 0), (0,)),
        operands=[_A, _B],
        jax=lambda args: None if args else "jnp.matvec(a, b)",
        large=call((130, 257), (257,)) + call((3, 257, 70), (257,), transpose_a=True),
        rule=products.matvec,
    ),
    Op(
        "linalg.cross",
        [X, Y],
        np.cross,
        call((3,), (3,)) + call((2, 3), (2, 3)) + call((0, 3), (0, 3)),
        jax="jnp.cross(x, y)",
    ),
    linear("linalg.adjoint", adjoint, call((2, 3)) + call((2, 1, 2)) + call((0, 2))),
    linear(
        "linalg.matrix_transpose",
        lambda x, conjugate=False: arranged(x, transposed=True, adjoined=conjugate),
        call((2, 3)) + grid((2, 1, 2), conjugate=[True, False]) + call((0, 2)),
        jax=lambda args: None if args.get("conjugate") else "jnp.matrix_transpose(x)",
    ),
    linear(
        "linalg.trace",
        lambda x: np.trace(x, axis1=-2, axis2=-1),
        call((2, 2)) + call((2, 3)) + call((2, 2, 2)) + call((3, 1)) + call((0, 0)),
        jax="jnp.linalg.trace(x)",
    ),
    linear(
        "linalg.band_part",
        _band_part,
        call((2, 2), num_lower=-1, num_upper=0)
        + grid((3, 3), num_lower=[1, 0], num_upper=[0, -1])
        + call((2, 2, 3), num_lower=int64(0), num_upper=int64(1))
        + call((0, 2), num_lower=0, num_upper=0),
        jax=_jax_band_part,
    ),
    linear(
        "linalg.diag",
        _diag,
        call((2,), ABSENT)
        + call((2,), (), given="padding_value")
        + grid((2,), ABSENT, k=[1, -1])
        + call((2,), ABSENT, num_rows=2, num_cols=3)
        + grid((3, 2), ABSENT, k=[(-1, 1)], align=["RIGHT_LEFT", "LEFT_RIGHT"])
        + call((2, 2, 2), ABSENT, k=(1, 2), align="LEFT_LEFT")
        + call((0,), ABSENT),
        operands=[X, _PADDING],
        tf=with_keywords("tf.linalg.diag"),
        jax=lambda args: "jnp.diag(x, **args)" if set(args) <= {"k"} else None,
    ),
    linear(
        "linalg.diag_part",
        _diag_part,
        call((2, 2), ABSENT)
        + call((2, 2), (), k=(0, 1), given="padding_value")
        + grid((2, 3), ABSENT, k=[1, -1])
        + grid((3, 3), ABSENT, k=[(-1, 1)], align=["RIGHT_LEFT", "LEFT_RIGHT"])
        + call((2, 3, 2), ABSENT, k=(-2, -1), align="RIGHT_RIGHT")
        + call((0, 2, 2), ABSENT),
        operands=[X, _PADDING],
        tf=with_keywords("tf.linalg.diag_part"),
        jax=lambda args: (
            f"jnp.linalg.diagonal(x, offset={args.get('k', 0)})" if set(args) <= {"k"} else None
        ),
    ),
    linear(
        "linalg.set_diag",
        _set_diag,
        call((2, 2), (2,))
        + call((2, 3), (2,), k=1)
        + call((2, 2, 3), (2, 1), k=-1)
        + grid((3, 3), (3, 3), k=[(-1, 1)], align=["RIGHT_LEFT", "LEFT_RIGHT"])
        + call((3, 2), (2,))
        + call((0, 2, 2), (0, 2), k=0),
        operands=[X, Operand("diagonal")],
        jax=lambda args: None if args else "jnp.fill_diagonal(x, diagonal, inplace=False)",
    ),
    Op(
        "linalg.tridiagonal_matmul",
        _TRIDIAGONAL,
        lambda diagonals, rhs, **args: _tridiagonal(diagonals, **args) @ rhs,
        call((3, 2), (2, 1))
        + grid((3, 3), (3, 2), diagonals_format=["compact", "matrix", "sequence"])
        + call((2, 3, 2), (2, 2, 1))
        + call((3, 1), (1, 2)),
        tf=partial(_tf_tridiagonal, "tf.linalg.tridiagonal_matmul"),
        dtypes=FULL,
        large=call((3, 130), (130, 70)),
    ),
    Op(
        "linalg.tridiagonal_solve",
        _TRIDIAGONAL,
        _tridiagonal_solve,
        call((3, 2), (2, 1))
        + call((3, 3), (3, 2))
        + grid((3, 3), (3,), diagonals_format=["matrix", "sequence"])
        + call((3, 3), (2, 3), transpose_rhs=True)
        + call((3, 2), (2, 1), conjugate_rhs=True)
        + call((3, 3), (3, 1), partial_pivoting=False)
        + call((2, 3, 2), (2, 2, 1))
        + call((3, 5), (5, 1))
        + call((3, 1), (1, 1)),
        tf=partial(_tf_tridiagonal, "tf.linalg.tridiagonal_solve"),
        jax=lambda args: None if args else _JAX_TRIDIAGONAL_SOLVE,
        dtypes=FULL,
    ),
]
