"""For each op, the ball of its result: `rule(number, *balls, **params)`, by the op's name.

`number` is the format of the result. No rule lets an unknown operand give a known result, since
the subject may hold NaN there; only a selection can leave one behind.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from reftape.dtypes import DType
from reftape.ops.functions import sigmoid_kernel
from reftape.ops.indexing import Key, gather_kernel, scatter_kernel
from reftape.ops.kernels import Axes
from reftape.ops.reductions import cumsum_kernel
from tapecheck.core.arrays import Array
from tapecheck.judge.bound.balls import FORMATS, Ball, Format, rounded, summed

Rule = Callable[..., Ball]

# What a library's op may be off by, in units of eps. Correct rounding would be a half.
_BASIC, _DIVISION, _FUNCTION = 1, 2, 4


def _moving(move: Callable[..., Array]) -> Rule:
    """An op that only moves entries moves their radii along."""
    return lambda number, x, **params: Ball(move(x.value, **params), move(x.radius, **params))


def _same_lanes(arrays: list[Array]) -> list[Array]:
    lanes = max(array.shape[-1] for array in arrays)
    return [array if array.shape[-1] == lanes else array.repeat(lanes, -1) for array in arrays]


def _joining(join: Callable[[list[Array], int], Array]) -> Rule:
    def rule(number: Format, *parts: Ball, axis: int) -> Ball:
        values, radii = zip(*parts, strict=True)
        return Ball(join(_same_lanes(list(values)), axis), join(_same_lanes(list(radii)), axis))

    return rule


def _placed(x: Array, shape: tuple[int, ...], key: Key = ()) -> Array:
    """Zeros of a shape, with `x` broadcast over the part at `key`."""
    whole = np.zeros((*shape, x.shape[-1]), x.dtype)
    whole[key] = x
    return whole


def _positions(indices: Ball) -> Array:
    """The lanes have been made to agree on indices."""
    return indices.value[..., 0].astype(np.int64)


def _gather(number: Format, x: Ball, indices: Ball, axis: int = 0, batch_dims: int = 0) -> Ball:
    at = _positions(indices)
    return Ball(*(gather_kernel(part, at, axis=axis, batch_dims=batch_dims) for part in x))


def _scatter_add(number: Format, x: Ball, indices: Ball, shape: Axes, **place: int) -> Ball:
    at, whole = _positions(indices), (*shape, x.value.shape[-1])
    value, radius, sizes = (
        scatter_kernel(part, at, shape=whole, **place) for part in (*x, np.abs(x.value))
    )
    return summed(value, radius, sizes, number, at.size)


def _additive(op: np.ufunc) -> Rule:
    return lambda number, x, y: rounded(op(x.value, y.value), x.radius + y.radius, number, _BASIC)


def _negative(number: Format, x: Ball) -> Ball:
    return Ball(-x.value, x.radius)


def _decrement(number: Format, x: Ball) -> Ball:
    """An integer stays one, which matters: a negative base has no other powers."""
    value, radius = rounded(x.value - 1, x.radius, number, _BASIC)
    is_exact = (x.radius == 0) & (x.value % 1 == 0) & (np.abs(value) * number.eps < 1)
    return Ball(value, np.where(is_exact, 0.0, radius))


def _times(x: Ball, y: Ball) -> Ball:
    radius = np.abs(x.value) * y.radius + (np.abs(y.value) + y.radius) * x.radius
    return Ball(x.value * y.value, radius)


def _multiply(number: Format, x: Ball, y: Ball) -> Ball:
    return rounded(*_times(x, y), number, _BASIC)


def _product(number: Format, first: Ball, *others: Ball) -> Ball:
    """A product in any order: some partial product may overflow, or underflow and be magnified."""
    product, height = first, np.maximum(np.abs(first.value) + first.radius, 1)
    for factor in others:
        product = _times(product, factor)
        height = height * np.maximum(np.abs(factor.value) + factor.radius, 1)
    value, radius = rounded(product.value, product.radius, number, _BASIC * len(others))
    return Ball(value, np.where(height > number.max, np.inf, radius + number.tiny * height))


def _gap(x: Ball) -> Array:
    """How far the ball keeps from 0."""
    gap: Array = np.maximum(np.abs(x.value) - x.radius, 0)
    return gap


def _divide(number: Format, x: Ball, y: Ball) -> Ball:
    value = x.value / y.value
    return rounded(value, (x.radius + np.abs(value) * y.radius) / _gap(y), number, _DIVISION)


def _reciprocal(number: Format, x: Ball) -> Ball:
    value = 1 / x.value
    return rounded(value, np.abs(value) * (x.radius / _gap(x)), number, _BASIC)


def _pow(number: Format, x: Ball, y: Ball) -> Ball:
    """It is monotone in each operand on either side of 0, so the corners and 0 bound it."""
    value = x.value**y.value
    bases = [x.value - x.radius, x.value + x.radius, np.copysign(_gap(x), x.value)]
    exponents = [y.value - y.radius, y.value + y.radius] if y.radius.any() else [y.value]
    radius = 0 * (x.radius + y.radius)
    for base in bases:
        for exponent in exponents:
            radius = np.maximum(radius, np.abs(base**exponent - value))
    return rounded(value, radius, number, _FUNCTION)


def _exp(number: Format, x: Ball) -> Ball:
    value = np.exp(x.value)
    return rounded(value, np.exp(x.value.real + x.radius) - np.abs(value), number, _FUNCTION)


def _log(number: Format, x: Ball) -> Ball:
    return rounded(np.log(x.value), -np.log1p(-x.radius / x.value), number, _FUNCTION)


def _sqrt(number: Format, x: Ball) -> Ball:
    value = np.sqrt(x.value)
    return rounded(value, value - np.sqrt(x.value - x.radius), number, _FUNCTION)


def _wave(function: np.ufunc, slope: np.ufunc) -> Rule:
    """A kernel may first subtract a rounded multiple of pi, as TensorFlow's do on Arm."""

    def rule(number: Format, x: Ball) -> Ball:
        slack = x.radius + number.eps / 2 * np.abs(x.value)
        steepest = np.minimum(np.abs(slope(x.value)) + slack, 1)
        return rounded(function(x.value), steepest * slack, number, _FUNCTION)

    return rule


