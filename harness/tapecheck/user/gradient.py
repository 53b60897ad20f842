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
from tapecheck.user.findings import (
    Check,
    GradientReport,
    Mismatch,
    Undecided,
    UndecidedWarning,
    WrongGradient,
)
from tapecheck.user.functions.base import Function, Refusal, could_be_input, describe, eps_of
from tapecheck.user.functions.detect import function_of
from tapecheck.user.nests import named_arguments, title_of
from tapecheck.user.numeric.examiner import Examiner
from tapecheck.user.numeric.judge import RANDOM
from tapecheck.user.numeric.nearby import knobs_for, turned
from tapecheck.user.numeric.point import is_repeatable

# Past this many inputs, shrinking settles for the simplest failure so far.
_SHRINKING_BUDGET = 60


def check_gradient(
    fn: Callable[..., Any],
    *args: Any,
    order: int = 1,
    straight_through: bool | Callable[..., Any] = False,
    ignore: str | Collection[str] = (),
    examples: int = 8,
    spread: float = 0.5,
    seed: int = 0,
) -> GradientReport:
    """Check the gradient of a TensorFlow or JAX function against differences of its own values.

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

    Raises:
        WrongGradient: An AssertionError with the input, the observed value and the true one.
        Undecided: An AssertionError, since deciding nothing is not a pass.
    """
    __tracebackhide__ = True
    _validate(fn, order, examples, spread, seed)
    with np.errstate(all="ignore"):
        function = function_of(fn, args)
        try:
            chosen = _chosen(function, ignore)
            truth = _truth(function, fn, straight_through)
            examiner = Examiner(title_of(fn), function, truth, order, chosen)
            found = _search(examiner, examples, spread, seed)
        finally:
            function.restore()
    if isinstance(found, Mismatch):
        raise WrongGradient(found)
    report = GradientReport(
        function=examiner.title,
        order=order,
        names=[function.leaves[i].name for i in chosen],
        checks=found,
        notes=_notes(examiner, named_arguments(fn, args)),
    )
    if len(report.undecided) == len(chosen):
        raise Undecided(report)
    if report.undecided:
        warnings.warn(str(report), UndecidedWarning, stacklevel=2)
    return report


def _validate(fn: object, order: int, examples: int, spread: float, seed: int) -> None:
    if not callable(fn):
        raise UsageError(f"check_gradient takes a function first, not a {type(fn).__name__}.")
    for name, value, least in [("order", order, 1), ("examples", examples, 0), ("seed", seed, 0)]:
        if not isinstance(value, int) or value < least:
            raise UsageError(f"{name} must be an integer of at least {least}, not {value!r}.")
    if not isinstance(spread, int | float) or not 0 <= spread < np.inf:
        raise UsageError(f"spread must be a finite number of at least 0, not {spread!r}.")


def _chosen(function: Function, ignore: str | Collection[str]) -> list[int]:
    def covers(prefix: str, name: str) -> bool:
        return name == prefix or name.startswith(tuple(prefix + mark for mark in "[./#"))

    if not any(leaf.value.size for leaf in function.leaves):
        raise UsageError(
            "There is nothing to differentiate by: no argument or trainable variable holds real "
            "or complex numbers, and integers have no gradient (INT-01)."
        )
    names = [leaf.name for leaf in function.leaves]
    if isinstance(ignore, str) or not isinstance(ignore, Collection):
        ignore = [ignore]
    for prefix in ignore:
        if not isinstance(prefix, str) or not any(covers(prefix, name) for name in names):
            raise UsageError(f"ignore names {prefix!r}, but the inputs are {', '.join(names)}.")
    chosen = [
        i
        for i, leaf in enumerate(function.leaves)
        if leaf.value.size and not any(covers(prefix, leaf.name) for prefix in ignore)
    ]
    if not chosen:
        raise UsageError(f"ignore leaves nothing to check: the inputs are {', '.join(names)}.")
    return chosen


def _truth(
    function: Function, fn: Callable[..., Any], straight_through: bool | Callable[..., Any]
) -> Function:
    """The function whose derivative the gradient should be."""
    values = [leaf.value for leaf in function.leaves]
    shapes = _output_shapes(function, fn)
    if not shapes:
        raise UsageError(f"{title_of(fn)} returns no real or complex tensor to differentiate.")
    if not is_repeatable(function, values, times=2):
        raise Undecided(f"Cannot decide the gradient of {title_of(fn)}, because {RANDOM}.")
    if straight_through is False:
        return function
    stand_in = (lambda first, *_: first) if straight_through is True else straight_through
    if not callable(stand_in):
        raise UsageError(f"straight_through must be True or a function, not {stand_in!r}.")
    truth = function.standing_in(stand_in)
    if (others := _output_shapes(truth, stand_in)) != shapes:
        raise UsageError(f"straight_through gives shapes {others}, but the function {shapes}.")
    return truth


def _output_shapes(function: Function, fn: Callable[..., Any]) -> list[tuple[int, ...]]:
    try:
        outputs = function.run([leaf.value for leaf in function.leaves], [])
    except Exception as error:
        raise Refusal(fn, describe(error)) from error
    return [y.shape for y in outputs if y is not None]


def _search(examiner: Examiner, examples: int, spread: float, seed: int) -> list[Check] | Mismatch:
    given = [leaf.value for leaf in examiner.function.leaves]
    found = examiner.examine(given, seed, given=True)
    # Hypothesis refuses to nest, and a test that it drives is varying the inputs already.
    is_varied = examples and spread and not hypothesis.currently_in_test_context()
    if isinstance(found, Mismatch) or not is_varied:
        return found
    checks = found
    fixed = set(range(len(given))).difference(examiner.chosen)
    results: dict[tuple[int, ...], list[Check] | Mismatch] = {}

    def fails(knobs: tuple[int, ...]) -> bool:
        if any(knobs) and knobs not in results and len(results) < examples + _SHRINKING_BUDGET:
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


def _notes(examiner: Examiner, arguments: Sequence[tuple[str, Any]]) -> list[str]:
    leaves = examiner.function.leaves
    if all(yardstick.eps == eps_of() for yardstick in examiner.yardsticks):
        notes = ["Differences were taken in float64."]
    else:
        notes = [
            "The function does not run in float64, so differences were taken in its own dtype."
        ]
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
