"""A program as a script for an eager tape, such as the reference."""

from collections.abc import Iterable, Mapping, Sequence
from textwrap import indent

from tapecheck.script import Script
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import NAMED
from tapecheck.tapes.program.history import Step, forms_of
from tapecheck.tapes.program.misuses import MISUSES
from tapecheck.tapes.program.reference_run import ReferenceRun
from tapecheck.tapes.program.spelling import (
    LEAF_NEEDS,
    constructor_text,
    leaf_text,
    statement_lines,
    statement_needs,
)


class Inexpressible(Exception):
    """A program has no counterpart in some framework or mode. The message says why."""


def eager(run: ReferenceRun, *, notes: bool) -> Script:
    blocks = in_blocks(run, step_lines(run, notes=notes))
    return assembled(run, [*map(leaf_text, run.leaves), *blocks, return_line(run)])


def ending_in_misuse(run: ReferenceRun) -> tuple[str, str]:
    """A script that does not catch its last result, an illegal call, and what it must raise."""
    last = run.results[-1]
    assert isinstance(last.statement, s.Refused)
    misuse = MISUSES[last.statement.misuse]
    call = misuse.call.format(t=last.statement.tape, x=last.statement.tensor)
    body = [*map(leaf_text, run.leaves), *in_blocks(run, step_lines(run) | {last: [call]})]
    return assembled(run, body).source, misuse.error


def casts(run: ReferenceRun) -> list[tuple[str, ...]]:
    """The variables that take the roles, at each call of the traced function."""
    count = max((len(role.variables) for role in run.roles), default=1)
    return [tuple(x.variables[k % len(x.variables)] for x in run.roles) for k in range(count)]


def step_lines(run: ReferenceRun, *, notes: bool = False) -> dict[Step, list[str]]:
    noted = set(run.makers.values()) if notes else set()
    return {step: statement_lines(step.statement, run, note=step in noted) for step in run.steps}


def in_blocks(run: ReferenceRun, lines: Mapping[Step, list[str]]) -> list[str]:
    """The lines in order, with `with` for each block that nests in those before it."""
    ends = _nested_blocks(run.statements)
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


def return_line(run: ReferenceRun) -> str:
    return f"return [{', '.join(result_names(run))}]"


def function(
    name: str, parameters: Iterable[str], body: Iterable[str], decorator: str | None = None
) -> str:
    definition = f"def {name}({', '.join(parameters)}):\n" + indent("\n".join(body), "    ")
    return f"{decorator}\n{definition}" if decorator else definition


def assembled(
    run: ReferenceRun, body: list[str], functions: Sequence[str] = (), needs: Iterable[str] = ()
) -> Script:
    helpers = [form.tf_definition for form in forms_of(run.steps)]
    if any(isinstance(one, s.Gradient) and one.named for one in run.statements):
        helpers.append(NAMED)
    program = function("program", ["tf", *(leaf.name for leaf in run.leaves)], body)
    parts = filter(None, [*dict.fromkeys(helpers), *functions, program])
    all_needs = {
        *needs,
        *(LEAF_NEEDS[leaf.kind] for leaf in run.leaves),
        *(f"dtype:{run.dtype(leaf.name)}" for leaf in run.leaves),
        *(need for one in run.statements for need in statement_needs(one)),
    }
    return Script("\n\n\n".join(parts) + "\n", frozenset(all_needs))
