"""What a program exercises, by name. A run counts the features, and the pairs, that it reached."""

from collections.abc import Callable, Iterator

import numpy as np

from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import DTYPES, FORMS
from tapecheck.tapes.program.history import Step
from tapecheck.tapes.program.misuses import MISUSES
from tapecheck.tapes.program.reference_run import ReferenceRun
from tapecheck.tapes.program.spelling import method_of

_GROUPS = {
    "leaves": "constant variable frozen-variable new-variable roles empty "
    "rank-0 rank-1 rank-2 rank-3",
    "ops": "broadcast reuse alias stop-gradient sparse custom-gradient if cond for while-loop",
    "tapes": "persistent no-auto-watch several-tapes nested-tapes overlap re-entry abrupt-exit "
    "pause pause-in-pause reset assign assign-between-reads watched-variables illegal-call",
    "watches": "watch watch-late watch-nest watch-variable watch-intermediate watch-when-idle",
    "calls": "gradient jacobian batch-jacobian jacobian-loop jvp order-1 order-2 order-3 "
    "third-call call-in-block call-in-pause call-ends-block seeds unconnected-zero",
    "targets": "target-list target-tuple target-dict target-nest target-repeated target-integer "
    "target-non-scalar target-variable target-is-source untracked-target-is-source",
    "sources": "source-list source-tuple source-dict source-nest source-repeated source-integer "
    "source-intermediate source-untracked source-named-tuple",
    "answers": "answer-none answer-zero answer-non-zero unconnected-batch-jacobian",
}
FEATURES: tuple[str, ...] = (
    *DTYPES,
    *(name for names in _GROUPS.values() for name in names.split()),
)

# Features whose outcome only an accidental rule settles.
_ACCIDENTS = {
    "watch-when-idle": "WATCH-10",
    "call-ends-block": "PERSIST-03",
    "target-variable": "TARGET-08",
    "untracked-target-is-source": "NONE-14",
    "unconnected-batch-jacobian": "JAC-11",
}


# What a program may do with its tape and still be one function, differentiated once.
_ORDINARY = (s.NewTape, s.Enter, s.Watch, s.Apply, s.Exit, s.Gradient)


def is_one_gradient(run: ReferenceRun) -> bool:
    """Whether a program does nothing with tapes but record some ops and take their gradient."""
    is_ordinary = all(isinstance(step.statement, _ORDINARY) for step in run.steps)
    return is_ordinary and len(run.tapes) == len(run.calls) == 1


def features_of(run: ReferenceRun) -> set[str]:
    found = set(_of_program(run))
    for step in run.steps:
        found.update(_of_step(run, step))
    return found


def accidents(run: ReferenceRun) -> list[str]:
    """The accidental rules that a program leans on."""
    rules = []
    for step in run.steps:
        statement = step.statement
        if isinstance(statement, s.Refused) and MISUSES[statement.misuse].accidental:
            rules.append(MISUSES[statement.misuse].rule)
        elif isinstance(statement, s.Watch | s.Call):
            rules += [_ACCIDENTS[name] for name in _of_step(run, step) if name in _ACCIDENTS]
    return rules


def ops_of(check: s.TapeCheck) -> set[str]:
    expressions = (e for one in check.program.statements for e in s.expressions(one))
    return {FORMS[e.form].op for e in expressions if e.form in FORMS}


def _present(**conditions: object) -> Iterator[str]:
    return (name.replace("_", "-") for name, holds in conditions.items() if holds)


def _of_program(run: ReferenceRun) -> Iterator[str]:
    for leaf, value in zip(run.leaves, run.inputs, strict=True):
        yield "frozen-variable" if leaf.kind == "frozen" else leaf.kind
        yield from (run.dtype(leaf.name), f"rank-{min(value.ndim, 3)}")
        yield from _present(empty=not value.size)
    reads = [x for step in run.steps if s.expressions(step.statement) for x in step.reads]
    entered: list[str] = []
    open_tapes: list[str] = []
    paused: set[str] = set()
    for index, step in enumerate(run.steps):
        match step.statement:
            case s.Enter(tape):
                yield from _present(re_entry=tape in entered, nested_tapes=open_tapes)
                entered.append(tape)
                open_tapes.append(tape)
            case s.Exit(tape):
                yield from _present(overlap=tape != open_tapes[-1])
                open_tapes.remove(tape)
            case s.Pause(tape):
                yield from _present(pause_in_pause=paused)
                paused.add(tape)
            case s.Resume(tape):
                paused.remove(tape)
            case s.Assign(variable):
                sides = (run.steps[:index], run.steps[index:])
                are_read = (any(variable in other.reads for other in side) for side in sides)
                yield from _present(assign=True, assign_between_reads=all(are_read))
    yield from _present(
        several_tapes=len(run.tapes) > 1,
        reuse=len(set(reads)) < len(reads),
        third_call=any(step.recording and step.recording.calls >= 3 for step in run.steps),
    )


