"""Why a tape program failed: which result, and whether one op or the machinery is to blame.

A cause has to be narrow, since a known divergence silences every failure that shares it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from tapecheck.script import Crashed, Raised
from tapecheck.tapes.program import printer
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.edits import rebuilt, through
from tapecheck.tapes.program.features import accidents
from tapecheck.tapes.program.forms import FORMS
from tapecheck.tapes.program.history import Step
from tapecheck.tapes.program.isolate import isolate
from tapecheck.tapes.program.misuses import MISUSES
from tapecheck.tapes.program.reference_run import ReferenceRun
from tapecheck.tapes.program.spelling import method_of
from tapecheck.tapes.runs import Attempt, PrintedProgram, printed

# If these fail on the same operand too, the fault is not in any one op.
_CONTROLS = ("{0} * {1}", "tf.sin({0})", "tf.divide({0}, {1})", "tf.cumsum({0})", "tf.square({0})")


@dataclass(frozen=True, kw_only=True)
class Blame:
    within: tuple[str, ...] = ()
    """As in its `Cause`."""
    subject: str
    """The same in words, to start a sentence."""
    complaint: str | None = None
    """The rest of that sentence, where the symptom would mislead."""
    op: str | None = None
    rule: str | None = None
    order: int | None = None
    is_accident: bool = False
    smaller: s.TapeCheck | None = None
    """The guilty op by itself."""
    refused: int | None = None
    """Which result is that of an illegal call, if the failure is there."""


_A_VALUE = Blame(within=("forward",), subject="A value")


def blame(
    failed: PrintedProgram, attempt: Attempt, is_news: Callable[[str], bool] = lambda _: True
) -> Blame:
    """For a program that is already its own `earliest`.

    No experiments are made on an exception that is no news: it has been traced to the machinery.
    """
    run, mismatch = failed.run, attempt.mismatch
    if attempt.symptom == "timeout":  # Each experiment would cost as much again.
        return Blame(subject="A tape program")
    if mismatch and mismatch.note:
        step = run.makers[mismatch.note[0]]
        return _guilty_op(failed, [step], [()]) or _A_VALUE
    position = mismatch.path[0] if mismatch and mismatch.path else len(run.results) - 1
    cast, index = divmod(position, len(run.results))
    if cast and (reused := _reused_trace(failed, cast)):
        return reused
    step = run.results[index]
    place = _place_of_exception(failed, attempt)
    if place is not None and not is_news(str(attempt.cause(*place))):
        return Blame(within=place, subject="A call", order=step.order or None)
    found = _by_result(failed, step)
    if place is not None and not found.op:
        found = replace(found, within=place)
    prefix = printed(through(run, index), failed.host)
    rules = accidents(prefix.run if prefix else run)
    if rules and not found.op:
        return replace(found, within=(rules[-1], *found.within), rule=rules[-1], is_accident=True)
    return found


def _place_of_exception(failed: PrintedProgram, attempt: Attempt) -> tuple[str, ...] | None:
    """One exception reaches a program by many calls, so the call is no part of its cause.

    Its words tell it apart. So do graph control flow and nested accumulators, which raise as they
    are traced, in words as common as "list index out of range".
    """
    flow = tuple(_graph_flow(failed, failed.run.steps))
    is_distinct = isinstance(attempt.outcome, Raised) and (attempt.gist or flow)
    machinery = flow or ("nested-jvp",) * failed.run.has_several_accumulators
    return machinery if is_distinct else None


def earliest(failed: PrintedProgram, attempt: Attempt) -> tuple[PrintedProgram, Attempt]:
    """The shortest start of a program that fails, if the whole gave no results to look at.

    An exception does not say where it came from, and may only follow from an earlier wrong None.
    """
    if isinstance(attempt.outcome, Raised | Crashed):
        for index in range(len(failed.run.results) - 1):
            prefix = printed(through(failed.run, index), failed.host)
            if prefix and (again := prefix.attempt()).symptom:
                return prefix, again
    return failed, attempt


def _reused_trace(failed: PrintedProgram, cast: int) -> Blame | None:
    """Whether a later call of a traced function is right when it is the first."""
    run = failed.run
    statements = run.statements
    fresh = [
        structs.replace(one, variables=(one.variables[cast % len(one.variables)],))
        if isinstance(one, s.Role)
        else one
        for one in statements
    ]
    first = printed(rebuilt(run, fresh), failed.host)
    if not first or first.attempt().symptom:
        return None
    both = [printer.casts(run)[k] for k in (0, cast)]
    captured = {name for one in statements if not isinstance(one, s.Role) for name in s.used(one)}
    if any(captured.intersection(variables) for variables in both):
        how = "argument-also-captured"
    elif any(len(set(variables)) < len(variables) for variables in both):
        how = "argument-repeated"
    else:
        how = "arguments-distinct"
    subject = "A second call of one trace, with its variables in other roles,"
    return Blame(within=("reused-trace", how), subject=subject, order=1)


def _by_result(failed: PrintedProgram, step: Step) -> Blame:
    match step.statement:
        case s.Refused(misuse=name):
            subject = f"An illegal call ({name.replace('-', ' ')})"
            index = failed.run.results.index(step)
            return Blame(within=(name,), subject=subject, rule=MISUSES[name].rule, refused=index)
        case s.Watched():
            return Blame(
                within=("watched_variables",),
                subject="watched_variables()",
                complaint="lists other variables, or lists them in another order",
            )
        case s.Show():
            return _guilty_op(failed, failed.run.steps, [()]) or _A_VALUE
    methods = _methods(step)
    ways: list[tuple[str, ...]] = [(method,) for method in dict.fromkeys(methods)]
    ways += [("gradient",) * order for order in range(2, methods.count("gradient") + 1)]
    if guilty := _guilty_op(failed, step.within(), ways):
        return guilty
    within: tuple[str, ...] = ("-of-".join(methods[:2]),)
    if failed.host.subject.mode != "eager":
        within += (failed.printer.placement(failed.run), *_graph_flow(failed, step.within()))
    return Blame(within=within, subject=f"The {' of a '.join(methods)}", order=step.order)


def _methods(step: Step) -> list[str]:
    """A call's method, then that of the call which it differentiates, and so on."""
    assert isinstance(step.statement, s.Call)
    inner = max(step.behind, key=lambda other: other.order, default=None)
    return [method_of(step.statement), *(_methods(inner) if inner and inner.order else [])]


