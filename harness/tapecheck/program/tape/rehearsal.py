"""A program run on the reference, one statement at a time.

The generator draws each statement from what the rehearsal has so far. A stored or shrunk program
is rehearsed before it is printed, so this is the one place that says what a valid program is.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType
from typing import Any, Literal

import msgspec
import numpy as np
import reftape
from reftape.door import Interceptor, intercept
from reftape.tape import tensor_of

from tapecheck.arrays import Array, Frozen
from tapecheck.errors import UsageError
from tapecheck.program.tape import syntax as s
from tapecheck.program.tape.forms import DTYPES, FORMS, Shape, definitions, result_type
from tapecheck.program.tape.history import Block, Page, Step, ancestry, saw_every_use
from tapecheck.program.tape.misuses import MISUSES, REFUSAL, TapeState
from tapecheck.program.tape.spelling import leaf_text, statement_lines

HIGHEST_ORDER = 3
_MOST_ENTRIES = 256

_BLOCK_CHANGES: dict[type, tuple[Block, Block]] = {
    s.Enter: ("closed", "open"),
    s.Exit: ("open", "closed"),
    s.Pause: ("open", "paused"),
    s.Resume: ("paused", "open"),
}


class InvalidProgram(UsageError):
    """A program that is malformed, or whose answer the rules leave open."""


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidProgram(f"invalid tape program: {problem}.")


@lru_cache(maxsize=4096)
def _compiled(text: str) -> CodeType:
    return compile(text, "<rehearsal>", "exec")


class Rehearsal:
    def __init__(self) -> None:
        self.leaves: list[s.Leaf] = []
        self.inputs: list[Array] = []
        self.steps: list[Step] = []
        self.placement: Literal["inside", "around"] = "inside"
        self.values: dict[str, Array] = {}
        """Of everything that can be an operand. A variable has its latest value."""
        self.variables: dict[str, bool] = {}
        """Whether each is trainable."""
        self.aliases: dict[str, str] = {}
        self.makers: dict[str, Step] = {}
        self.derived: set[str] = set()
        """Derivatives, and what was computed from them."""
        self.calls: dict[str, s.Call] = {}
        self.answers: dict[str, list[Array | None]] = {}
        self.tapes: dict[str, s.NewTape | s.NewAccumulator] = {}
        self.blocks: dict[str, Block] = {}
        self.tangents: set[str] = set()
        self.has_roles = False
        self.in_domain = True
        self._names = definitions() | {"np": np}
        self._pages: dict[object, Page] = {}
        self._witnesses: dict[str, tuple[Page, ...]] = {}
        exec(_compiled(REFUSAL), self._names)

    @property
    def program(self) -> s.Program:
        statements = tuple(step.statement for step in self.steps)
        return s.Program(tuple(self.leaves), statements, self.placement)

    @property
    def check(self) -> s.TapeCheck:
        return s.TapeCheck(self.program, tuple(map(Frozen.of, self.inputs)))

    @property
    def results(self) -> list[Step]:
        return [step for step in self.steps if isinstance(step.statement, s.Result)]

    def shape(self, name: str) -> Shape:
        return self.values[name].shape

    def dtype(self, name: str) -> str:
        return _dtype_name(self.values[name].dtype)

    def is_float(self, name: str) -> bool:
        return DTYPES[self.dtype(name)] == "f"

    def root(self, name: str) -> str:
        return self.aliases.get(name, name)

    def is_variable(self, name: str) -> bool:
        return self.root(name) in self.variables

    def is_leaf(self, name: str) -> bool:
        return self.root(name) not in self.makers

    def is_taken(self, branch: s.Branch) -> bool:
        return bool(self.values[branch.condition].flat[0] > 0)

    def is_persistent(self, tape: str) -> bool:
        made = self.tapes[tape]
        return isinstance(made, s.NewTape) and made.persistent

    def state(self, tape: str) -> TapeState:
        if isinstance(self.tapes[tape], s.NewAccumulator):
            return "recording" if self.blocks[tape] == "open" else "idle"
        if self._names[tape].recording is None:
            return "spent"
        return "recording" if self._names[tape].is_on else "idle"

    def page(self, tape: str) -> Page | None:
        is_tape = isinstance(self.tapes[tape], s.NewTape)
        life = self._names[tape].recording if is_tape else tape
        if life is not None and life not in self._pages:
            self._pages[life] = Page(tape)
        return self._pages.get(life)

    def live(self) -> tuple[Page, ...]:
        pages = (self.page(tape) for tape in self.tapes if self.state(tape) == "recording")
        return tuple(page for page in pages if page)

    def tracks(self, page: Page, name: str) -> bool:
        name = self.root(name)
        made = self.tapes[page.tape]
        if isinstance(made, s.NewAccumulator):
            return name in page.steps or name in map(self.root, s.members(made.primals))
        if name in self.derived:
            return name in page.steps
        return tensor_of(self._names[name]).id in self._names[page.tape].recording.tracked

    def within_reach(self, tape: str) -> bool:
        """Tapes that are older than an open accumulator are left alone until it closes."""
        names = list(self.tapes)
        later = names[names.index(tape) + 1 :]
        return not any(self.blocks[name] == "open" and name in self._witnesses for name in later)

    def order(self, page: Page, targets: Iterable[str]) -> int:
        return 1 + max((step.order for step in page.behind(map(self.root, targets))), default=0)

    def fair_sources(self, page: Page, targets: Sequence[str]) -> list[str]:
        """The sources for which the rules settle the derivative of these targets."""
        names = [name for name in self.values if name not in self.derived | self.tangents]
        if self.derived.isdisjoint(targets):
            return names
        if self.order(page, targets) > HIGHEST_ORDER:
            return []
        steps = ancestry(self.makers, map(self.root, targets), page)
        return [
            name
            for name in names
            if self.is_leaf(name)
            and saw_every_use(page, steps, self.root(name), is_variable=self.is_variable(name))
        ]

    def is_reusable(self, call: str, index: int) -> bool:
        """Whether every subject must return a tensor there, rather than None."""
        step = self.makers[call]
        answer = self.answers[call][index]
        is_certain = step.exact or s.wants_zeros(self.calls[call])
        is_float = answer is not None and DTYPES[_dtype_name(answer.dtype)] == "f"
        return is_certain and is_float and not self.has_roles

    def add_leaf(self, leaf: s.Leaf, value: Array) -> None:
        _require(leaf.name not in self._names, f"{leaf.name} is defined twice")
        self.leaves.append(leaf)
        self.inputs.append(value)
        self._names[leaf.name] = value
        exec(_compiled(leaf_text(leaf)), self._names)
        self.values[leaf.name] = value
        if leaf.kind != "constant":
            self.variables[leaf.name] = leaf.kind == "variable"

    def add(self, statement: s.Statement) -> None:
        """Run one more statement, or raise `InvalidProgram`."""
        out = s.defined(statement)
        _require(out not in self._names, f"{out} is defined twice")
        step = Step(statement, self.live())
        if tape := getattr(statement, "tape", None):
            _require(tape in self.tapes and self.within_reach(tape), f"{tape} is no tape in reach")
            step.page, step.block = self.page(tape), self.blocks[tape]
        self._admit(step)
        text = "\n".join(statement_lines(statement, self.shape, self.calls))
        try:
            exec(_compiled(text), self._names)
        except Exception as error:
            raise InvalidProgram(f"invalid tape program: `{text}` raises {error!r}.") from error
        self._take_in(step)
        self.steps.append(step)

    def finish(self) -> None:
        _require(set(self.blocks.values()) <= {"closed"}, "a block is left open")
        _require(self.results, "it returns nothing")

    def _operands(self, names: Iterable[str]) -> tuple[str, ...]:
        names = list(names)
        for name in names:
            _require(name in self.values and name not in self.tangents, f"{name} is no operand")
        return tuple(map(self.root, names))

    def _admit(self, step: Step) -> None:
        """Check a statement before it runs, and note what it reads."""
        statement = step.statement
        match statement:
            case s.Apply() | s.Branch() | s.Loop():
                step.reads = self._admit_computation(statement)
            case s.Gradient() | s.Jacobian() | s.Jvp():
                self._admit_call(step, statement)
            case s.Pick(_, call, index):
                _require(index < len(self.answers.get(call, ())), f"{call} has no item {index}")
                _require(self.is_reusable(call, index), f"item {index} of {call} may be None")
                step.reads = (call,)
            case s.Enter(tape) | s.Exit(tape) | s.Pause(tape) | s.Resume(tape):
                before, _ = _BLOCK_CHANGES[type(statement)]
                _require(self.blocks[tape] == before, f"the block of {tape} is not {before}")
                is_again = isinstance(statement, s.Enter) and tape in self._witnesses
                _require(not is_again, f"{tape} is an accumulator that was entered before")
            case s.Watch(_, watched):
                names = self._operands(s.members(watched))
                _require(self.derived.isdisjoint(names), "a derivative is watched")
            case s.NewAccumulator(_, primals, tangents):
                self._admit_accumulator(s.members(primals), s.members(tangents))
            case s.Role(_, variables):
                _require(self.variables.keys() >= set(variables), "a role is for variables")
                kinds = {(self.dtype(v), self.shape(v), self.variables[v]) for v in variables}
                is_first = all(isinstance(other.statement, s.Role) for other in self.steps)
                _require(len(kinds) == 1 and is_first, "roles come first, and take like variables")
            case s.Assign(variable, _, value):
                self._operands([variable, value])
                # Two parameters that are one variable are not ordered against each other.
                _require(self.is_variable(variable) and not self.has_roles, "it cannot be assigned")
            case s.NewVariable(_, name) | s.Show(name):
                self._operands([name])
            case s.Refused(_, name, tape, tensor):
                self._operands([tensor])
                _require(name in self.misuses(tape), f"{name!r} is no misuse of {tape}")
                _require(self.is_float(tensor) and self.is_leaf(tensor), "a misuse takes a leaf")
            case _:
                pass

    def misuses(self, tape: str) -> list[str]:
        """The illegal calls that can be made of a tape now."""
        if not isinstance(self.tapes[tape], s.NewTape):
            return []
        state, persistent = self.state(tape), self.is_persistent(tape)
        return [
            name
            for name, misuse in MISUSES.items()
            if state in misuse.states and misuse.persistent in (None, persistent)
        ]

    def type_of(self, expression: s.Expression) -> tuple[str, Shape] | None:
        """The dtype and shape of an expression, or None if its operands do not suit it."""
        form = FORMS.get(expression.form)
        names = [operand for operand in expression.operands if isinstance(operand, str)]
        if not form or len(expression.operands) != form.arity:
            return None
        if len({self.dtype(name) for name in names}) != 1:
            return None
        for position, operand in enumerate(expression.operands):
            if not isinstance(operand, str):
                if position not in form.numbers or not self.is_float(names[0]):
                    return None
            elif position < len(form.takes) and not self._is_a(form.takes[position], operand):
                return None
        shapes = tuple(self.shape(x) if isinstance(x, str) else () for x in expression.operands)
        return result_type(form, self.dtype(names[0]), shapes)

    def is_in_domain(self, expression: s.Expression) -> bool:
        form = FORMS[expression.form]
        return not form.domains or all(
            form.admits(position, self.values[x] if isinstance(x, str) else np.array(x))
            for position, x in enumerate(expression.operands)
        )

    def _is_a(self, what: str, name: str) -> bool:
        if what == "trainable":
            return self.variables.get(self.root(name), False)
        return self.is_variable(name) == (what == "variable")

    def _admit_computation(self, statement: s.Computation) -> tuple[str, ...]:
        self._operands(s.used(statement))
        ran, *_ = s.expressions(statement)
        types = {self.type_of(expression) for expression in s.expressions(statement)}
        _require(None not in types and len(types) == 1, f"{ran.form!r} does not fit its operands")
        _require(all(t and np.prod(t[1]) <= _MOST_ENTRIES for t in types), "a tensor is too large")
        if not isinstance(statement, s.Apply):
            forms = [FORMS[expression.form] for expression in s.expressions(statement)]
            _require(all(form.is_plain for form in forms), "control flow takes plain ops")
        if isinstance(statement, s.Branch):
            name = statement.condition
            is_input = self.is_leaf(name) and not self.is_variable(name)
            _require(is_input and self.values[name].size, "a condition is on a constant input")
            _require(self.is_float(name), "a condition is on floats")
            ran = statement.then if self.is_taken(statement) else statement.otherwise
        if isinstance(statement, s.Loop):
            start = ran.operands[0]
            is_kept = isinstance(start, str) and types == {(self.dtype(start), self.shape(start))}
            _require(is_kept and not self.is_variable(str(start)), "a loop carries one tensor")
        self.in_domain &= self.is_in_domain(ran)
        return tuple(self.root(x) for x in ran.operands if isinstance(x, str))

    def _admit_accumulator(self, primals: list[str], tangents: list[str]) -> None:
        roots = self._operands([*primals, *tangents])
        _require(len(set(roots)) == len(roots) == 2 * len(primals), "a primal has its own tangent")
        _require(all(self.is_leaf(x) and self.is_float(x) for x in roots), "they are float leaves")
        _require(self._are_alike(primals, tangents), "a tangent is like its primal")
        spoken_for = {name for step in self.steps for name in s.used(step.statement)}
        _require(not spoken_for.union(self.variables) & set(tangents), "a tangent has no other use")
        self.tangents.update(tangents)

    def _are_alike(self, these: Sequence[str], those: Sequence[str]) -> bool:
        return [(self.dtype(x), self.shape(x)) for x in these] == [
            (self.dtype(x), self.shape(x)) for x in those
        ]

    def _admit_call(self, step: Step, call: s.Call) -> None:
        page, made = step.page, self.tapes[call.tape]
        if page is None:
            raise InvalidProgram(f"invalid tape program: {call.tape} is spent.")
        _require(isinstance(call, s.Jvp) == isinstance(made, s.NewAccumulator), "no such method")
        step.targets = self._operands(s.members(call.targets))
        if isinstance(made, s.NewAccumulator):
            step.sources = self._operands(s.members(made.primals))
            step.seeds = tuple(s.members(made.tangents))
            # It was computed op by op, under the eyes of those that were there before it.
            _require(call.tape in self._witnesses, f"{call.tape} was never entered")
            step.live = tuple(p for p in self._witnesses[call.tape] if p in step.live)
            _require(step.live == self._witnesses[call.tape], "a jvp is read too late")
            _require(not any(map(self.is_variable, step.targets)), "a jvp is of tensors")
        else:
            step.sources = self._operands(s.members(s.mirrored(call)))
        if isinstance(call, s.Gradient) and call.seeds is not None:
            step.seeds = self._operands(s.members(call.seeds))
            _require(self._are_alike(step.targets, step.seeds), "a seed is like its target")
            is_input = (self.is_leaf(x) and not self.is_variable(x) for x in step.seeds)
            _require(all(is_input) and all(map(self.is_float, step.seeds)), "a seed is an input")
        if isinstance(call, s.Jacobian):
            _require(self.suits_jacobian(call), f"{call.out} is outside the rules for Jacobians")
        fair = self.fair_sources(page, step.targets)
        _require(set(step.sources) <= set(fair), f"{call.out} depends on the backward formulas")
        step.behind = page.behind(step.targets)
        step.tracked = frozenset(name for name in step.sources if self.tracks(page, name))
        step.order = self.order(page, step.targets)
        step.exact = self.derived.isdisjoint(step.targets) and not isinstance(call, s.Jvp)
        touched = [(*inner.reads, str(s.defined(inner.statement))) for inner in step.behind]
        step.reads = tuple(dict.fromkeys(sum(touched, step.seeds)))

    def suits_jacobian(self, call: s.Jacobian) -> bool:
        """Whether the call keeps clear of the edges at which the two implementations differ."""
        target, sources = call.targets, s.members(call.sources)
        if self.state(call.tape) != "idle" or self.is_variable(target) or not sources:
            return False
        if not all(self.values[name].size for name in (target, *sources)):
            return False
        is_one_dtype = {self.dtype(name) for name in sources} == {self.dtype(target)}
        if not call.pfor and not (self.is_persistent(call.tape) and is_one_dtype):
            return False
        if not call.batch:
            return True
        shapes = [self.shape(target), self.shape(sources[0])]
        is_batched = min(map(len, shapes)) >= 2 and shapes[0][0] == shapes[1][0]
        return is_batched and is_one_dtype and isinstance(call.sources, str)

    def _take_in(self, step: Step) -> None:
        """Learn from a statement that has run."""
        statement = step.statement
        match statement:
            case s.Apply(out) | s.Branch(out) | s.Loop(out) | s.Pick(out):
                self._take_in_value(step, out)
            case s.Gradient() | s.Jacobian() | s.Jvp():
                self._take_in_call(step, statement)
            case s.Enter(tape) | s.Exit(tape) | s.Pause(tape) | s.Resume(tape):
                _, self.blocks[tape] = _BLOCK_CHANGES[type(statement)]
                if isinstance(self.tapes[tape], s.NewAccumulator):
                    self._witnesses.setdefault(tape, step.live)
            case s.NewTape(out) | s.NewAccumulator(out):
                self.tapes[out], self.blocks[out] = statement, "closed"
            case s.NewVariable(out, initial):
                self.values[out], self.variables[out] = self.values[initial], True
            case s.Assign(variable):
                self.values[variable] = self.values[self.root(variable)] = _array(
                    self._names[variable]
                )
            case s.Role(out, (first, *_)):
                self.aliases[out], self.values[out], self.has_roles = (
                    first,
                    self.values[first],
                    True,
                )
            case s.Refused(out, misuse):
                _require(self._names[out] == MISUSES[misuse].error, f"{misuse!r} is allowed here")
            case _:
                pass

    def _take_in_value(self, step: Step, out: str) -> None:
        self.values[out] = _array(self._names[out])
        self.in_domain &= bool(np.isfinite(self.values[out]).all())
        is_apply = isinstance(step.statement, s.Apply)
        if is_apply and step.reads and self._names[out] is self._names[step.reads[0]]:
            self.aliases[out] = step.reads[0]
            if step.reads[0] in self.derived:
                self.derived.add(out)
            return
        if not self.derived.isdisjoint(step.reads):
            self.derived.add(out)
        self._record(step, out)

    def _take_in_call(self, step: Step, call: s.Call) -> None:
        assert step.page is not None
        step.page.calls += 1
        if not isinstance(call, s.Jvp):
            step.live = tuple(page for page in step.live if page in self.live())
        items = [_item(self._names[call.out], path) for path in s.paths(s.mirrored(call))]
        self.calls[call.out] = call
        self.answers[call.out] = [None if item is None else _array(item) for item in items]
        self.derived.add(call.out)
        self._record(step, call.out)
        forms = [FORMS[e.form] for inner in step.within() for e in s.expressions(inner.statement)]
        is_dense = not any(form.is_sparse for form in forms)
        if isinstance(s.mirrored(call), str) and is_dense and self.is_reusable(call.out, 0):
            self.values[call.out] = _array(items[0])

    def _record(self, step: Step, out: str) -> None:
        self.makers[out] = step
        reads = [name for name in step.reads if name not in self.values or self.is_float(name)]
        for page in step.live:
            seen = frozenset(name for name in reads if self.tracks(page, name))
            page.missed.update(set(reads) - seen)
            if seen:
                step.seen[page] = seen
                page.steps[out] = step


@lru_cache
def _dtype_name(dtype: np.dtype[Any]) -> str:
    """NumPy spells a dtype's name anew each time, which is most of the cost of a draw."""
    return dtype.name


