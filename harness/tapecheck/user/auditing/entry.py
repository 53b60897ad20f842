"""`audit`: are the gradients of this training step right?"""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from tapecheck.core.display import listed
from tapecheck.core.errors import UsageError
from tapecheck.core.usage import Usage
from tapecheck.core.wording import counted
from tapecheck.frameworks.registry import lives
from tapecheck.live.clock import TimeBudget
from tapecheck.live.composite import CUSTOM
from tapecheck.live.guard import Guard, guarded
from tapecheck.live.nests import is_covered, title_of
from tapecheck.live.seam import Function
from tapecheck.live.step import Operation
from tapecheck.steps.inspection import Inspection
from tapecheck.user.auditing import assembly, unreached
from tapecheck.user.auditing.against import compare_against
from tapecheck.user.auditing.exposure import TargetRelease, exposures_here, exposures_there
from tapecheck.user.auditing.known import wholes
from tapecheck.user.auditing.paths import compare_path, require_paths
from tapecheck.user.auditing.report import AuditReport
from tapecheck.user.auditing.usage import usage_of
from tapecheck.user.detect import function_of, require_inputs


def audit(
    fn: Callable[..., Any],
    *args: Any,
    time: float = 300,
    paths: str | Collection[str] = (),
    on: str | None = None,
    ignore: str | Collection[str] = (),
    seed: int = 0,
    against: Callable[..., Any] | None = None,
    sample_weight: Any = None,
) -> AuditReport:
    """Judge the gradients of one real step, op by op, and say where any goes wrong.

    However it ends, training goes on as if it had not been called.

    Args:
        fn: A whole training step; or a function that returns the loss, whose weights are the
            trainable variables that it uses; or a compiled Keras model.
        args: Arrays, tensors, variables or nests of them. For a Keras model, one batch: x and y.
        time: The budget, in seconds. What it leaves unjudged is reported as not decided.
        paths: Fast paths to compare: `function`, `xla`, `jit`, `compile`, a device such as `gpu`,
            `float32`, `mixed_float16` or `mixed_bfloat16`.
        on: Another release, such as `tf==2.20`, whose known defects are to be looked for too.
        ignore: Weights and arguments to leave out, and layers and custom gradients whose gradient
            is not meant to be their derivative.
        seed: Chooses the directions along which each op is differenced.
        against: A loss of the same arguments. The gradients that the step hands to its optimiser,
            or returns, are held to those of this.
        sample_weight: For a Keras model, as in `fit`.
    """
    __tracebackhide__ = True
    if not callable(fn):
        raise UsageError(
            f"audit takes a function that returns the loss, not a {type(fn).__name__}: "
            "write audit(lambda: loss(y, model(x, training=True)))."
        )
    if isinstance(seed, bool) or not isinstance(seed, int) or seed < 0:
        raise UsageError(f"seed must be an integer of at least 0, not {seed!r}.")
    if not (against is None or callable(against)):
        raise UsageError(f"against takes a function, not a {type(against).__name__}.")
    args = (*args, *(() if sample_weight is None else [sample_weight]))
    paths, ignore = _names("paths", paths), _names("ignore", ignore)
    title = title_of(getattr(fn, "func", fn))
    with TimeBudget(time) as budget:
        work = partial(_audit, title, budget, paths, on, ignore, seed)
        return guarded(lives(), [against, *_opened(fn, args)], work)


def usage_of_step(fn: Callable[..., Any]) -> Usage:
    """It records the step as `audit` does, and judges nothing."""

    def work(guard: Guard) -> Usage:
        inspection = Inspection(function := _step_of(guard, title_of(fn)), budget)
        if inspection.unrecorded:
            raise UsageError(inspection.unrecorded)
        return usage_of(function.live, inspection.step)

    with TimeBudget(300) as budget:
        return guarded(lives(), [None, *_opened(fn, ())], work)


def _opened(fn: Callable[..., Any], args: Sequence[Any]) -> list[Any]:
    if isinstance(fn, partial) and not args:
        return [partial(fn.func, **fn.keywords) if fn.keywords else fn.func, *fn.args]
    return [fn, *args]


