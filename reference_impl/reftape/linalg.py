"""`tf.linalg`."""

import math
from typing import Any, NamedTuple

import numpy as np

import reftape.dtypes as dtypes
from reftape.conversion import integers
from reftape.door import Primitive, convert_to_tensor, matching, record
from reftape.errors import InvalidArgumentError, UnimplementedError
from reftape.ops.casts import cast, conj, widened
from reftape.ops.creation import eye
from reftape.ops.kernels import axis_in, kept_shape, no_gradient_defined, numeric, reshape, sum_to
from reftape.ops.reductions import reduce_euclidean_norm, reduce_max, reduce_sum
from reftape.tensor import Array, Tensor, TensorLike

__all__ = ["eye", "lu", "matmul", "norm"]


def _matmul_kernel(a: Array, b: Array, *, flip_a: bool, flip_b: bool) -> Any:
    return (a.swapaxes(-1, -2) if flip_a else a) @ (b.swapaxes(-1, -2) if flip_b else b)


def _left_vjp(g: Tensor, a: Tensor, b: Tensor, *, flip_a: bool, flip_b: bool) -> Tensor:
    full = matmul(conj(b), g, flip_b, True) if flip_a else matmul(g, conj(b), False, not flip_b)
    return sum_to(full, tuple(a.shape), tuple(full.shape))


def _right_vjp(g: Tensor, a: Tensor, b: Tensor, *, flip_a: bool, flip_b: bool) -> Tensor:
    full = matmul(g, conj(a), True, flip_a) if flip_b else matmul(conj(a), g, not flip_a, False)
    return sum_to(full, tuple(b.shape), tuple(full.shape))


_matmul = Primitive("matmul", numeric(_matmul_kernel, "ifc"), _left_vjp, _right_vjp)


def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    name: str | None = None,
) -> Tensor:
    """The product over the last two axes; the others broadcast. `*_is_sparse` are only hints."""
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("An operand can be transposed or adjoint, but not both.")
    a, b = matching(convert_to_tensor(a), b)
    if a.ndim < 2 or b.ndim < 2:
        raise ValueError(f"matmul needs matrices, not the shapes {a.shape} and {b.shape}.")
    if output_type is not None:
        a, b = cast(a, output_type), cast(b, output_type)
    if max(a.ndim, b.ndim) > 2:
        # In a batch, TensorFlow's transpose is the adjoint of the conjugate. A tape can tell: a
        # complex operand that it watches only afterwards was no input of the product.
        a, b = (conj(conj(x)) if flip else x for x, flip in ((a, transpose_a), (b, transpose_b)))
    return _matmul(
        conj(a) if adjoint_a else a,
        conj(b) if adjoint_b else b,
        flip_a=transpose_a or adjoint_a,
        flip_b=transpose_b or adjoint_b,
    )


def norm(
    tensor: TensorLike,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """A norm of vectors or, given two axes, of matrices (all but their 2-norm)."""
    x = convert_to_tensor(tensor)
    axes = tuple(range(x.ndim) if axis is None else (axis_in(a, x.ndim) for a in integers(axis)))
    of_matrices = axis is not None and len(axes) == 2
    if ord in ("euclidean", "fro") or (ord == 2 and not of_matrices):
        return reduce_euclidean_norm(x, axes, bool(keepdims))
    if ord == 2:
        raise UnimplementedError("The 2-norm of a matrix needs its singular values.")
    if isinstance(ord, str) or ord <= 0 or (of_matrices and ord not in (1, math.inf)):
        raise ValueError(f"There is no norm of order {ord!r} here.")
    if of_matrices:
        sums = reduce_sum(abs(x), axes[0] if ord == 1 else axes[1], keepdims=True)
        result = reduce_max(sums, axes, keepdims=True)
    elif ord == math.inf:
        result = reduce_max(abs(x), axes, keepdims=True)
    elif ord == 1:
        result = reduce_sum(abs(x), axes, keepdims=True)
    else:
        result = widened(lambda x: reduce_sum(abs(x) ** ord, axes, True) ** (1 / ord), x)
    rest = [size for position, size in enumerate(x.shape) if position not in axes]
    return cast(reshape(result, kept_shape(x, axes) if keepdims else rest), x.dtype)


class Lu(NamedTuple):
    lu: Tensor
    p: Tensor


def lu(input: TensorLike, output_idx_type: Any = dtypes.int32, name: str | None = None) -> Lu:
    """Gaussian elimination with row pivoting. It has no gradient (NONE-11)."""
    x = convert_to_tensor(input)
    if x.ndim < 2 or x.shape[-1] != x.shape[-2] or not x.dtype.is_differentiable:
        raise InvalidArgumentError(f"lu needs square matrices of floats, not {x!r}.")
    factors = np.array(x)
    orders = np.broadcast_to(np.arange(x.shape[-1]), x.shape[:-1]).copy()
    for index in np.ndindex(x.shape[:-2]):
        _eliminate(factors[index], orders[index])
    result = Lu(Tensor(factors), convert_to_tensor(orders, output_idx_type))
    record("lu", [x], result, no_gradient_defined)
    return result


def _eliminate(matrix: Array, order: Array) -> None:
    for k in range(len(matrix)):
        pivot = k + int(np.abs(matrix[k:, k]).argmax())
        if matrix[pivot, k] == 0:
            raise InvalidArgumentError("lu needs invertible matrices.")
        matrix[[k, pivot]], order[[k, pivot]] = matrix[[pivot, k]], order[[pivot, k]]
        matrix[k + 1 :, k] /= matrix[k, k]
        matrix[k + 1 :, k + 1 :] -= np.outer(matrix[k + 1 :, k], matrix[k, k + 1 :])
