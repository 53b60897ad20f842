"""Tape programs on TensorFlow: as they are, or traced by `tf.function`."""

from collections.abc import Iterable

from tapecheck.script import Mode, Script
from tapecheck.subject.supervisor import About
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.features import accidents
from tapecheck.tapes.program.history import Step, ancestry, forms_of
from tapecheck.tapes.program.printer import (
    Inexpressible,
    assembled,
    casts,
    eager,
    function,
    in_blocks,
    return_line,
    step_lines,
)
from tapecheck.tapes.program.reference_run import ReferenceRun
from tapecheck.tapes.program.spelling import leaf_text
from tapecheck.tapes.runs import TapePrinter


class TensorFlowTapes(TapePrinter):
    has_tape = True

    def scripts(self, run: ReferenceRun, mode: Mode, *, notes: bool) -> tuple[Script, Script]:
        if mode == "eager":
            script = eager(run, notes=notes)
            return script, script
        if accident := accidents(run):
            raise Inexpressible(f"{accident[0]} is a rule of eager mode")
        if any(form.eager_only for form in forms_of(run.steps)):
            raise Inexpressible("traced code cannot leave through NumPy")
        if self.placement(run) == "around":
            return _around(run, mode), eager(run, notes=False)
        return _inside(run, _decorator(mode, run.statements)), _inside(run, None)

    def placement(self, run: ReferenceRun) -> str:
        """The program's own placement if the rules settle its results there, or else the other."""
        is_coarse = _allows_coarse_ops(run)
        has_flow = any(isinstance(one, s.Branch | s.Loop) for one in run.statements)
        possible = {
            "inside": (is_coarse or not has_flow)
            and not any(isinstance(one, s.NewVariable) for one in run.statements)
            and not _asks_about_folded(run),
            "around": is_coarse and not run.roles and bool(run.makers.keys() - run.calls.keys()),
        }
        for choice in (run.placement, *possible):
            if possible[choice]:
                return choice
        raise Inexpressible("a graph hides the tensors that this program watches or asks about")

    def compiles_once(self, run: ReferenceRun, mode: Mode) -> bool:
        if mode == "eager":
            return False
        if self.placement(run) == "inside":
            return not run.roles
        calls = run.calls.values()
        return not (run.variables or any(isinstance(c, s.Jacobian) and c.pfor for c in calls))

    def traces_derivatives(self, about: About) -> bool:
        return about.engine == "tf"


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


def _decorator(mode: Mode, statements: Iterable[s.Statement]) -> str:
    # AutoGraph doubles the cost of a trace, and only Python's `if` needs it.
    converts = any(isinstance(one, s.Branch) and not one.graph for one in statements)
    options = ["jit_compile=True"] * (mode == "xla") + ["autograph=False"] * (not converts)
    return f"@tf.function({', '.join(options)})"


def _inside(run: ReferenceRun, decorator: str | None) -> Script:
    lines = {x: [] if x.statement in run.roles else text for x, text in step_lines(run).items()}
    body = [*in_blocks(run, lines), return_line(run)]
    leaves = list(map(leaf_text, run.leaves))
    needs = ["function"] if decorator else []
    if not run.roles:
        names = [leaf.name for leaf in run.leaves]
        traced = function("traced", names, body, decorator)
        return assembled(run, [*leaves, f"return traced({', '.join(names)})"], [traced], needs)
    # Variables that have no role are captured, so each run makes its own function.
    constants = [leaf.name for leaf in run.leaves if leaf.kind == "constant"]
    traced = function("traced", [*constants, *(role.out for role in run.roles)], body, decorator)
    calls = [f"traced({', '.join([*constants, *cast])})" for cast in casts(run)]
    return assembled(run, [*leaves, traced, f"return {' + '.join(calls)}"], [], needs)


def _around(run: ReferenceRun, mode: Mode) -> Script:
    lines = step_lines(run)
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
    body = [*map(leaf_text, run.leaves), *in_blocks(run, lines), return_line(run)]
    if run.variables:
        # A trace's derivatives refer to the variables that it first met, which die with the run.
        return assembled(run, [*functions, *body], [], ["function"])
    return assembled(run, body, functions, ["function"])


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

    stretches: list[list[Step]] = [[]]
    for step in run.steps:
        if is_traceable(step):
            stretches[-1].append(step)
        if not is_traceable(step) or s.defined(step.statement) in named:
            stretches.append([])
    return [stretch for stretch in stretches if stretch]