def _step_of(guard: Guard, title: str) -> Function:
    guard.reads_steps = True
    for live in lives():
        live.step_of(guard)
    function = function_of(guard, at=1)
    if not function.takes_gradients:
        require_inputs(function, title)
    return function


def _audit(
    title: str,
    budget: TimeBudget,
    paths: Sequence[str],
    on: str | None,
    ignore: Sequence[str],
    seed: int,
    guard: Guard,
) -> AuditReport:
    function = _step_of(guard, title)
    require_paths(paths, function)
    inspection = Inspection(function, budget, seed=seed, wholes=wholes(function.live))
    here = TargetRelease(
        function.live, function.live.version, {"eager", *inspection.step.modes, *paths}
    )
    there = None if on is None else TargetRelease.other(on, function.live, here.modes)
    unread = unreached.unread_weights(inspection)
    _require_used(ignore, inspection, unread)
    unread = [name for name in unread if not is_covered(name, ignore)]
    chosen = [i for i in inspection.weights if not is_covered(inspection.names[i], ignore)]
    if not chosen:
        why = inspection.unrecorded or "It takes no gradient by a weight."
        raise UsageError("ignore leaves nothing to audit." if inspection.weights else why)
    swept, incidents = inspection.swept, inspection.incidents
    swept.is_excused = lambda op: any(_is_named(op, name) for name in ignore)
    swept.is_on_trial = lambda op: bool(there and there.may_touch(op))
    inspection.judge_each_op(chosen)
    inspection.judge_the_rest_whole()
    unreached.explain(inspection, unread)
    inspection.compare_as_written()
    for name in paths:
        compare_path(inspection, name)
    if plain := guard.subjects[0]:
        compare_against(inspection, plain)
    defects, ids = exposures_here(here, swept.judged_ops, incidents)
    defects += exposures_there(there, here, swept.judged_ops, budget) if there else []
    names = [*inspection.names, *unread]
    chosen = [*chosen, *range(len(inspection.names), len(names))]
    releases = [release for release in (here, there) if release and not inspection.unrecorded]
    remarks = [release.remark(defects, is_whole=not swept.unjudged) for release in releases]
    if inspection.step.is_whole:
        remarks.insert(
            0, f"The step takes {counted(len(inspection.step.taken), 'gradient')} itself."
        )
    elif function.has_aux:
        remarks.insert(0, "Its result was read as `has_aux=True` reads it: the first is the loss.")
    return AuditReport(
        function=title,
        framework=here.name,
        ops=sum(not judged.is_span for judged in swept.judged_ops),
        seconds=budget.spent,
        weights=assembly.weights_of(swept, names, chosen, incidents),
        findings=assembly.findings_of(incidents, names, ids),
        layers=assembly.layers_of(swept.judged_ops, incidents),
        defects=defects,
        paths=inspection.paths,
        notes=[*guard.notes, *filter(None, remarks)],
        usage=None if inspection.unrecorded else usage_of(function.live, inspection.step),
    )


def _names(option: str, given: str | Collection[str]) -> list[str]:
    names = [given] if isinstance(given, str) or not isinstance(given, Collection) else list(given)
    for name in names:
        if not isinstance(name, str):
            raise UsageError(f"{option} takes names, not a {type(name).__name__}.")
    return list(dict.fromkeys(names))


def _is_named(op: Operation, name: str) -> bool:
    return op.name == CUSTOM + name or is_covered(op.origin.layer or "", [name])


def _require_used(ignore: Sequence[str], inspection: Inspection, unread: Sequence[str]) -> None:
    """A misspelt name must not pass for a declaration."""
    weights = [*inspection.names, *unread]
    for name in ignore:
        is_weight = any(is_covered(weight, [name]) for weight in weights)
        if not (is_weight or any(_is_named(op, name) for op in inspection.step.operations)):
            raise UsageError(
                f"ignore names {name!r}, which is no weight, layer or custom gradient of this "
                f"step. The weights are {listed(weights)}."
            )