def _rising(function: Callable[..., Array]) -> Rule:
    """An exact op that never falls as an operand rises, and is unbounded with each."""

    def rule(number: Format, *operands: Ball, **params: Any) -> Ball:
        value = function(*[x.value for x in operands], **params)
        low = function(*[x.value - x.radius for x in operands], **params)
        high = function(*[x.value + x.radius for x in operands], **params)
        return Ball(value, np.maximum(high - value, value - low))

    return rule


def _bounded(function: Callable[..., Array], ulps: int = 0) -> Rule:
    """A function of one operand that never falls, but levels off."""
    rising = _rising(function)

    def rule(number: Format, x: Ball) -> Ball:
        value, radius = rising(number, x)
        radius += 0 * x.radius
        return rounded(value, radius, number, ulps) if ulps else Ball(value, radius)

    return rule


_sigmoid_itself = _bounded(sigmoid_kernel, _FUNCTION)


def _sigmoid(number: Format, x: Ball) -> Ball:
    """The textbook's `1 / (1 + exp(-x))` is 0 once the exponential overflows."""
    value, radius = _sigmoid_itself(number, x)
    return Ball(value, radius + value * (value - radius < 1 / number.max))


def _softmax(number: Format, x: Ball, axis: int) -> Ball:
    shifted = x.value - x.value.max(axis, keepdims=True, initial=-np.inf)
    slack = x.radius - number.eps * shifted  # The shift is rounded too.
    weights, low, high = np.exp(shifted), np.exp(shifted - slack), np.exp(shifted + slack)
    value = weights / weights.sum(axis, keepdims=True)
    most, least = high / low.sum(axis, keepdims=True), low / high.sum(axis, keepdims=True)
    radius = np.maximum(most - value, value - least) + 0 * slack.sum(axis, keepdims=True)
    return rounded(value, radius, number, _FUNCTION + _DIVISION + x.value.shape[axis] / 2)


