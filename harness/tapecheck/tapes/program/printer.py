"""A rehearsed program as a script in TensorFlow's dialect, eager or compiled."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from textwrap import indent

from tapecheck.core.script import Mode, Script
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.features import accidents
from tapecheck.tapes.program.history import Step, ancestry, forms_of
from tapecheck.tapes.program.misuses import MISUSES
from tapecheck.tapes.program.reference_run import ReferenceRun
from tapecheck.tapes.program.spelling import (
    LEAF_NEEDS,
    NAMED,
    constructor_text,
    leaf_text,
    statement_lines,
    statement_needs,
)


class Inexpressible(Exception):
    """A program has no counterpart in some dialect or mode. The message says why."""


def eager(run: ReferenceRun, *, notes: bool) -> Script:
    body = [*map(leaf_text, run.leaves), *_blocks(run, _lines(run, notes=notes)), _return(run)]
    return _script(run, body)


def ending_in_misuse(run: ReferenceRun) -> tuple[str, str]:
    """A script that does not catch its last result, an illegal call, and what it must raise."""
    last = run.results[-1]
    assert isinstance(last.statement, s.Refused)
    misuse = MISUSES[last.statement.misuse]
    call = misuse.call.format(t=last.statement.tape, x=last.statement.tensor)
    body = [*map(leaf_text, run.leaves), *_blocks(run, _lines(run) | {last: [call]})]
    return _script(run, body).source, misuse.error


def compiled(run: ReferenceRun, mode: Mode) -> tuple[Script, Script]:
    """The script that traces the program, and an eager one that must give the same results."""
    if accident := accidents(run):
        raise Inexpressible(f"{accident[0]} is a rule of eager mode")
    statements = [step.statement for step in run.steps]
    if any(form.eager_only for form in forms_of(run.steps)):
        raise Inexpressible("traced code cannot leave through NumPy")
    if placement(run) == "around":
        return _around(run, mode), eager(run, notes=False)
    branches = [one for one in statements if isinstance(one, s.Branch)]
    return _inside(run, _decorator(mode, branches)), _inside(run, None)


def placement(run: ReferenceRun) -> str:
    """The program's own placement if the rules settle its results there, or else the other."""
    statements = [step.statement for step in run.steps]
    is_coarse = _allows_coarse_ops(run)
    has_flow = any(isinstance(one, s.Branch | s.Loop) for one in statements)
    possible = {
        "inside": (is_coarse or not has_flow)
        and not any(isinstance(one, s.NewVariable) for one in statements)
        and not _asks_about_folded(run),
        "around": is_coarse and not run.has_roles and bool(run.makers.keys() - run.calls.keys()),
    }
    for choice in (run.placement, *possible):
        if possible[choice]:
            return choice
    raise Inexpressible("a graph hides the tensors that this program watches or asks about")


def _allows_coarse_ops(run: ReferenceRun) -> bool:
    """Whether several ops can be recorded as one, which tracks every output if any input.

    That shows only to a late watch, or to a source that was computed and not tracked.
    """
    for step in run.steps:
        if isinstance(step.statement, s.Watch) and step.recording:
            if step.recording.missed.intersection(map(run.root, s.members(step.statement.watched))):
                return False
        elif not all(run.is_leaf(name) or name in step.tracked for name in step.sources):
            return False
    return True


def _asks_about_folded(run: ReferenceRun) -> bool:
    """Whether a source comes of `zeros_like`, which a trace turns into an untracked constant."""
    return any(
        form.op == "zeros_like"
        for step in run.steps
        if step.recording
        for form in forms_of(ancestry(run.makers, step.sources, step.recording))
    )


def _decorator(mode: Mode, branches: Iterable[s.Statement]) -> str:
    # AutoGraph doubles the cost of a trace, and only Python's `if` needs it.
    converts = any(isinstance(one, s.Branch) and not one.graph for one in branches)
    options = ["jit_compile=True"] * (mode == "xla") + ["autograph=False"] * (not converts)
    return f"@tf.function({', '.join(options)})"


def _inside(run: ReferenceRun, decorator: str | None) -> Script:
    roles = [step.statement for step in run.steps if isinstance(step.statement, s.Role)]
    lines = {step: [] if step.statement in roles else text for step, text in _lines(run).items()}
    body = [*_blocks(run, lines), _return(run)]
    leaves = list(map(leaf_text, run.leaves))
    needs = ["function"] if decorator else []
    if not roles:
        names = [leaf.name for leaf in run.leaves]
        traced = function("traced", names, body, decorator)
        return _script(run, [*leaves, f"return traced({', '.join(names)})"], [traced], needs)
    # Variables that have no role are captured, so each run makes its own function.
    constants = [leaf.name for leaf in run.leaves if leaf.kind == "constant"]
    traced = function("traced", [*constants, *(role.out for role in roles)], body, decorator)
    calls = [f"traced({', '.join([*constants, *cast])})" for cast in casts(run)]
    return _script(run, [*leaves, traced, f"return {' + '.join(calls)}"], [], needs)


def compiles_once(run: ReferenceRun) -> bool:
    """Whether the compiled script is traced once for all its inputs."""
    if placement(run) == "inside":
        return not run.has_roles
    is_vectorised = any(isinstance(call, s.Jacobian) and call.pfor for call in run.calls.values())
    return not (run.variables or is_vectorised)


def casts(run: ReferenceRun) -> list[tuple[str, ...]]:
    """The variables that take the roles, at each call of the traced function."""
    roles = [step.statement for step in run.steps if isinstance(step.statement, s.Role)]
    count = max((len(role.variables) for role in roles), default=1)
    return [tuple(role.variables[k % len(role.variables)] for role in roles) for k in range(count)]