def _of_step(run: ReferenceRun, step: Step) -> Iterator[str]:
    statement = step.statement
    for expression in s.expressions(statement):
        form = FORMS[expression.form]
        shapes = {run.shape(x) for x in expression.operands if isinstance(x, str)}
        yield from _present(
            broadcast=len(shapes) > 1 and form.op not in ("matmul", "concat"),
            stop_gradient=form.op == "stop_gradient",
            sparse=form.is_sparse,
            custom_gradient=form.is_custom,
        )
    match statement:
        case s.Apply(out):
            yield from _present(alias=out in run.aliases)
        case s.Branch(graph=graph):
            yield "cond" if graph else "if"
        case s.Loop(graph=graph):
            yield "while-loop" if graph else "for"
        case s.NewTape(_, persistent, watch_accessed_variables):
            yield from _present(persistent=persistent, no_auto_watch=not watch_accessed_variables)
        case s.Exit(abrupt=abrupt):
            yield from _present(abrupt_exit=abrupt)
        case s.Watch(_, watched):
            names = [run.root(name) for name in s.members(watched)]
            yield from _present(
                watch=True,
                watch_late=step.recording and step.recording.missed.intersection(names),
                watch_nest=not isinstance(watched, str),
                watch_variable=any(map(run.is_variable, names)),
                watch_intermediate=not all(map(run.is_leaf, names)),
                watch_when_idle=step.recording not in step.live,
            )
        case s.Gradient() | s.Jacobian() | s.Jvp():
            yield from _of_call(run, step, statement)
        case _:
            yield from _present(
                new_variable=isinstance(statement, s.NewVariable),
                roles=isinstance(statement, s.Role),
                pause=isinstance(statement, s.Pause),
                reset=isinstance(statement, s.Reset),
                watched_variables=isinstance(statement, s.Watched),
                illegal_call=isinstance(statement, s.Refused),
            )


def _of_call(run: ReferenceRun, step: Step, call: s.Call) -> Iterator[str]:
    yield from (method_of(call).replace("_", "-"), f"order-{step.order}")
    yield from _of_nest("target", call.targets, run.is_float)
    if not isinstance(call, s.Jvp):
        yield from _of_nest("source", call.sources, run.is_float)
    answers = run.answers[call.out]
    both = set(step.targets) & set(step.sources)
    is_batch = isinstance(call, s.Jacobian) and call.batch
    yield from _present(
        jacobian_loop=isinstance(call, s.Jacobian) and not call.pfor,
        call_in_block=step.block == "open",
        call_in_pause=step.block == "paused",
        call_ends_block=step.block == "open"
        and isinstance(call, s.Gradient)
        and not run.is_persistent(call.tape),
        seeds=isinstance(call, s.Gradient) and call.seeds is not None,
        source_named_tuple=isinstance(call, s.Gradient) and call.named,
        unconnected_zero=s.wants_zeros(call),
        target_non_scalar=any(map(run.shape, step.targets)),
        target_variable=any(map(run.is_variable, step.targets)),
        target_is_source=both,
        untracked_target_is_source=any(
            both.difference(step.tracked).intersection(inner.reads) for inner in step.behind
        ),
        source_intermediate=not all(map(run.is_leaf, step.sources)),
        source_untracked=set(step.sources) - step.tracked,
        answer_none=any(answer is None for answer in answers),
        answer_zero=any(answer is not None and not np.any(answer) for answer in answers),
        answer_non_zero=any(answer is not None and np.any(answer) for answer in answers),
        unconnected_batch_jacobian=is_batch and not any(x is not None and x.any() for x in answers),
    )


def _of_nest(side: str, nest: s.Nest, is_float: Callable[[str], bool]) -> Iterator[str]:
    names = s.members(nest)
    if isinstance(nest, s.Group):
        yield f"{side}-{nest.kind}"
        if any(isinstance(item, s.Group) for item in nest.items):
            yield f"{side}-nest"
    if len(set(names)) < len(names):
        yield f"{side}-repeated"
    if not all(map(is_float, names)):
        yield f"{side}-integer"
