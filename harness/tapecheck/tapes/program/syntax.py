"""A tape program as frozen data: its leaves, then a flat list of statements.

Blocks are flat too (`Enter` ... `Exit`), since tapes may overlap without nesting. Every name is
defined once. The only text that reaches a script is a checked name or a key of one of our tables.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, cast

import msgspec

from tapecheck.core.arrays import Frozen

_NAME = re.compile(r"\A[agtvx][0-9]{1,4}\Z")
Name = Annotated[str, msgspec.Meta(pattern=_NAME.pattern)]
Number = Annotated[float, msgspec.Meta(ge=-100, le=100)]
Operand: TypeAlias = Name | Number

# How `unconnected_gradients` is spelled. The first leaves it out.
Unconnected = Literal["default", "none", "zero", "NONE", "ZERO"]

# Not in sorted order, so that a dict shows whether it was flattened by key or by position.
KEYS = ("w", "b", "z", "a", "m", "k")


class _Node(msgspec.Struct, frozen=True, tag=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Group(_Node, frozen=True):
    """A list, a tuple, or a dict under the first of `KEYS`."""

    kind: Literal["list", "tuple", "dict"]
    items: "Annotated[tuple[Name | Group, ...], msgspec.Meta(max_length=len(KEYS))]"


Nest: TypeAlias = Name | Group


class Expression(_Node, frozen=True):
    """One op. `form` is a key of `forms.FORMS`."""

    form: str
    operands: tuple[Operand, ...]


class Leaf(_Node, frozen=True):
    """An input. A frozen variable is one that is not trainable."""

    name: Name
    kind: Literal["constant", "variable", "frozen"]


class Apply(_Node, frozen=True):
    out: Name
    expression: Expression


class Branch(_Node, frozen=True):
    """`tf.cond` if `graph`, else Python's `if`, on whether a leaf's first entry is positive."""

    out: Name
    condition: Name
    then: Expression
    otherwise: Expression
    graph: bool


class Loop(_Node, frozen=True):
    """`tf.while_loop` if `graph`, else Python's `for`. The body's first operand is carried.

    If it `carries_both`, the second operand is a loop variable too, and stays as it is.
    """

    out: Name
    body: Expression
    trips: Annotated[int, msgspec.Meta(ge=1, le=64)]
    graph: bool
    carries_both: bool = False


class NewVariable(_Node, frozen=True):
    out: Name
    initial: Name


class Assign(_Node, frozen=True):
    variable: Name
    method: Literal["assign", "assign_add", "assign_sub"]
    value: Name


class Role(_Node, frozen=True):
    """A parameter of the traced function, which is given each variable in turn.

    Where nothing is traced, it is another name for the first of them.
    """

    out: Name
    variables: Annotated[tuple[Name, ...], msgspec.Meta(min_length=1, max_length=4)]


class NewTape(_Node, frozen=True):
    out: Name
    persistent: bool = False
    watch_accessed_variables: bool = True


class NewAccumulator(_Node, frozen=True):
    """A `ForwardAccumulator`. It is entered and left like a tape."""

    out: Name
    primals: Nest
    tangents: Nest


class Enter(_Node, frozen=True):
    tape: Name


class Exit(_Node, frozen=True):
    """The end of a block: if `abrupt`, as an exception would end it."""

    tape: Name
    abrupt: bool = False


class Pause(_Node, frozen=True):
    tape: Name


class Resume(_Node, frozen=True):
    tape: Name


class Reset(_Node, frozen=True):
    tape: Name


class Watch(_Node, frozen=True):
    tape: Name
    watched: Nest


class Gradient(_Node, frozen=True):
    out: Name
    tape: Name
    targets: Nest
    sources: Nest
    seeds: Nest | None = None
    unconnected: Unconnected = "default"
    named: bool = False
    """The sources, a dict, are given as a named tuple, and the answer is read by its fields."""


class Jacobian(_Node, frozen=True):
    out: Name
    tape: Name
    targets: Name
    sources: Nest
    batch: bool = False
    pfor: bool = True
    unconnected: Unconnected = "default"


class Jvp(_Node, frozen=True):
    out: Name
    tape: Name
    targets: Nest
    unconnected: Unconnected = "default"


class Pick(_Node, frozen=True):
    """One of the derivatives that a call returned, as a dense tensor to compute with."""

    out: Name
    call: Name
    index: Annotated[int, msgspec.Meta(ge=0)]


class Watched(_Node, frozen=True):
    out: Name
    tape: Name


class Show(_Node, frozen=True):
    """Return a tensor's value."""

    tensor: Name


