"""`check_gradient`: is this gradient the derivative of this function?"""

import warnings
import zlib
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from random import Random
from typing import Any

import hypothesis
import numpy as np
from hypothesis.errors import Flaky, NoSuchExample

from tapecheck.core.errors import UsageError
from tapecheck.frameworks.registry import lives
from tapecheck.live.clock import TimeBudget
from tapecheck.live.guard import Guard, guarded
from tapecheck.live.nests import is_covered, named_arguments, title_of
from tapecheck.live.seam import Function, could_be_input, refusing
from tapecheck.numeric.outcomes import RANDOM
from tapecheck.numeric.tolerances import is_double, is_half
from tapecheck.steps.point import is_repeatable
from tapecheck.user.detect import function_of, require_inputs
from tapecheck.user.examiner import OVERWRITTEN, Examiner
from tapecheck.user.findings import (
    ENTRIES_ALONE,
    Check,
    GradientReport,
    Mismatch,
    Undecided,
    UndecidedWarning,
    WrongGradient,
)
from tapecheck.user.located import by_ops, located
from tapecheck.user.nearby import knobs_for, turned

# Past this many inputs, shrinking settles for the simplest failure so far.
_SHRINKING_BUDGET = 60

# Each input costs a dozen runs of the function. Judging each op costs that once, for all of them.
_MANY = 32


def check_gradient(
    fn: Callable[..., Any],
    *args: Any,
    order: int = 1,
    straight_through: bool | Callable[..., Any] = False,
    ignore: str | Collection[str] = (),
    examples: int = 8,
    spread: float = 0.5,
    seed: int = 0,
    time: float = 300,
) -> GradientReport:
    """Check the gradient of a function against differences of its own values.

    Args:
        fn: Returns a nest of tensors. Trainable variables that it captures are checked too.
        args: Arrays, tensors, variables or nests of them. Anything else is passed on unchanged.
        order: Check every derivative up to this one.
        straight_through: Declares that the gradient is, on purpose, that of another function of
            the same arguments. True stands for the identity on the first.
        ignore: Arguments and variables to leave out, named as in the report.
        examples: How many inputs to try around the given one.
        spread: How far an entry may move, as a share of its size. From 1 up, signs change.
        seed: Chooses the inputs, cotangents and directions.
        time: The budget, in seconds. What it leaves unchecked is reported as undecided.

    Raises:
        WrongGradient: An AssertionError with the input, the observed value and the true one.
        Undecided: An AssertionError, since deciding nothing is not a pass.
    """
    __tracebackhide__ = True
    _validate(fn, order, examples, spread, seed)
    title = title_of(fn)

    def check(guard: Guard) -> GradientReport | Mismatch:
        function = function_of(guard)
        require_inputs(function, title)
        chosen = _chosen(function, ignore)
        start = budget.spent
        truth = _truth(function, straight_through)
        examiner = Examiner(title, function, truth, order, chosen, budget)
        is_large = len(chosen) > _MANY or (budget.spent - start) * len(chosen) * 3 > time / 2
        found = _search(examiner, examples, spread, seed, is_large=is_large)
        if isinstance(found, Mismatch):
            return located(found, function, budget) if truth is function else found
        return _report(examiner, found)

    with TimeBudget(time) as budget:
        report = guarded(lives(), [fn, *args], check)
    if isinstance(report, Mismatch):
        raise WrongGradient(report)
    if len(report.undecided) == len(report.names):
        raise Undecided(report)
    if report.undecided:
        warnings.warn(str(report), UndecidedWarning, stacklevel=2)
    return report


def _report(examiner: Examiner, checks: Sequence[Check]) -> GradientReport:
    leaves = [examiner.function.leaves[i] for i in examiner.chosen]
    is_sampled = (
        examiner.settled or sum(x.value.size for x in leaves if x.value.size > 1) > ENTRIES_ALONE
    )
    return GradientReport(
        function=examiner.title,
        order=examiner.order,
        names=[leaf.name for leaf in leaves],
        checks=checks,
        notes=_notes(examiner),
        sampled={leaf.name for leaf in leaves if is_sampled and leaf.value.size > 1},
    )


def _validate(fn: object, order: int, examples: int, spread: float, seed: int) -> None:
    if not callable(fn):
        raise UsageError(f"check_gradient takes a function first, not a {type(fn).__name__}.")
    for name, value, least in [("order", order, 1), ("examples", examples, 0), ("seed", seed, 0)]:
        if not isinstance(value, int) or value < least:
            raise UsageError(f"{name} must be an integer of at least {least}, not {value!r}.")
    if not isinstance(spread, int | float) or not 0 <= spread < np.inf:
        raise UsageError(f"spread must be a finite number of at least 0, not {spread!r}.")


