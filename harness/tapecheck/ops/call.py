"""A call of an op: its shapes and arguments, and the text by which a stored probe names it."""

import ast
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np

from tapecheck.core.arrays import literal

Shape: TypeAlias = tuple[int, ...]
# None, a bool, number or string, a NumPy array, `Code`, or lists and tuples of these.
Argument: TypeAlias = Any

# Spellings write some strings into scripts as they are. With these characters, none calls anything.
_HARMLESS = re.compile(r"[\w ,.>-]*", re.ASCII)


@dataclass(frozen=True)
class Code:
    """An argument that is an expression, such as `tf.int64`."""

    text: str


def spell(argument: Argument) -> str:
    match argument:
        case Code(text):
            return text
        case np.ndarray():
            return literal(argument)
        case list():
            return "[" + ", ".join(map(spell, argument)) + "]"
        case tuple():
            return "(" + ", ".join(map(spell, argument)) + ("," if len(argument) == 1 else "") + ")"
        case _:
            return repr(argument)


@dataclass(frozen=True, eq=False, repr=False)
class Call:
    """A shape for each operand, and the other arguments."""

    shapes: tuple[Shape, ...]
    args: Mapping[str, Argument] = field(default_factory=dict)
    results: tuple[Shape, ...] = ()
    """The shape of each output. Only a call that a strategy has just drawn knows them."""

    @cached_property
    def key(self) -> str:
        """What a stored probe names this call by."""
        shapes = [str(list(shape)) for shape in self.shapes]
        return ", ".join(shapes + [f"{name}={spell(value)}" for name, value in self.args.items()])

    @property
    def entries(self) -> int:
        return sum(map(math.prod, self.shapes))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Call) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"Call({self.key})"


@lru_cache(maxsize=256)
def read_call(key: str, expressions: tuple[Code, ...]) -> Call:
    """The call that has this key, which is never evaluated. It may hold only these expressions."""
    known = {ast.dump(ast.parse(code.text, mode="eval").body): code for code in expressions}

    def read(node: ast.expr) -> Argument:
        match node:
            case ast.Attribute() if ast.dump(node) in known:
                return known[ast.dump(node)]
            case ast.List(items):
                return list(map(read, items))
            case ast.Tuple(items):
                return tuple(map(read, items))
            case ast.Call(args=[values, ast.Constant("int32" | "int64" | "bool" as dtype)]):
                return np.array(ast.literal_eval(values), dtype)
            case ast.Constant(str(text)) if not _HARMLESS.fullmatch(text):
                raise ValueError(text)
        value = ast.literal_eval(node)
        if not isinstance(value, str | int | float | None):
            raise ValueError(value)
        return value

    try:
        whole = ast.parse(f"call({key})", mode="eval").body
        if isinstance(whole, ast.Call):
            shapes = tuple(tuple(map(int, ast.literal_eval(shape))) for shape in whole.args)
            call = Call(shapes, {str(one.arg): read(one.value) for one in whole.keywords})
            if call.key == key and all(size >= 0 for shape in shapes for size in shape):
                return call
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
        pass
    raise ValueError(f"{key[:200]!r} is not a call")
