"""Rows from expressions. An expression starts with its function, and names its own operands."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from tapecheck.ops.arguments import Args
from tapecheck.ops.row import Call, Op, Operand, Shape, bare

_SHARED = ("tf", "jax")
"""The homes whose spelling has a field of its own."""

OPERANDS: list[tuple[Operand, Shape]] = [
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


def rows(
    module: str,
    lines: str,
    around: str = "{}",
    operands: Sequence[tuple[Operand, Shape]] = OPERANDS,
    **rest: Any,
) -> list[Op]:
    """A row for each function, whose calls are its lines. An indented line goes on from the last.

    It stands for `{}` in `around`, which must give one real tensor.
    """
    by_function = defaultdict(list)
    for line in filter(None, lines.replace("\n    ", " ").splitlines()):
        by_function[f"{module}.{line.partition('(')[0]}"].append(around.format(f"{module}.{line}"))
    return [_row(path, forms, operands, rest) for path, forms in by_function.items()]


def _row(
    path: str, forms: list[str], offered: Sequence[tuple[Operand, Shape]], given: dict[str, Any]
) -> Op:
    home = path.partition(".")[0]
    rest = {"home": home, "is_minor": True, **given}
    labels = range(len(forms)) if rest["is_minor"] else _labels(forms)
    by_label = dict(zip(labels, forms, strict=True))

    def spelling(args: Args) -> str:
        return by_label[args["form"]] if args else forms[0]

    names = set(_names(forms))
    operands, shapes = zip(*(pair for pair in offered if pair[0].name in names), strict=True)
    calls = [Call(shapes, {"form": label} if k else {}) for k, label in enumerate(labels)]
    rest[home if home in _SHARED else "own"] = spelling
    is_random = any(word in form for form in forms for word in ("random", "seed", "dropout"))
    return bare(path.removeprefix("tf."), operands, calls, random=is_random, **rest)


def _labels(forms: list[str]) -> list[str]:
    """A word that each form is the first to have, so that each can have a cause of its own."""
    seen: set[str] = set()
    labels = []
    for k, form in enumerate(forms):
        words = re.findall(r"(?<=')\w+(?=')|\w+(?==)|(?<=F\.)\w+", form)
        labels.append(next((word for word in words if word not in seen), str(k)))
        seen.update(words)
    return labels


def _names(forms: list[str]) -> Iterable[str]:
    """A name, unless it is an attribute or a keyword."""
    return re.findall(r"(?<![\w.'])\w+\b(?!=)", " ".join(forms))
