"""Clues from the user's source text, for what no op shows. The text is parsed and never run."""

import ast
import linecache
import re
from collections.abc import Iterator
from dataclasses import replace
from types import FrameType
from typing import Any

from tapecheck.frameworks.tensorflow.live.places import Place

_LEAVES_TENSORFLOW = re.compile(
    r"\.numpy\(|\bfloat\(|\bnumpy_function\(|\bconvert_to_numpy\(|\.predict\("
    r"|(?<![\w.])(np|numpy|scipy|math)\.(?!random|ones|zeros|eye|arange|linspace|full)[\w.]+\((?![\[\d])"
)


def names_in(frame: FrameType) -> dict[int, str]:
    """What the code in this frame calls each object, by the object's `id`."""
    scope = {**frame.f_globals, **frame.f_locals}
    owner = getattr(scope.get("self"), "__dict__", {})
    names = {id(value): f"self.{name}" for name, value in owner.items()}
    return names | {id(value): name for name, value in scope.items() if not name.startswith("_")}


def attribute_holding(owner: Any, value: Any) -> str | None:
    attributes = getattr(owner, "__dict__", {})
    return next((f"self.{name}" for name, held in attributes.items() if held is value), None)


def numpy_line(use: Place, start: Place) -> Place | None:
    """The last line up to `use`, in its function and inside the block, that seems to call NumPy."""
    first = start.line if start.code is use.code else use.code.co_firstlineno
    lines = (replace(use, line=line) for line in range(use.line, first - 1, -1))
    return next((at for at in lines if _LEAVES_TENSORFLOW.search(at.text.partition("#")[0])), None)


def rebinding(name: str, use: Place) -> Place | None:
    """Where `name`, which was a variable at first, is given a value computed from itself."""
    try:
        tree = ast.parse("".join(linecache.getlines(use.file)))
    except SyntaxError:
        return None
    assignments = sorted(_assignments(tree, name))
    fresh = [(line, value) for line, value in assignments if not _mentions(value, name)]
    origin, value = max((pair for pair in fresh if pair[0] <= use.line), default=(0, ""))
    if not re.search(r"\b(Variable|add_weight)\(", value):
        return None
    end = min((line for line, _ in fresh if line > origin), default=float("inf"))
    return next((replace(use, line=line) for line, _ in assignments if origin < line < end), None)


def _assignments(tree: ast.AST, name: str) -> Iterator[tuple[int, str]]:
    for node in ast.walk(tree):
        match node:
            case ast.AugAssign(target=target) if ast.unparse(target) == name:
                yield node.lineno, name
            case ast.Assign(targets=targets) if name in map(ast.unparse, targets):
                yield node.lineno, ast.unparse(node.value)


def _mentions(text: str, name: str) -> bool:
    unquoted = re.sub(r"'[^']*'", "", text)
    return re.search(rf"(?<![\w.]){re.escape(name)}\b", unquoted) is not None