def _graph_flow(failed: PrintedProgram, steps: Sequence[Step]) -> Iterator[str]:
    if failed.host.subject.mode != "eager":
        statements = [step.statement for step in steps]
        if any(isinstance(one, s.Branch) for one in statements):
            yield "cond"
        elif any(isinstance(one, s.Loop) and one.graph for one in statements):
            yield "while_loop"


def _guilty_op(
    failed: PrintedProgram, steps: Sequence[Step], ways: Sequence[tuple[str, ...]]
) -> Blame | None:
    run = failed.run
    for methods in ways:
        for expression in dict.fromkeys(e for step in steps for e in s.expressions(step.statement)):
            check = isolate(run, expression, methods)
            if _passes(failed, check) is not False:
                continue
            op = FORMS[expression.form].op
            controls = (isolate(run, control, methods) for control in _controls(run, expression))
            if {_passes(failed, control) for control in controls} - {None} != {True}:
                return None
            what = "-of-".join(methods) or "forward"
            subject = f"The {' of a '.join(methods) or 'value'} of {op}"
            order = len(methods) or None
            return Blame(within=(op, what), subject=subject, op=op, order=order, smaller=check)
    return None


def _controls(run: ReferenceRun, suspect: s.Expression) -> Iterator[s.Expression]:
    """Other ops, on the same operands."""
    names = [x for x in suspect.operands if isinstance(x, str)]
    for key in _CONTROLS:
        control = s.Expression(key, (names[0], names[-1])[: FORMS[key].arity])
        is_other = FORMS[key].op != FORMS[suspect.form].op
        if is_other and run.type_of(control) and run.is_in_domain(control):
            yield control


def _passes(failed: PrintedProgram, check: s.TapeCheck) -> bool | None:
    """None if it cannot be tried."""
    experiment = printed(check, failed.host)
    if experiment is None or (attempt := experiment.attempt()).is_declined:
        return None
    return attempt.symptom is None
