"""Rows from lines of PyTorch, over operands whose channels come first."""

from collections.abc import Sequence
from typing import Any

from tapecheck.ops.minor import making
from tapecheck.ops.row import Call, Op, Operand, Shape, Spelling, bare

_OPERANDS: list[tuple[Operand, Shape]] = [
    *making.OPERANDS,
    (Operand("v"), (2,)),
    (Operand("c", structure="matrix"), (3, 3)),
    (Operand("tall", structure="matrix"), (3, 2)),
    (Operand("line"), (1, 2, 5)),
    (Operand("plane"), (1, 1, 3, 4)),
    (Operand("volume"), (1, 1, 2, 3, 2)),
    (Operand("tokens"), (1, 3, 2)),
    (Operand("grid", low=-1.5, high=1.5), (1, 2, 2, 2)),
]


def rows(module: str, lines: str, around: str = "{}", **rest: Any) -> list[Op]:
    """`joined(...)` makes one real vector of any results, and `F` is `torch.nn.functional`."""
    rest = {"is_minor": False, "slowness": 2, **rest}
    return making.rows(module, lines, around, operands=_OPERANDS, **rest)


def layer(
    name: str, operands: Sequence[Operand], calls: Sequence[Call], own: Spelling = "", **rest: Any
) -> Op:
    """A function of `torch.nn.functional`, which by default is given the operands and `**args`."""
    own = own or f"F.{name}({', '.join(operand.name for operand in operands)}, **args)"
    rest.setdefault("dtypes", ("float64", "float32", "bfloat16", "float16"))
    return bare(f"torch.nn.functional.{name}", operands, calls, own=own, home="torch", **rest)
