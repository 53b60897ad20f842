"""Comparisons, selections, and functions with kinks or steps."""

from typing import Any

import numpy as np

import reftape.dtypes as dtypes
from reftape.door import Primitive, convert_to_tensor, matching
from reftape.dtypes import common_dtype
from reftape.ops.casts import cast, conj
from reftape.ops.creation import zeros_like
from reftape.ops.kernels import Unary, binary, broadcasting, numeric, unary, unbroadcast
from reftape.ops.parts import complex, imag, real
from reftape.tensor import Array, IndexedSlices, Tensor, TensorLike

# These have no VJP. They are recorded like any op (NONE-10), and give None (NONE-08).
less = binary(Primitive("less", numeric(np.less, "if")))
less_equal = binary(Primitive("less_equal", numeric(np.less_equal, "if")))
greater = binary(Primitive("greater", numeric(np.greater, "if")))
greater_equal = binary(Primitive("greater_equal", numeric(np.greater_equal, "if")))
equal = binary(Primitive("equal", numeric(np.equal, "bifcs")))
not_equal = binary(Primitive("not_equal", numeric(np.not_equal, "bifcs")))
logical_and = binary(Primitive("logical_and", numeric(np.logical_and, "b")))
logical_or = binary(Primitive("logical_or", numeric(np.logical_or, "b")))
logical_xor = binary(Primitive("logical_xor", numeric(np.logical_xor, "b")))
logical_not = unary(Primitive("logical_not", numeric(np.logical_not, "b")))
is_nan = unary(Primitive("is_nan", numeric(np.isnan, "f")))
is_inf = unary(Primitive("is_inf", numeric(np.isinf, "f")))
is_finite = unary(Primitive("is_finite", numeric(np.isfinite, "f")))
floor = unary(Primitive("floor", numeric(np.floor, "f")))
ceil = unary(Primitive("ceil", numeric(np.ceil, "f")))
rint = unary(Primitive("rint", numeric(np.rint, "f")))
round = unary(Primitive("round", numeric(np.round, "if")))


def _where_kernel(condition: Array, x: Array, y: Array) -> Array:
    common_dtype(condition, kinds="b")
    common_dtype(x, y)
    return np.where(condition, x, y)


# The side not taken gets real zeros (NONE-09), which a pole further back makes NaN (KINK-09).
_where: Primitive = Primitive(
    "where",
    _where_kernel,
    None,
    lambda g, condition, x, y: unbroadcast(where(condition, g, 0), x, condition, y),
    lambda g, condition, x, y: unbroadcast(where(condition, 0, g), y, condition, x),
)
_nonzero = Primitive("nonzero", lambda x: np.argwhere(x).astype(np.int64))


def where(
    condition: TensorLike, x: TensorLike = None, y: TensorLike = None, name: str | None = None
) -> Tensor:
    if x is None and y is None:
        return _nonzero(convert_to_tensor(condition))
    if x is None or y is None:
        raise ValueError("where needs both x and y, or neither.")
    return _where(convert_to_tensor(condition, dtype_hint=dtypes.bool), *matching(x, y))


# KINK-03: a tie goes to the first operand. KINK-15: a comparison with NaN, to the second.
maximum = binary(
    broadcasting(
        "maximum",
        numeric(np.maximum, "if"),
        lambda g, x, y: where(x >= y, g, 0),
        lambda g, x, y: where(x >= y, 0, g),
        trusts_scalar=True,
    )
)
minimum = binary(
    broadcasting(
        "minimum",
        numeric(np.minimum, "if"),
        lambda g, x, y: where(x <= y, g, 0),
        lambda g, x, y: where(x <= y, 0, g),
        trusts_scalar=True,
    )
)


def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Any:
    """`t` is the first operand both times, so it takes every tie (KINK-05)."""
    if isinstance(t, IndexedSlices):
        return t.with_values(clip_by_value(t.values, clip_value_min, clip_value_max))
    x = convert_to_tensor(t)
    clipped = maximum(minimum(x, clip_value_max), clip_value_min)
    if clipped.shape != x.shape:
        raise ValueError(f"The bounds would stretch the shape {x.shape} to {clipped.shape}.")
    return clipped


def _sign_kernel(x: Array) -> Array:
    return np.where(x == 0, 0, x / np.abs(x)) if x.dtype.kind == "c" else np.sign(x)


def _sign_vjp(g: Tensor, x: Tensor) -> Tensor:
    """Fresh zeros for a real number (NONE-09). The sign of a complex one turns with its angle."""
    if not x.dtype.is_complex:
        return zeros_like(x)
    unit, radius = sign(x), abs(x)
    turn = imag(conj(unit) * g) / where(equal(radius, 0), 1, radius)
    return unit * complex(zeros_like(turn), turn)


sign: Unary = unary(Primitive("sign", numeric(_sign_kernel, "ifc"), _sign_vjp))

# The slope of a piecewise linear function. Like `sign` it has real zeros for a derivative, so the
# function has zeros, not None, at the next order (NEST-07).
step = Primitive("step", numeric(lambda x: np.where(x > 0, 1, 0), "f"), lambda g, x: zeros_like(x))

_abs = Primitive("abs", numeric(np.abs, "if"), lambda g, x: g * sign(x))  # KINK-01
_modulus = Primitive("modulus", np.abs, lambda g, x: cast(real(g), x.dtype) * sign(x))


def abs(x: TensorLike, name: str | None = None) -> Tensor:
    tensor = convert_to_tensor(x)
    return _modulus(tensor) if tensor.dtype.is_complex else _abs(tensor)
