"""A tape program as a script for a framework that has no tape, but transforms functions.

The values are computed once, in order. Each call then becomes a pure function that repeats the
steps which its tape recorded, and closes over the rest. The function takes a nudge for each
tracked source, to be added wherever the tape saw that source, and is differentiated at zero.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, assert_never

from tapecheck.script import Mode, Script, paths_called
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.features import accidents
from tapecheck.tapes.program.forms import FORMS, Form
from tapecheck.tapes.program.history import Step, TapeRecording, forms_of
from tapecheck.tapes.program.printer import Inexpressible, eager, function, result_names
from tapecheck.tapes.program.reference_run import ReferenceRun
from tapecheck.tapes.program.spelling import condition_text, nest_text, subscripts
from tapecheck.tapes.runs import TapePrinter

# The other accidents only decide what is recorded, which the rehearsal knows.
_NO_COUNTERPART = ("NONE-14", "TARGET-08")


class FunctionalTapes(TapePrinter):
    """Its subclass gives the words."""

    title: ClassVar[str]
    roots: ClassVar[Mapping[str, str]]
    prelude: ClassVar[str] = ""
    compilers: ClassVar[Mapping[Mode, str]]
    """The decorator of each mode that has one."""
    words: ClassVar[Mapping[str, str]]
    """Templates to `convert` an array and to make `zeros`, and the names of `sum`, `real`,
    `moveaxis`, `grad`, `vjp`, `jacrev` and `jvp`. With `conj`, complex cotangents are conjugated.
    Without templates for `cond` and `loop`, Python's own serve."""

    def spelled(self, form: Form) -> str:
        raise NotImplementedError

    def definition(self, form: Form) -> str:
        """What a script must define to use the form."""
        raise NotImplementedError

    def scripts(self, run: ReferenceRun, mode: Mode, *, notes: bool) -> tuple[Script, Script]:
        """The program must have no `Watched` and no `Refused`."""
        if rules := [rule for rule in accidents(run) if rule in _NO_COUNTERPART]:
            raise Inexpressible(f"{rules[0]} has no counterpart in {self.title}")
        printer = _Printer(self, run, self.compilers.get(mode))
        body = [*printer.values(notes=notes), f"return [{', '.join(printer.results())}]"]
        if run.calls and not printer.differentiates:
            why = f"no tape of this program tracks a source, so {self.title} has nothing to do"
            raise Inexpressible(why)
        names = [leaf.name for leaf in run.leaves]
        definitions = [self.prelude, *map(self.definition, forms_of(run.steps))]
        parts = list(dict.fromkeys(filter(None, definitions)))
        if printer.compiler and run.placement == "inside":
            parts.append(function("traced", names, body, printer.compiler))
            body = [f"return traced({', '.join(names)})"]
        body = [f"{name} = {self.words['convert'].format(name)}" for name in names] + body
        program = function("program", [next(iter(self.roots)), *names], body)
        source = "\n\n\n".join([*parts, program]) + "\n"
        needs = paths_called(source, self.roots) | {f"dtype:{run.dtype(name)}" for name in names}
        return Script(source, frozenset(needs)), eager(run, notes=notes)

    def compiles_once(self, run: ReferenceRun, mode: Mode) -> bool:
        return mode in self.compilers and run.placement == "inside"


@dataclass(frozen=True)
class _Scope:
    """The names that are in force inside some functions."""

    tensors: Mapping[str, str]
    nudges: tuple[tuple[TapeRecording, str, str], ...] = ()
    """For each variable that is being differentiated: the page, the variable and its nudge."""
    depth: int = 0

    def text(self, name: str) -> str:
        return self.tensors.get(name, name)