def _comparison(compare: np.ufunc) -> Rule:
    def rule(number: Format, x: Ball, y: Ball) -> Ball:
        slack = x.radius + y.radius
        in_doubt = (np.abs(x.value - y.value) <= slack) & (slack > 0)
        return Ball(compare(x.value, y.value).astype(np.float64), in_doubt + 0 * slack)

    return rule


def _logical(combine: np.ufunc) -> Rule:
    return lambda number, x, y: Ball(
        combine(x.value, y.value).astype(np.float64), np.maximum(x.radius, y.radius)
    )


def _where(number: Format, condition: Ball, x: Ball, y: Ball) -> Ball:
    value = np.where(condition.value, x.value, y.value)
    radius = np.where(condition.value, x.radius, y.radius)
    if condition.radius.any():
        either = np.abs(x.value - y.value) + np.maximum(x.radius, y.radius)
        radius = np.where(condition.radius, either + 0 * condition.radius, radius)
    return Ball(value, radius)


def _shares(number: Format, x: Ball, axis: Axes) -> Ball:
    """Each entry's share of a maximum: equal among exact ties, and any among possible ones."""
    winners = x.value == x.value.max(axis, keepdims=True, initial=-np.inf)
    rivals = x.value + x.radius >= (x.value - x.radius).max(axis, keepdims=True, initial=-np.inf)
    is_open = (rivals.sum(axis, keepdims=True) > 1) & (rivals * x.radius).any(axis, keepdims=True)
    radius = (rivals & is_open) + 0 * x.radius.sum(axis, keepdims=True)
    return rounded(winners / winners.sum(axis, keepdims=True), radius, number, _DIVISION)


_truncated = _rising(np.trunc)
_differs = _comparison(np.not_equal)


def _cast(number: Format, x: Ball, source: DType, dtype: DType) -> Ball:
    if dtype.is_bool:
        return _differs(number, x, Ball(np.zeros(1), np.zeros(1)))
    if dtype.is_integer:
        return rounded(*_truncated(number, x), number, 0)
    if source.is_floating and FORMATS[source].eps > number.eps and FORMATS[source].max < number.max:
        return x
    value, radius = rounded(x.value, x.radius, number, _BASIC)
    if not source.is_floating:
        radius = np.where(np.abs(value) * number.eps < 1, x.radius, radius)
    return Ball(value, radius)


def _terms(x: Ball, axis: Axes) -> int:
    return math.prod(x.value.shape[each] for each in axis)


def _reduce_sum(number: Format, x: Ball, axis: Axes, **options: Any) -> Ball:
    parts = (*x, np.abs(x.value))
    value, radius, sizes = (part.sum(axis, **options) for part in parts)
    terms = _terms(x, axis)
    return summed(value, radius, sizes, number, terms) if terms > 1 else Ball(value, radius)


def _reduce_mean(number: Format, x: Ball, axis: Axes, **options: Any) -> Ball:
    value, radius = _reduce_sum(number, x, axis, **options)
    return rounded(value / _terms(x, axis), radius / _terms(x, axis), number, _DIVISION)


def _add_n(number: Format, *terms: Ball) -> Ball:
    (value, radius), *others = terms
    sizes = np.abs(value)
    for term in others:
        value, radius, sizes = value + term.value, radius + term.radius, sizes + np.abs(term.value)
    return summed(value, radius, sizes, number, len(terms))


def _subtract_terms(number: Format, x: Ball, y: Ball) -> Ball:
    return _add_n(number, x, _negative(number, y))


def _cumsum(number: Format, x: Ball, **scan: Any) -> Ball:
    value, radius, sizes = (cumsum_kernel(part, **scan) for part in (*x, np.abs(x.value)))
    return summed(value, radius, sizes, number, x.value.shape[scan["axis"]])


def _matmul(number: Format, a: Ball, b: Ball, flip_a: bool, flip_b: bool) -> Ball:
    rows = Ball(*((part.swapaxes(-2, -3) if flip_a else part)[..., None, :] for part in a))
    columns = Ball(*((part.swapaxes(-2, -3) if flip_b else part)[..., None, :, :, :] for part in b))
    terms = _times(rows, columns)
    value, radius, sizes = (np.add.reduce(part, -3) for part in (*terms, np.abs(terms.value)))
    return summed(value, radius, sizes, number, terms.value.shape[-3] + 1)