class Refused(_Node, frozen=True):
    """An illegal call, whose result is the exception. `misuse` is a key of `misuses.MISUSES`."""

    out: Name
    misuse: str
    tape: Name
    tensor: Name


Computation: TypeAlias = Apply | Branch | Loop
Call: TypeAlias = Gradient | Jacobian | Jvp
Recorder: TypeAlias = NewTape | NewAccumulator
TapeEvent: TypeAlias = Enter | Exit | Pause | Resume | Reset | Watch
VariableEvent: TypeAlias = NewVariable | Assign | Role
# The statements whose values a program returns, in a list.
Result: TypeAlias = Call | Watched | Show | Refused
Statement: TypeAlias = Computation | Pick | Recorder | TapeEvent | VariableEvent | Result


class Program(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    leaves: tuple[Leaf, ...]
    statements: tuple[Statement, ...]
    placement: Literal["inside", "around"] = "inside"
    """Where a compiled mode puts the tapes, with respect to the traced function."""


class TapeCheck(msgspec.Struct, frozen=True, tag="tape", forbid_unknown_fields=True):
    """A program, and a value for each of its leaves."""

    program: Program
    inputs: tuple[Frozen, ...]


def members(nest: Nest) -> list[str]:
    """The names in a nest, in the order in which TensorFlow flattens it."""
    return [name for name, _ in _walk(nest, ())]


def paths(nest: Nest) -> list[tuple[int | str, ...]]:
    """The subscripts that lead to each of the `members`."""
    return [path for _, path in _walk(nest, ())]


def _walk(nest: Nest, path: tuple[int | str, ...]) -> Iterator[tuple[str, tuple[int | str, ...]]]:
    if isinstance(nest, str):
        yield nest, path
        return
    for key, item in sorted(_keyed(nest), key=lambda pair: pair[0]):
        yield from _walk(item, (*path, key))


def refilled(nest: Nest, names: Sequence[str]) -> Nest:
    """The same structure with other `members`."""
    at = dict(zip(paths(nest), names, strict=True))

    def fill(part: Nest, path: tuple[int | str, ...]) -> Nest:
        if isinstance(part, str):
            return at[path]
        return Group(part.kind, tuple(fill(item, (*path, key)) for key, item in _keyed(part)))

    return fill(nest, ())


def _keyed(group: Group) -> list[tuple[int | str, Nest]]:
    keys = KEYS if group.kind == "dict" else range(len(group.items))
    return list(zip(keys, group.items, strict=False))


def mirrored(call: Call) -> Nest:
    """The nest whose structure a call's result has."""
    return call.targets if isinstance(call, Jvp) else call.sources


def wants_zeros(call: Call) -> bool:
    return call.unconnected.lower() == "zero"


def expressions(statement: Statement) -> tuple[Expression, ...]:
    return tuple(x for x in msgspec.structs.astuple(statement) if isinstance(x, Expression))


def defined(statement: Statement) -> str | None:
    return getattr(statement, "out", None)


def used(statement: Statement) -> list[str]:
    """Every name that a statement reads, with repeats."""
    return [name for name in _names(statement) if name != defined(statement)]


def _names(part: object) -> Iterator[str]:
    if isinstance(part, _Node):
        part = msgspec.structs.astuple(part)
    if isinstance(part, tuple):
        for item in part:
            yield from _names(item)
    elif isinstance(part, str) and _NAME.match(part):
        yield part


_Part = TypeVar("_Part")


def renamed(part: _Part, names: Mapping[str, str]) -> _Part:
    """A statement, a nest or a tuple of them, with some of its names replaced."""
    result: Any = part
    if isinstance(part, _Node):
        result = type(part)(*renamed(msgspec.structs.astuple(part), names))
    elif isinstance(part, tuple):
        result = tuple(renamed(item, names) for item in part)
    elif isinstance(part, str):
        result = names.get(part, part)
    return cast(_Part, result)