class _Printer:
    def __init__(self, own: FunctionalTapes, run: ReferenceRun, compiler: str | None) -> None:
        self.own, self.words, self.run, self.compiler = own, own.words, run, compiler
        self.differentiates = False
        self._stored: dict[Step, dict[str, str]] = {}
        """The name of each variable's value, as of each step."""

    def values(self, *, notes: bool) -> list[str]:
        lines = []
        stored = {name: name for name in self.run.variables}
        for index, step in enumerate(self.run.steps):
            statement, top = step.statement, _Scope({})
            self._stored[step] = stored
            out = s.defined(statement)
            if isinstance(statement, s.NewVariable):
                lines.append(f"{out} = {self._operand(statement.initial, step, top)}")
            elif isinstance(statement, s.Assign):
                variable = self.run.root(statement.variable)
                sign = {"assign_add": "+", "assign_sub": "-"}.get(statement.method)
                start = f"{stored[variable]} {sign} " if sign else ""
                stored = {**stored, variable: f"{variable}_at{index}"}
                value = self._operand(statement.value, step, top)
                lines.append(f"{stored[variable]} = {start}{value}")
            elif out in self.run.makers:
                preparation, value = self._compute(step, top)
                notes = notes and self._is_repeatable(step, out)
                is_noted = notes and isinstance(statement, s.Computation)
                value = f'note("{out}", {value})' if is_noted else value
                lines += [*preparation, f"{out} = {value}"]
        return lines

    def _is_repeatable(self, step: Step, out: str) -> bool:
        """Whether a call computes the very same numbers again, so that they can be anchors.

        XLA may turn a division by a broadcast value into a product, in one of the two only.
        """
        expressions, shape = s.expressions(step.statement), self.run.shape
        divisors = [one.operands[1] for one in expressions if FORMS[one.form].op == "divide"]
        return all(isinstance(y, str) and shape(y) == shape(out) for y in divisors)

    def results(self) -> list[str]:
        last = self.run.steps[-1]
        return [self._operand(name, last, _Scope({})) for name in result_names(self.run)]

    def _operand(self, operand: s.Operand, step: Step, scope: _Scope) -> str:
        if not isinstance(operand, str):
            return repr(operand)
        name = self.run.root(operand)
        if name not in self.run.variables:
            return scope.text(name)
        nudges = [
            nudge
            for recording, variable, nudge in scope.nudges
            if variable == name and name in step.seen.get(recording, ())
        ]
        stored = self._stored[step][name]
        return f"({' + '.join([stored, *nudges])})" if nudges else stored

    def _expression(self, expression: s.Expression, step: Step, scope: _Scope) -> str:
        operands = (self._operand(operand, step, scope) for operand in expression.operands)
        return self.own.spelled(FORMS[expression.form]).format(*operands)

    def _compute(self, step: Step, scope: _Scope) -> tuple[list[str], str]:
        """Lines to run first, and the expression for a step's value."""
        match statement := step.statement:
            case s.Apply(_, expression):
                return [], self._expression(expression, step, scope)
            case s.Branch(_, condition, then, otherwise, graph):
                test = condition_text(condition, self.run.shape(condition))
                yes, no = (self._expression(one, step, scope) for one in (then, otherwise))
                if (graph or self.compiler) and "cond" in self.words:
                    return [], self.words["cond"].format(test, yes, no)
                return [], f"{yes} if {test} else {no}"
            case s.Loop(_, body, trips, graph):
                start, *others = (self._operand(x, step, scope) for x in body.operands)
                again = self.own.spelled(FORMS[body.form]).format("carried", *others)
                if graph and "loop" in self.words:
                    return [], self.words["loop"].format(trips, again, start)
                loop = [f"carried = {start}", f"for _ in range({trips}):", f"    carried = {again}"]
                return loop, "carried"
            case s.Pick(_, call, index):
                return [], scope.text(call) + subscripts(self.run.calls[call], index)
            case _:
                assert isinstance(statement, s.Call)
                return self._call(step, statement, scope)

    def _call(self, step: Step, call: s.Call, scope: _Scope) -> tuple[list[str], str]:
        run = self.run
        is_seeded = isinstance(call, s.Gradient)  # NONE-13, JAC-04
        sources = [
            name
            for name in dict.fromkeys(step.sources)
            if run.is_float(name) and (name in step.tracked or (is_seeded and name in step.targets))
        ]
        if is_seeded and any(not run.is_float(x) and x in step.targets for x in step.sources):
            raise Inexpressible(f"{self.own.title} does not seed an integer")
        targets = [name for name in step.targets if run.is_float(name)]
        name = f"{call.out}_{scope.depth}"
        lines, found = [], {}
        if sources and targets:
            self.differentiates = True
            lines = [self._replay(f"of_{name}", step, sources, targets, scope)]
            lines.append(f"d_{name} = {self._derivative(f'of_{name}', step, sources, scope)}")
            order = targets if isinstance(call, s.Jvp) else sources
            found = {x: self._turned(call, x, f"d_{name}[{order.index(x)}]") for x in order}
        answers = dict(zip(s.members(s.mirrored(call)), run.answers[call.out], strict=True))

        def item(member: str) -> str:
            if (answer := answers[member]) is None or run.root(member) in found:
                return found.get(run.root(member), "None")
            return self.words["zeros"].format(answer.shape, answer.dtype.name)

        return lines, nest_text(s.mirrored(call), item)

    def _turned(self, call: s.Call, name: str, text: str) -> str:
        """A cotangent of `name`, from one convention to the other. Tangents need no turning."""
        is_alike = self.run.is_real(name) or isinstance(call, s.Jvp) or "conj" not in self.words
        return text if is_alike else f"{self.words['conj']}({text})"

    def _replay(
        self, name: str, call: Step, sources: list[str], targets: list[str], outer: _Scope
    ) -> str:
        assert call.recording is not None
        depth = outer.depth + 1
        nudges = {source: f"nudge_{source}_{depth}" for source in sources}
        variables = [(call.recording, x, nudges[x]) for x in sources if x in self.run.variables]
        tensors = dict(outer.tensors)
        scope = _Scope(tensors, (*outer.nudges, *variables), depth)
        body = []

        def bind(out: str, value: str) -> None:
            nudge = f" + {nudges[out]}" if out in nudges else ""
            term = f"({value})" if nudge and " " in value else value
            tensors[out] = f"{out}_{depth}"
            body.append(f"{tensors[out]} = {term}{nudge}")

        made = {str(s.defined(step.statement)): step for step in call.behind}
        for source in sources:
            if source not in made and source not in self.run.variables:
                bind(source, outer.text(source))
        for out, step in made.items():
            preparation, value = self._compute(step, scope)
            body += preparation
            bind(out, value)
        values = [scope.text(target) for target in targets]
        real, total = self.words["real"], self.words["sum"]
        if not call.seeds:
            # A cotangent of ones asks for the real part, and that must be said.
            pairs = zip(targets, values, strict=True)
            values = [text if self.run.is_real(x) else f"{real}({text})" for x, text in pairs]
        match call.statement:
            case s.Gradient(seeds=None):
                body.append(f"return {' + '.join(f'{total}({value})' for value in values)}")
            case s.Jacobian(batch=batch):
                body.append(f"return {total}({values[0]}, 0)" if batch else f"return {values[0]}")
            case _:
                body.append(f"return [{', '.join(values)}]")
        compiler = self.compiler if self.run.placement == "around" else None
        return function(name, nudges.values(), body, compiler)

    def _derivative(self, name: str, step: Step, sources: list[str], scope: _Scope) -> str:
        """An expression with an item for each source, or for each target of a jvp."""
        run, words = self.run, self.words
        zeros = ", ".join(words["zeros"].format(run.shape(x), run.dtype(x)) for x in sources)
        every = tuple(range(len(sources)))
        call = step.statement
        assert isinstance(call, s.Call)
        seeds = ", ".join(self._turned(call, seed, scope.text(seed)) for seed in step.seeds)
        match call:
            case s.Gradient(seeds=None):
                return f"{words['grad']}({name}, {every})({zeros})"
            case s.Gradient():
                return f"{words['vjp']}({name}, {zeros})[1]([{seeds}])"
            case s.Jacobian(batch=True):
                axis = len(self.run.shape(call.targets)) - 1
                return f"[{words['moveaxis']}({words['jacrev']}({name})({zeros}), {axis}, 0)]"
            case s.Jacobian():
                return f"{words['jacrev']}({name}, {every})({zeros})"
            case s.Jvp():
                return f"{words['jvp']}({name}, ({zeros},), ({seeds},))[1]"
            case _:
                assert_never(call)
