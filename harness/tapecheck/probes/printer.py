"""A probe as a script, in any framework's words.

The program returns the op's outputs, then the first-order result, then any second-order one. Each
is a list of arrays. Complex derivatives are in TensorFlow's convention, also on JAX.
"""

import ast
import textwrap
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import ClassVar

from tapecheck.core.arrays import Array
from tapecheck.ops.row import COMPLEX, Call, Op, Spelling, spell
from tapecheck.probes.data import Probe
from tapecheck.probes.inputs import arrays_of, outputs_of
from tapecheck.probes.methods import DiffMethod, MethodName
from tapecheck.script import Mode, Script, paths_called
from tapecheck.subject.naming import Subject

_WEIGHTS: dict[MethodName | None, str] = {
    "gradient": "c",
    "second": "cv",
    "forward": "v",
    "forward_over_reverse": "cv",
    "forward_over_forward": "vu",
}


def inputs_for(probe: Probe, way: MethodName | None) -> list[Array]:
    arrays = arrays_of(probe)
    weights = {"c": arrays.cotangents, "v": arrays.directions, "u": arrays.tangents}
    return [*arrays.operands, *(x for letter in _WEIGHTS.get(way, "") for x in weights[letter])]


class ProbePrinter:
    """A framework's part in the probes. Its subclass gives the words, and this the layout."""

    roots: ClassVar[Mapping[str, str]]
    """The names in a script's scope, the framework's first, each with its path from that."""
    homes: ClassVar[Collection[str | None]] = (None,)
    """The rows that apply to it, by their `home`."""
    convert: ClassVar[str]
    """The function that makes a tensor of an array."""
    bodies: ClassVar[Mapping[MethodName | None, str]]
    """For each method that it has, and None for the forward pass alone. `sources` is in scope.
    `{call}` is the list of outputs, `{f}` that as a function of the sources, `{c}` the cotangents,
    and `{v}` and `{u}` directions."""
    decorators: ClassVar[Mapping[Mode, str]] = {}
    ways: ClassVar[Mapping[Mode, Collection[MethodName | None]]] = {}
    """For a mode that has only some of them."""
    stacked: ClassVar[str] = ""
    """A `program` that applies `op` along the first axis of its operands, in one compiled loop. For
    each point it gives one row of float64: the outputs, flattened and joined. `{decorator}` is that
    of the subject's mode."""
    eager_stacks_in: ClassVar[Mode] = ""
    """The mode that compiles that loop for an eager subject."""
    preconditions: ClassVar[Mapping[str, str]] = {}
    """For an operand's structure: the expression that makes `{0}` valid."""

    seeding: ClassVar[tuple[str, str]] = ("", "")
    """How bodies and helpers read the cotangent `c` of an output `y`, and what stands in for that
    where `c` must first be repeated, as by `np.resize`, to the shape of `y`."""

    def spelling(self, op: Op) -> Spelling | None:
        raise NotImplementedError

    def helpers(self, body: str, has_complex: bool) -> list[str]:
        """The definitions that a body calls."""
        return []

    def imports(self, spelled: str) -> list[str]:
        """The imports and definitions that a call needs, beside the framework itself."""
        return []

    def other_needs(self, source: str) -> set[str]:
        """What a script needs beyond its dtype and the functions that it calls by their paths."""
        return set()

    def overhead(self, method: DiffMethod) -> float:
        """How many traces a batch in this method costs, even in eager mode."""
        return 0


def applies(op: Op, subject: Subject) -> bool:
    printer = subject.framework.part(ProbePrinter)
    return printer is not None and op.home in printer.homes


def script_for(
    probe: Probe, way: MethodName | None, subject: Subject, dtype: str = ""
) -> Script | None:
    """The probe differentiated in `way`, or only run forward. None if the framework lacks it."""
    if (printer := subject.framework.part(ProbePrinter)) is None:
        return None
    dtype = dtype or probe.dtype
    return _script(printer, probe.row, probe.form, dtype, probe.sources, way, subject.mode)


