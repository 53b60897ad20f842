"""What makes a statement valid: it is well formed, and the rules settle what it gives."""

from collections.abc import Iterable, Sequence

import numpy as np

from tapecheck.core.errors import UsageError
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import FORMS
from tapecheck.tapes.program.history import Block, Step
from tapecheck.tapes.program.state import ProgramState

_MOST_ENTRIES = 256

BLOCK_CHANGES: dict[type, tuple[Block, Block]] = {
    s.Enter: ("closed", "open"),
    s.Exit: ("open", "closed"),
    s.Pause: ("open", "paused"),
    s.Resume: ("paused", "open"),
}


class InvalidProgram(UsageError):
    """A program that is malformed, or whose answer the rules leave open."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidProgram(f"invalid tape program: {problem}.")


def admit(state: ProgramState, step: Step) -> None:
    """Check a statement before it runs, and note what it reads."""
    statement = step.statement
    match statement:
        case s.Apply() | s.Branch() | s.Loop():
            step.reads = _admit_computation(state, statement)
        case s.Gradient() | s.Jacobian() | s.Jvp():
            _admit_call(state, step, statement)
        case s.Pick(_, call, index):
            require(index < len(state.answers.get(call, ())), f"{call} has no item {index}")
            require(state.is_reusable(call, index), f"item {index} of {call} may be None")
            step.reads = (call,)
        case s.Enter(tape) | s.Exit(tape) | s.Pause(tape) | s.Resume(tape):
            before, _ = BLOCK_CHANGES[type(statement)]
            require(state.blocks[tape] == before, f"the block of {tape} is not {before}")
            is_again = isinstance(statement, s.Enter) and tape in state.outer_recordings
            require(not is_again, f"{tape} is an accumulator that was entered before")
        case s.Watch(_, watched):
            names = _operands(state, s.members(watched))
            require(state.derived.isdisjoint(names), "a derivative is watched")
        case s.NewAccumulator(_, primals, tangents):
            _admit_accumulator(state, s.members(primals), s.members(tangents))
        case s.Role(_, variables):
            require(state.variables.keys() >= set(variables), "a role is for variables")
            kinds = {(state.layout(v), state.variables[v]) for v in variables}
            is_first = all(isinstance(other.statement, s.Role) for other in state.steps)
            require(len(kinds) == 1 and is_first, "roles come first, and take like variables")
        case s.Assign(variable, _, value):
            _operands(state, [variable, value])
            # Two parameters that are one variable are not ordered against each other.
            require(state.is_variable(variable) and not state.roles, "it cannot be assigned")
        case s.NewVariable(_, name) | s.Show(name):
            _operands(state, [name])
        case s.Refused(_, name, tape, tensor):
            _operands(state, [tensor])
            require(name in state.misuses(tape), f"{name!r} is no misuse of {tape}")
            require(state.is_float(tensor) and state.is_leaf(tensor), "a misuse takes a leaf")


def _operands(state: ProgramState, names: Iterable[str]) -> tuple[str, ...]:
    names = list(names)
    for name in names:
        require(name in state.values and name not in state.tangents, f"{name} is no operand")
    return tuple(map(state.root, names))


def _admit_computation(state: ProgramState, statement: s.Computation) -> tuple[str, ...]:
    _operands(state, s.used(statement))
    ran, *_ = s.expressions(statement)
    types = {state.type_of(expression) for expression in s.expressions(statement)}
    require(None not in types and len(types) == 1, f"{ran.form!r} does not fit its operands")
    require(all(t and np.prod(t[1]) <= _MOST_ENTRIES for t in types), "a tensor is too large")
    if not isinstance(statement, s.Apply):
        forms = [FORMS[expression.form] for expression in s.expressions(statement)]
        require(all(form.is_plain for form in forms), "control flow takes plain ops")
    if isinstance(statement, s.Branch):
        name = statement.condition
        is_input = state.is_leaf(name) and not state.is_variable(name)
        require(is_input and state.values[name].size, "a condition is on a constant input")
        require(state.is_real(name), "a condition is on real floats")
        ran = statement.then if state.is_taken(statement) else statement.otherwise
    if isinstance(statement, s.Loop):
        start = ran.operands[0]
        is_kept = isinstance(start, str) and types == {state.layout(start)}
        require(is_kept and not state.is_variable(str(start)), "a loop carries one tensor")
        require(not statement.carries_both or state.can_carry_both(statement), "it cannot carry")
    state.in_domain &= state.is_in_domain(ran)
    return tuple(state.root(x) for x in ran.operands if isinstance(x, str))


def _admit_accumulator(state: ProgramState, primals: list[str], tangents: list[str]) -> None:
    roots = _operands(state, [*primals, *tangents])
    require(len(set(roots)) == len(roots) == 2 * len(primals), "a primal has its own tangent")
    require(all(state.is_leaf(x) and state.is_float(x) for x in roots), "they are float leaves")
    require(_are_alike(state, primals, tangents), "a tangent is like its primal")
    spoken_for = {name for step in state.steps for name in s.used(step.statement)}
    require(not spoken_for.union(state.variables) & set(tangents), "a tangent has no other use")
    state.tangents.update(tangents)


def _are_alike(state: ProgramState, these: Sequence[str], those: Sequence[str]) -> bool:
    return list(map(state.layout, these)) == list(map(state.layout, those))


def _admit_call(state: ProgramState, step: Step, call: s.Call) -> None:
    recording, made = step.recording, state.tapes[call.tape]
    if recording is None:
        raise InvalidProgram(f"invalid tape program: {call.tape} is spent.")
    require(isinstance(call, s.Jvp) == isinstance(made, s.NewAccumulator), "no such method")
    step.targets = _operands(state, s.members(call.targets))
    if isinstance(made, s.NewAccumulator):
        step.sources = _operands(state, s.members(made.primals))
        step.seeds = tuple(s.members(made.tangents))
        # It was computed op by op, under the eyes of those that were there before it.
        require(call.tape in state.outer_recordings, f"{call.tape} was never entered")
        step.live = tuple(p for p in state.outer_recordings[call.tape] if p in step.live)
        require(step.live == state.outer_recordings[call.tape], "a jvp is read too late")
        require(not any(map(state.is_variable, step.targets)), "a jvp is of tensors")
    else:
        step.sources = _operands(state, s.members(s.mirrored(call)))
    if isinstance(call, s.Gradient) and call.seeds is not None:
        step.seeds = _operands(state, s.members(call.seeds))
        require(_are_alike(state, step.targets, step.seeds), "a seed is like its target")
        is_input = (state.is_leaf(x) and not state.is_variable(x) for x in step.seeds)
        require(all(is_input) and all(map(state.is_float, step.seeds)), "a seed is an input")
    if isinstance(call, s.Gradient) and call.named:
        is_dict = isinstance(call.sources, s.Group) and call.sources.kind == "dict"
        require(is_dict, "a named tuple is written as a dict")
    if isinstance(call, s.Jacobian):
        require(state.suits_jacobian(call), f"{call.out} is outside the rules for Jacobians")
    fair = state.fair_sources(recording, step.targets)
    require(set(step.sources) <= set(fair), f"{call.out} depends on the backward formulas")
    step.behind = recording.behind(step.targets)
    step.tracked = frozenset(name for name in step.sources if state.tracks(recording, name))
    step.order = state.order(recording, step.targets)
    step.exact = state.derived.isdisjoint(step.targets) and not isinstance(call, s.Jvp)
    touched = [(*inner.reads, str(s.defined(inner.statement))) for inner in step.behind]
    step.reads = tuple(dict.fromkeys(sum(touched, step.seeds)))