def _chosen(function: Function, ignore: str | Collection[str]) -> list[int]:
    names = [leaf.name for leaf in function.leaves]
    if isinstance(ignore, str) or not isinstance(ignore, Collection):
        ignore = [ignore]
    for prefix in ignore:
        if not isinstance(prefix, str) or not any(is_covered(name, [prefix]) for name in names):
            raise UsageError(f"ignore names {prefix!r}, but the inputs are {', '.join(names)}.")
    chosen = [
        i
        for i, leaf in enumerate(function.leaves)
        if leaf.value.size and not is_covered(leaf.name, ignore)
    ]
    if not chosen:
        raise UsageError(f"ignore leaves nothing to check: the inputs are {', '.join(names)}.")
    return chosen


def _truth(function: Function, straight_through: bool | Callable[..., Any]) -> Function:
    """The function whose derivative the gradient should be."""
    if not is_repeatable(function, function.values, times=2):
        title = title_of(function.fn)
        raise Undecided(f"Cannot decide the gradient of {title}, because {RANDOM.reason}.")
    if straight_through is False:
        return function
    stand_in = (lambda first, *_: first) if straight_through is True else straight_through
    if not callable(stand_in):
        raise UsageError(f"straight_through must be True or a function, not {stand_in!r}.")
    truth = function.standing_in(stand_in)
    with refusing(stand_in):
        others = [y.shape for y in truth.run(function.values, []) if y is not None]
    if others != (shapes := [form.shape for form in function.forms]):
        raise UsageError(f"straight_through gives shapes {others}, but the function {shapes}.")
    return truth


def _search(
    examiner: Examiner, examples: int, spread: float, seed: int, *, is_large: bool
) -> list[Check] | Mismatch:
    given = examiner.function.values
    found = _at_the_input_given(examiner, seed, is_large=is_large)
    # Hypothesis refuses to nest, and a test that it drives is varying the inputs already.
    is_varied = examples and spread and not hypothesis.currently_in_test_context()
    if isinstance(found, Mismatch) or not is_varied:
        return found
    checks = found
    fixed = set(range(len(given))).difference(examiner.chosen)
    results: dict[tuple[int, ...], list[Check] | Mismatch] = {}

    def fails(knobs: tuple[int, ...]) -> bool:
        has_room = len(results) < examples + _SHRINKING_BUDGET and not examiner.budget.is_over
        if any(knobs) and knobs not in results and has_room:
            values = turned(given, knobs, spread, fixed)
            results[knobs] = examiner.examine(values, zlib.crc32(repr(knobs).encode()), given=False)
        return isinstance(results.get(knobs), Mismatch)

    settings = hypothesis.settings(
        max_examples=examples + 1,  # The first is the given input again.
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        verbosity=hypothesis.Verbosity.quiet,
    )
    with suppress(NoSuchExample, Flaky):
        simplest = hypothesis.find(knobs_for(given), fails, settings=settings, random=Random(seed))
        return results[simplest]
    for result in results.values():
        if isinstance(result, Mismatch):
            return result
        checks += result
    return checks


def _at_the_input_given(examiner: Examiner, seed: int, *, is_large: bool) -> list[Check] | Mismatch:
    """Through a whole function, half precision loses more than any fault that one op could show."""
    function, chosen = examiner.function, list(examiner.chosen)
    passes: dict[int, Check] | Mismatch = {}
    if examiner.truth is function and (is_large or is_half(function.eps)):
        passes = by_ops(examiner.title, function, chosen, examiner.budget, seed)
    if isinstance(passes, Mismatch):
        return passes
    examiner.settled = passes.keys()
    if examiner.order == 1 and len(passes) == len(chosen):
        return [*passes.values()]
    found = examiner.examine(function.values, seed, given=True)
    return found if isinstance(found, Mismatch) else [*passes.values(), *found]


def _notes(examiner: Examiner) -> list[str]:
    leaves = examiner.function.leaves
    arguments = named_arguments(examiner.function.fn, examiner.function.args)
    if all(is_double(oracle.eps) for oracle in examiner.oracles):
        notes = ["Differences were taken in float64."]
    else:
        notes = [
            "The function does not run in float64, so differences were taken in its own dtype."
        ]
    if examiner.settled:
        notes.append("At the input given, each op was judged by itself, as in tapecheck.audit.")
    if examiner.budget.is_over:
        notes.append(f"Not every check was made: {examiner.budget.excuse}.")
    notes += [f"{leaves[i].name}: {OVERWRITTEN}." for i in examiner.function.overwritten]
    if examiner.truth is not examiner.function:
        notes.append("The gradient is declared straight-through, and was held to its stand-in.")
    notes += [
        f"{leaves[i].name} and its gradient are symmetric, so only symmetric changes were tried."
        for i in sorted(examiner.symmetric)
    ]
    positions = {leaf.position for leaf in leaves}
    left_out = [leaf.name for i, leaf in enumerate(leaves) if i not in examiner.chosen] + [
        name
        for position, (name, value) in enumerate(arguments)
        if position not in positions and could_be_input(value)
    ]
    if left_out:
        notes.append(f"Not checked: {', '.join(left_out)}.")
    return notes
