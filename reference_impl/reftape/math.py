"""`tf.math`."""

from reftape.nn import softmax, softplus
from reftape.ops.arithmetic import (
    add,
    add_n,
    divide,
    floordiv,
    floormod,
    multiply,
    negative,
    reciprocal,
    square,
    subtract,
)
from reftape.ops.casts import conj
from reftape.ops.functions import atan2, cos, exp, expm1, log, pow, rsqrt, sigmoid, sin, sqrt, tanh
from reftape.ops.indexing import top_k
from reftape.ops.parts import imag, real
from reftape.ops.piecewise import (
    abs,
    ceil,
    equal,
    floor,
    greater,
    greater_equal,
    is_finite,
    is_inf,
    is_nan,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    not_equal,
    rint,
    round,
    sign,
)
from reftape.ops.reductions import (
    argmax,
    argmin,
    cumprod,
    cumsum,
    reduce_all,
    reduce_any,
    reduce_euclidean_norm,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_std,
    reduce_sum,
    reduce_variance,
)

mod = floormod
truediv = divide

__all__ = [
    "abs", "add", "add_n", "argmax", "argmin", "atan2", "ceil", "conj", "cos", "cumprod",
    "cumsum", "divide", "equal", "exp", "expm1", "floor", "floordiv", "floormod", "greater",
    "greater_equal", "imag", "is_finite", "is_inf", "is_nan", "less", "less_equal", "log",
    "logical_and", "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "mod",
    "multiply", "negative", "not_equal", "pow", "real", "reciprocal", "reduce_all",
    "reduce_any", "reduce_euclidean_norm", "reduce_max", "reduce_mean", "reduce_min",
    "reduce_prod", "reduce_std", "reduce_sum", "reduce_variance", "rint", "round", "rsqrt",
    "sigmoid", "sign", "sin", "softmax", "softplus", "sqrt", "square", "subtract", "tanh",
    "top_k", "truediv",
]  # fmt: skip