@lru_cache(maxsize=512)
def _script(
    printer: ProbePrinter,
    op: Op,
    call: Call,
    dtype: str,
    sources: tuple[str, ...],
    way: MethodName | None,
    mode: Mode,
) -> Script | None:
    template, spelled = printer.bodies.get(way), expression(printer, op, call)
    is_had = way in printer.ways.get(mode, [way]) and way not in op.ruled_out
    if template is None or spelled is None or not is_had:
        return None
    outputs = outputs_of(op, call, dtype in COMPLEX)
    operands = list(op.names)
    weights = {
        "c": [f"cotangent{i}" for i in range(len(outputs))],
        "v": [f"d_{name}" for name in sources],
        "u": [f"e_{name}" for name in sources],
    }
    applied = f"op({', '.join(operands)})"
    body = template.format(
        call=applied,
        f="op" if len(sources) == len(operands) else f"lambda {', '.join(sources)}: {applied}",
        **{letter: f"[{', '.join(names)}]" for letter, names in weights.items()},
    )
    if way:
        body = f"sources = [{', '.join(sources)}]\n{body}"
    given = [name for letter in _WEIGHTS.get(way, "") for name in weights[letter]]
    parameters = ", ".join(operands + given)
    has_complex = dtype in COMPLEX or any(is_complex for _, is_complex in outputs)
    helpers = printer.helpers(body, has_complex)
    if op.exact is None:
        body, *helpers = (text.replace(*printer.seeding) for text in (body, *helpers))
    source = "\n\n".join(
        [
            *_preamble(printer, op, call, dtype, spelled, len(outputs)),
            *helpers,
            f"{printer.decorators.get(mode, '')}def differentiate({parameters}):\n"
            + textwrap.indent(body, "    "),
            f"def program({next(iter(printer.roots))}, {parameters}):\n"
            f"    return differentiate(*map({printer.convert}, [{parameters}]))\n",
        ]
    )
    needs = {*paths_called(source, printer.roots), *printer.other_needs(source), f"dtype:{dtype}"}
    return Script(source, frozenset(needs))


@lru_cache(maxsize=512)
def stacked_script(
    printer: ProbePrinter, op: Op, call: Call, dtype: str, mode: Mode
) -> Script | None:
    """The forward pass at a stack of points. None if the framework cannot spell that.

    It is compiled as the probe is: another compiler has other kernels, and other random numbers.
    """
    if not printer.stacked or (spelled := expression(printer, op, call)) is None:
        return None
    decorator = printer.decorators.get(mode) or printer.decorators[printer.eager_stacks_in]
    loop = printer.stacked.format(decorator=decorator)
    source = "\n\n".join([*_preamble(printer, op, call, dtype, spelled, op.outputs), loop])
    return Script(source, frozenset({*paths_called(source, printer.roots), f"dtype:{dtype}"}))


def _preamble(
    printer: ProbePrinter, op: Op, call: Call, dtype: str, spelled: str, outputs: int
) -> list[str]:
    """All that defines `op`."""
    lines = [f"def op({', '.join(op.names)}):"]
    for operand in op.operands:
        kind = "hermitian" if operand.structure == "positive_definite" else operand.structure
        if made_valid := printer.preconditions.get(kind or ""):
            lines.append(f"    {operand.name} = {made_valid.format(operand.name)}")
    lines.append(f"    return list({spelled})" if outputs > 1 else f"    return [{spelled}]")
    setup = [f"{text}\n"] if (text := filled(op.setup and op.setup(call, dtype), call)) else []
    return [*printer.imports(spelled), *setup, "\n".join(lines) + "\n"]


class _Arguments(ast.NodeTransformer):
    """Writes the values of a call's arguments in place of their names."""

    def __init__(self, call: Call) -> None:
        self._values = {
            name: ast.parse(spell(value), mode="eval").body for name, value in call.args.items()
        }

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node)

    def visit_keyword(self, node: ast.keyword) -> ast.AST | list[ast.keyword]:
        if node.arg is None and ast.unparse(node.value) == "args":
            return [ast.keyword(name, value) for name, value in self._values.items()]
        return self.generic_visit(node)


@lru_cache(maxsize=512)
def expression(printer: ProbePrinter, op: Op, call: Call) -> str | None:
    """The call in a framework's words, over the operands' names."""
    return filled(printer.spelling(op), call) if op.home in printer.homes else None


def filled(spelling: Spelling | None, call: Call) -> str | None:
    text = spelling(call.args) if callable(spelling) else spelling
    return text and ast.unparse(_Arguments(call).visit(ast.parse(text)))