def _around(run: ReferenceRun, mode: Mode) -> Script:
    lines = _lines(run)
    functions: list[str] = []
    for stretch in _stretches(run, mode):
        statements = [step.statement for step in stretch]
        made = [str(s.defined(one)) for one in statements]
        read = dict.fromkeys(name for one in statements for name in s.used(one))
        parameters = [name for name in read if name not in made]
        later = {x for step in run.steps if step not in stretch for x in s.used(step.statement)}
        outputs = ", ".join(name for name in made if name in later or name == made[-1])
        body = [*(line for step in stretch for line in lines[step]), f"return {outputs}"]
        name = f"traced{len(functions)}"
        functions.append(function(name, parameters, body, _decorator(mode, statements)))
        lines.update({step: [] for step in stretch})
        lines[stretch[0]] = [f"{outputs} = {name}({', '.join(parameters)})"]
    if not functions:
        raise Inexpressible("none of its ops can be traced under a tape")
    body = [*map(leaf_text, run.leaves), *_blocks(run, lines), _return(run)]
    if run.variables:
        # A trace's derivatives refer to the variables that it first met, which die with the run.
        return _script(run, [*functions, *body], [], ["function"])
    return _script(run, body, functions, ["function"])


def _stretches(run: ReferenceRun, mode: Mode) -> list[list[Step]]:
    """Runs of ops to trace as one. A tensor that a tape is told about ends its run."""
    named = {name for step in run.steps for name in step.sources}
    for step in run.steps:
        if isinstance(step.statement, s.Watch):
            named.update(map(run.root, s.members(step.statement.watched)))

    def is_traceable(step: Step) -> bool:
        statement = step.statement
        if isinstance(statement, s.Loop) and statement.graph and mode == "xla":
            return False  # MODE-10
        return isinstance(statement, s.Computation) and statement.out not in run.aliases

    stretches: list[list[Step]] = []
    for traceable, steps in groupby(run.steps, is_traceable):
        if traceable:
            stretches.append([])
            for step in steps:
                stretches[-1].append(step)
                if s.defined(step.statement) in named:
                    stretches.append([])
    return [stretch for stretch in stretches if stretch]


def _lines(run: ReferenceRun, *, notes: bool = False) -> dict[Step, list[str]]:
    return {
        step: statement_lines(
            step.statement,
            run.shape,
            run.calls,
            note=notes and s.defined(step.statement) in run.makers,
        )
        for step in run.steps
    }


def _blocks(run: ReferenceRun, lines: Mapping[Step, list[str]]) -> list[str]:
    """The lines in order, with `with` for each block that nests in those before it."""
    ends = _nested_blocks([step.statement for step in run.steps])
    text: list[str] = []
    depth = 0
    for index, step in enumerate(run.steps):
        statement, margin = step.statement, "    " * depth
        if index in ends:
            assert isinstance(statement, s.Enter | s.Pause)
            made = run.tapes[statement.tape]
            if isinstance(statement, s.Pause):
                text.append(f"{margin}with {statement.tape}.stop_recording():")
            elif run.steps[index - 1].statement is made:
                text[-1] = f"{margin}with {constructor_text(made)} as {statement.tape}:"
            else:
                text.append(f"{margin}with {statement.tape}:")
            depth += 1
        elif index in ends.values():
            if text[-1].endswith(":"):
                text.append(f"{margin}pass")
            depth -= 1
        else:
            text += [margin + line for line in lines[step]]
    return text


def _nested_blocks(statements: Sequence[s.Statement]) -> dict[int, int]:
    """Where each block that can be a `with` ends, by where it starts."""
    starts: dict[tuple[str, bool], int] = {}
    ends: dict[int, int] = {}
    for index, statement in enumerate(statements):
        if isinstance(statement, s.Enter | s.Pause):
            starts[statement.tape, isinstance(statement, s.Pause)] = index
        elif isinstance(statement, s.Exit | s.Resume):
            start = starts.pop((statement.tape, isinstance(statement, s.Resume)))
            is_crossed = any(first < start < last for first, last in ends.items())
            if not is_crossed and not (isinstance(statement, s.Exit) and statement.abrupt):
                ends[start] = index
    return ends


def result_names(run: ReferenceRun) -> list[str]:
    statements = [step.statement for step in run.results]
    return [one.tensor if isinstance(one, s.Show) else str(s.defined(one)) for one in statements]


def _return(run: ReferenceRun) -> str:
    return f"return [{', '.join(result_names(run))}]"


def function(
    name: str, parameters: Iterable[str], body: Iterable[str], decorator: str | None = None
) -> str:
    definition = f"def {name}({', '.join(parameters)}):\n" + indent("\n".join(body), "    ")
    return f"{decorator}\n{definition}" if decorator else definition


def _script(
    run: ReferenceRun, body: list[str], functions: Sequence[str] = (), needs: Iterable[str] = ()
) -> Script:
    statements = [step.statement for step in run.steps]
    helpers = [form.tf_definition for form in forms_of(run.steps)]
    if any(isinstance(one, s.Gradient) and one.named for one in statements):
        helpers.append(NAMED)
    program = function("program", ["tf", *(leaf.name for leaf in run.leaves)], body)
    parts = filter(None, [*dict.fromkeys(helpers), *functions, program])
    all_needs = {
        *needs,
        *(LEAF_NEEDS[leaf.kind] for leaf in run.leaves),
        *(f"dtype:{run.dtype(leaf.name)}" for leaf in run.leaves),
        *(need for one in statements for need in statement_needs(one)),
    }
    return Script("\n\n\n".join(parts) + "\n", frozenset(all_needs))