def _item(result: Any, path: Iterable[int | str]) -> Any:
    for key in path:
        result = result[key]
    return result


def _array(held: Any) -> Array:
    """The value of a tensor, variable or sparse gradient, read without any tape's noticing."""
    if isinstance(held, reftape.IndexedSlices):
        dense = np.zeros(tuple(held.dense_shape.value), held.values.value.dtype)
        np.add.at(dense, held.indices.value, held.values.value)
        return dense
    return np.asarray((held.stored if isinstance(held, reftape.Variable) else held).value)


@contextmanager
def rehearsing() -> Iterator[Rehearsal]:
    rehearsal = Rehearsal()
    # The interceptor drops any tape that is left on.
    with np.errstate(all="ignore"), intercept(Interceptor()):
        yield rehearsal
    rehearsal.finish()


def rehearse(check: s.TapeCheck) -> Rehearsal:
    """Run a check on the reference, or raise `InvalidProgram`."""
    try:
        # Constraints are checked on decoding only, and a check may have been built by hand.
        check = msgspec.msgpack.decode(msgspec.msgpack.encode(check), type=s.TapeCheck)
        _require(all(x.dtype in DTYPES for x in check.inputs), "an input has an unknown dtype")
        leaves = list(zip(check.program.leaves, map(Frozen.thaw, check.inputs), strict=True))
    except (msgspec.ValidationError, ValueError) as error:
        raise InvalidProgram(f"invalid tape program: {error}.") from error
    with rehearsing() as rehearsal:
        rehearsal.placement = check.program.placement
        for leaf, value in leaves:
            rehearsal.add_leaf(leaf, value)
        for statement in check.program.statements:
            rehearsal.add(statement)
    return rehearsal
