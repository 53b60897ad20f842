"""The functions of `keras.ops` that NumPy has too. On balls, its own are the definitions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb

from tapecheck.ops.arguments import Args, int32
from tapecheck.ops.balls import Balls
from tapecheck.ops.drawing import axes, indices, moves, products
from tapecheck.ops.keras.making import row
from tapecheck.ops.row import Argument, Call, Op, Operand, X, Y, call, grid, operands_of

_MASK = np.array([True, False, True])
_AXES = call((3,)) + call((2, 2), axis=-1) + call((2, 2), axis=0, keepdims=True)
_SCANS = call((3,)) + call((2, 2), axis=1)
_MATRIX = call((2, 3))
_LINEAR_SUMS, _CURVED_SUMS = ("sum", "mean", "cumsum", "take", "matmul"), ("var", "logsumexp")
_RULES = {
    **dict.fromkeys(["max", "min", "sum", "prod", "mean", "var", "std"], axes.reduction),
    **dict.fromkeys(["logsumexp", "amax", "amin", "ptp"], axes.reduction),
    **dict.fromkeys(["cumsum", "cumprod", "sort", "flip"], axes.along_an_axis),
    **{name: getattr(moves, name) for name in ("expand_dims", "repeat", "reshape", "roll")},
    **{name: getattr(moves, name) for name in ("stack", "tile", "transpose")},
    "concatenate": moves.concat,
    "pad": moves.numpy_pad,
    "take": indices.gather,
    "take_along_axis": indices.take_along_axis,
    "matmul": products.plain_matmul,
    "tensordot": products.tensordot,
}


def _as_numpy(
    name: str, calls: list[Call], function: Callable[..., Any] | None = None, *, joins: bool = False
) -> Op:
    """The two name a first argument differently, so it goes by position. `joins` takes a list."""
    operands = operands_of(calls)
    names = ", ".join(operand.name for operand in operands)

    def exact(*arrays: Balls, **args: Argument) -> Balls:
        first = [args.pop(key) for key in list(args)[:1]]
        return (function or getattr(np, name))(*([arrays] if joins else arrays), *first, **args)

    def spelling(args: Args) -> str:
        given = [*list(args)[:1], *(f"{key}={key}" for key in list(args)[1:])]
        return f"keras.ops.{name}({', '.join([f'[{names}]' if joins else names, *given])})"

    sums = {"accumulates": name in _LINEAR_SUMS + _CURVED_SUMS, "curved": name in _CURVED_SUMS}
    return row(f"ops.{name}", operands, calls, exact, spelling, rule=_RULES.get(name), **sums)


def _masked(name: str, given: str) -> Op:
    calls, spelling = call((3,), (3,), mask=_MASK), f"keras.ops.{name}({given})"
    return row(f"ops.{name}", [X, Y], calls, lambda x, y, mask: np.where(mask, x, y), spelling)


def _variance(x: Balls, axis: Argument = None, keepdims: bool = False) -> Balls:
    deviations = x - np.mean(x, axis, keepdims=True)
    return (deviations * deviations).mean(axis, keepdims=keepdims)


_REDUCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("max", "min", "sum", "prod", "mean", "median")},
    "var": _variance,
    "std": lambda *given, **args: np.sqrt(_variance(*given, **args)),
}
_CALLS = {
    **dict.fromkeys(["amax", "amin", "ptp"], _AXES),
    **dict.fromkeys(["cumsum", "cumprod", "sort"], _SCANS),
    **dict.fromkeys(["fliplr", "flipud", "ravel", "transpose", "trace", "rot90"], _MATRIX),
    **dict.fromkeys(["tril", "triu", "diag"], grid((2, 3), k=[0, 1])),
    **dict.fromkeys(["dot", "inner", "outer", "kron"], call((2,), (2,)) + call((2, 2), (2, 2))),
    **dict.fromkeys(["split", "array_split", "hsplit", "vsplit", "dsplit"], call((2, 2, 2), n=2)),
    "append": call((2,), (1,)),
    "broadcast_to": call((2,), shape=(2, 2)),
    "correlate": grid((3,), (2,), mode=["valid", "same", "full"]),
    "cross": call((3,), (3,)),
    "diagflat": call((2,)),
    "diagonal": grid((2, 3), offset=[0, 1]),
    "diff": grid((4,), n=[1, 2]),
    "expand_dims": call((2,), axis=0),
    "flip": call((2, 2), axis=1),
    "matmul": call((2, 2), (2, 1)) + call((2, 1, 2), (2,)),
    "meshgrid": call((2,), (3,)),
    "moveaxis": call((2, 1, 3), source=0, destination=2),
    "repeat": call((2,), repeats=2),
    "reshape": call((2, 3), shape=(3, 2)),
    "roll": call((3,), shift=1),
    "squeeze": call((1, 2)),
    "swapaxes": call((2, 3), axis1=0, axis2=1),
    "take": call((3,), indices=int32([2, 0, 2])),
    "take_along_axis": call((1, 3), indices=int32([[2, 0, 2]]), axis=1),
    "tensordot": call((2, 2), (2, 2), axes=1),
    "tile": call((2,), repeats=(2,)),
    "vander": call((3,)),
}

ROWS = [
    # The operands hold no NaN, so a function that skips them has the same definition.
    *(
        _as_numpy(f"{prefix}{name}", _AXES, function)
        for name, function in _REDUCTIONS.items()
        for prefix in ("", "nan")
    ),
    *(_as_numpy(f"nan{name}", _SCANS, getattr(np, name)) for name in ("cumsum", "cumprod")),
    *(_as_numpy(name, calls) for name, calls in _CALLS.items()),
    *(
        _as_numpy(name, call((2,), (2,)), joins=True)
        for name in ("concatenate", "stack", "hstack", "vstack", "dstack", "column_stack")
    ),
    _as_numpy(
        "pad",
        grid((3,), pad_width=[((1, 2),)], mode=["constant", "reflect", "symmetric"]),
        lambda *given, **args: np.pad(*given, **args) + arb(0),
    ),
    _as_numpy("vdot", call((2,), (2,)), np.dot),
    _as_numpy("unstack", _MATRIX, list),
    _as_numpy("logsumexp", _AXES, lambda x, *axis, **a: np.log(np.sum(np.exp(x), *axis, **a))),
    *(
        row(f"ops.{prefix}{name}", [X], call((4,), q=q))
        for name, q in (("quantile", 0.25), ("percentile", 25.0))
        for prefix in ("", "nan")
    ),
    row(
        "ops.average",
        [X, Operand("weights", low=0)],
        call((3,), (3,)),
        lambda x, weights: np.sum(x * weights) / np.sum(weights),
        "keras.ops.average(x, 0, weights)",
    ),
    _masked("where", "mask, x, y"),
    _masked("select", "[mask, ~mask], [x, y]"),
    row(
        "ops.einsum",
        [X, Y],
        call((2, 2), (2, 2)),
        lambda x, y: x @ y.T,
        "keras.ops.einsum('ij,kj->ik', x, y)",
    ),
]