def _as_in_numpy(family: Callable[[np.ufunc], Rule], *names: str) -> dict[str, Rule]:
    return {name: family(getattr(np, name)) for name in names}


# These copy or place entries, so exact operands give an exact result.
MOVES: dict[str, Rule] = {
    "identity": lambda number, x: x,
    "read_variable": lambda number, handle, stored: stored,
    "reshape": _moving(lambda x, shape: x.reshape((*shape, x.shape[-1]))),
    "broadcast_to": _moving(_placed),
    "transpose": _moving(lambda x, perm: x.transpose((*perm, len(perm)))),
    "slice": _moving(lambda x, key: x[key]),
    "unslice": _moving(_placed),
    "concat": _joining(np.concatenate),
    "stack": _joining(np.stack),
    "gather": _gather,
    "gather_rows": _gather,
    "gather_variable": lambda number, handle, stored, indices: _gather(number, stored, indices),
    "negative": _negative,
    "conj": lambda number, x: Ball(x.value.conj(), x.radius),
    "real": lambda number, x: Ball(x.value.real, x.radius),
    "imag": lambda number, x: Ball(x.value.imag, x.radius),
    "complex": lambda number, x, y: Ball(x.value + 1j * y.value, x.radius + y.radius),
}

RULES: dict[str, Rule] = {
    **MOVES,
    "add": _additive(np.add),
    "subtract": _additive(np.subtract),
    "multiply": _multiply,
    "square": lambda number, x: _multiply(number, x, x),
    "divide": _divide,
    "reciprocal": _reciprocal,
    "pow": _pow,
    "sqrt": _sqrt,
    "exp": _exp,
    "log": _log,
    "sin": _wave(np.sin, np.cos),
    "cos": _wave(np.cos, np.sin),
    "tanh": _bounded(np.tanh, _FUNCTION),
    "sigmoid": _sigmoid,
    "softplus": _bounded(lambda x: np.logaddexp(x, 0), _FUNCTION),
    "softmax": _softmax,
    "abs": lambda number, x: Ball(np.abs(x.value), x.radius),
    "sign": _bounded(np.sign),
    "step": _bounded(lambda x: np.heaviside(x, 0)),
    "relu": _rising(lambda x: np.maximum(x, 0)),
    **_as_in_numpy(_rising, "floor", "ceil", "round", "rint", "maximum", "minimum"),
    "where": _where,
    "cast": _cast,
    **_as_in_numpy(_comparison, "less", "less_equal", "greater", "greater_equal"),
    **_as_in_numpy(_comparison, "equal", "not_equal"),
    **_as_in_numpy(_logical, "logical_and", "logical_or", "logical_xor"),
    "logical_not": lambda number, x: Ball(1 - x.value, x.radius),
    "reduce_sum": _reduce_sum,
    "reduce_mean": _reduce_mean,
    "reduce_max": _rising(lambda x, **how: np.maximum.reduce(x, initial=-np.inf, **how)),
    "reduce_min": _rising(lambda x, **how: np.minimum.reduce(x, initial=np.inf, **how)),
    "add_n": _add_n,
    "cumsum": _cumsum,
    "matmul": _matmul,
    "scatter_add": _scatter_add,
    # The ops in which the dialects' derivatives are written.
    "product": _product,
    "decrement": _decrement,
    "shares": _shares,
    "recomputed": lambda number, x: rounded(x.value, x.radius, number, _FUNCTION),
}

# These hold for discs too, since they use a magnitude and never an order.
FOR_COMPLEX = {
    *MOVES,
    *("add", "subtract", "multiply", "square", "divide", "exp"),
    *("reduce_sum", "reduce_mean", "add_n", "cumsum", "matmul", "scatter_add"),
}

# A compiler may regroup a chain of additions, so there each is bounded by its terms, not its sum.
COMPILED_RULES: dict[str, Rule] = dict(RULES, add=_add_n, subtract=_subtract_terms)
