"""Rows from expressions. An expression starts with its function, and names its own operands."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from tapecheck.ops.arguments import Args
from tapecheck.ops.row import Call, Op, Operand, Shape, bare

_OPERANDS: list[tuple[Operand, Shape]] = [
    *((Operand(name), (3,)) for name in "xyz"),
    *((Operand(name), (2, 3)) for name in "mn"),
    *((Operand(name, structure="matrix"), (2, 2)) for name in "ab"),
    (Operand("s", structure="positive_definite"), (2, 2)),
    *((Operand(name, low=0), (3,)) for name in "pq"),
    (Operand("u", low=0, high=1), (3,)),
    (Operand("t"), ()),
    (Operand("w", low=0), ()),
    (Operand("wave"), (8,)),
    (Operand("cube"), (2, 2, 2)),
    (Operand("steps"), (1, 4, 2)),
    (Operand("taps"), (2, 2, 2)),
    (Operand("image", low=0, high=1), (1, 3, 3, 1)),
    (Operand("colours", low=0, high=1), (1, 2, 2, 3)),
    (Operand("filters"), (2, 2, 1, 1)),
]


def each(names: str, given: str, after: str = "") -> str:
    """A line for each of these functions, with the same arguments."""
    return "".join(f"{name}({given}){after}\n" for name in names.split())


def rows(module: str, lines: str, around: str = "{}", **rest: Any) -> list[Op]:
    """A row for each function, whose calls are its lines. An indented line goes on from the last.

    It stands for `{}` in `around`, which must give one real tensor.
    """
    by_function = defaultdict(list)
    for line in filter(None, lines.replace("\n    ", " ").splitlines()):
        by_function[f"{module}.{line.partition('(')[0]}"].append(around.format(f"{module}.{line}"))
    return [_row(path, forms, rest) for path, forms in by_function.items()]


def _row(path: str, forms: list[str], given: dict[str, Any]) -> Op:
    def spelling(args: Args) -> str:
        return forms[int(args.get("form", 0))]

    names = set(_names(forms))
    operands, shapes = zip(*(pair for pair in _OPERANDS if pair[0].name in names), strict=True)
    calls = [Call(shapes, {"form": k} if k else {}) for k in range(len(forms))]
    home = path.partition(".")[0]
    rest = {home: spelling, "home": home, "is_minor": True, **given}
    is_random = any(word in form for form in forms for word in ("random", "seed", "dropout"))
    return bare(path.removeprefix("tf."), operands, calls, random=is_random, **rest)


def _names(forms: list[str]) -> Iterable[str]:
    """A name, unless it is an attribute or a keyword."""
    return re.findall(r"(?<![\w.'])\w+\b(?!=)", " ".join(forms))
