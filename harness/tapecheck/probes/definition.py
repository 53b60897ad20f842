"""Evaluating a row's exact definition."""

from collections.abc import Sequence

import numpy as np
from flint import acb, arb, ctx

from tapecheck.core.arrays import Array, widened
from tapecheck.ops.balls import Balls, adjoint, each, is_complex
from tapecheck.ops.row import Call, Op, Operand

# Enough for a sum of 1e20 and 1e-20 to be exact, with as much again to spare.
_BITS = 400


class OutsideDomainError(Exception):
    pass


def _valid(operand: Operand, x: Balls) -> Balls:
    match operand.structure:
        case "hermitian" | "positive_definite":
            return (x + adjoint(x)) / 2
        case "distribution":
            return x / np.sum(x, -1, keepdims=True)
        case _:
            return x


def evaluate(op: Op, call: Call, operands: Sequence[Balls]) -> list[Balls]:
    """The outputs at the current precision, or in float64 for float64 operands."""
    assert op.exact, f"{op.name} has no definition"
    try:
        result = op.exact(*map(_valid, op.operands, operands), **call.args)
    except ZeroDivisionError as error:
        raise OutsideDomainError from error
    outputs = result if isinstance(result, tuple | list) else [result]
    return [np.asarray(output) for output in outputs]


def approximate(op: Op, call: Call, operands: Sequence[Array]) -> list[Array]:
    """The outputs, rounded to float64 or complex128. NaN also stands for an overflow."""
    balls = [
        np.asarray(each(acb if x.dtype.kind == "c" else arb)(widened(x).astype(object)), object)
        for x in operands
    ]
    with ctx.workprec(_BITS), np.errstate(all="ignore"):
        return [_rounded(output) for output in evaluate(op, call, balls)]


def _rounded(output: Balls) -> Array:
    numbers = np.array([complex(acb(ball)) for ball in output.ravel().tolist()], np.complex128)
    for i in np.flatnonzero(np.isinf(numbers)):
        if acb(output.flat[i]).is_finite():
            numbers[i] = np.nan
    numbers = numbers.reshape(output.shape)
    return numbers if any(map(is_complex, output.flat)) else numbers.real
