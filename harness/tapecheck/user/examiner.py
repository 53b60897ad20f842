"""Everything that `check_gradient` asks at one input: shapes, dtypes, then values, by order."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.core.showing import show
from tapecheck.core.verdict import Kind, Verdict
from tapecheck.live.clock import BudgetSpent, TimeBudget
from tapecheck.live.seam import Function, describe
from tapecheck.numeric.directions import Directions, rulings_on
from tapecheck.numeric.floats import (
    Values,
    dense,
    draw_like,
    is_symmetric,
    real_vector,
    sizes,
    symmetrised,
)
from tapecheck.numeric.judge import at_one_entry, judge
from tapecheck.numeric.kinks import smooth_part
from tapecheck.numeric.outcomes import Doubt, Gap, Pass, Ruling
from tapecheck.numeric.site import Along
from tapecheck.steps.point import Point, ValueOracle
from tapecheck.user.findings import ENTRIES_ALONE, GUESS, Check, Mismatch

_OUTSIDE = "the function raises, or its value is not finite"
OVERWRITTEN = "the function overwrites this variable, and no gradient passes a write (WATCH-16)"
_NO_DERIVATIVE = "the backward pass raises, at a point where there may be no derivative"

# The given input covers every leaf. Of a model's many, each varied input takes a few.
_LEAVES_NEARBY = 4


@dataclass
class Examiner:
    title: str
    function: Function
    truth: Function
    """The function itself, or the stand-in that its gradient is declared to follow."""
    order: int
    chosen: Collection[int]
    budget: TimeBudget
    settled: Collection[int] = ()
    """Leaves whose gradient at the input given has been judged already, op by op."""
    oracles: list[ValueOracle] = field(default_factory=list)
    symmetric: set[int] = field(default_factory=set)
    """Leaves that the function takes to be symmetric matrices, as a Cholesky factorisation does."""

    def examine(self, values: Values, seed: int, *, given: bool) -> list[Check] | Mismatch:
        rng = np.random.default_rng(seed)
        checks: list[Check] = []
        seeds: list[Values] = []
        for order in range(1, self.order + 1):
            if self.budget.is_over:
                return checks + self._doubts(self.budget.excuse, order, given)
            if len(self.oracles) < order:
                self.oracles.append(ValueOracle.of(self.truth, seeds))
            outputs = self.oracles[order - 1](values, seeds)
            if outputs is None or not np.isfinite(real_vector(outputs)).all():
                return checks + self._doubts(_OUTSIDE, order, given)
            seeds = [*seeds, [draw_like(y, rng) for y in outputs]]
            point = Point(
                self.function, self.oracles[order - 1], values, seeds, outputs, self.budget
            )
            found = self._examine(point, rng, given)
            if isinstance(found, Mismatch):
                return found
            checks += found
        return checks

    def _examine(
        self, point: Point, rng: np.random.Generator, given: bool
    ) -> list[Check] | Mismatch:
        order = len(point.seeds)
        mismatch = partial(self._mismatch, point, given)
        try:
            returned = point.returned
        except Exception as error:
            everywhere = {i: draw_like(x, rng) * sizes(x) for i, x in enumerate(point.arrays)}
            is_smooth = smooth_part(point, everywhere)[0] is point.cotangents
            if not (given or (is_smooth and point.narrowed())):
                return self._doubts(_NO_DERIVATIVE, order, given)
            names = ", ".join(self.function.leaves[i].name for i in self.chosen)
            return mismatch(min(self.chosen), "raises", describe(error), "a gradient", names)
        for i in self.chosen:
            gradient, value = returned[i], point.arrays[i]
            if gradient is not None and _form(gradient) != _form(value):
                observed = f"{_form(gradient)}: {show(gradient)}"
                return mismatch(i, "wrong", observed, _form(value), hint=_FORM_HINT)
        if given and order == 1:
            self.symmetric = {i for i in self.chosen if point.along(i).is_symmetric}
        checks = []
        try:
            for i, outcome in self._outcomes(point, rng, given):
                if isinstance(outcome, Gap) and i in self.function.overwritten:
                    outcome = Doubt(OVERWRITTEN)
                if isinstance(outcome, Gap):
                    return self._worded(point, given, i, outcome)
                checks.append(self._check(i, outcome, order, given))
        except BudgetSpent:
            reached = {check.name for check in checks}
            doubts = self._doubts(self.budget.excuse, order, given)
            checks += [doubt for doubt in doubts if given and doubt.name not in reached]
        return checks

    def _outcomes(
        self, point: Point, rng: np.random.Generator, given: bool
    ) -> Iterator[tuple[int, Ruling]]:
        is_first = given and len(point.seeds) == 1
        leaves = [i for i in self.chosen if not (is_first and i in self.settled)]
        directions = Directions(int(rng.integers(2**31)))
        for i in leaves if given else rng.permutation(leaves)[:_LEAVES_NEARBY].tolist():
            where = "at" if given else "near"
            self.budget.say(f"differencing {self.function.leaves[i].name} {where} the input given")
            along = point.along(i)
            for entry in np.flatnonzero(~np.isfinite(along.claim) & np.isfinite(along.value))[:1]:
                yield i, point.sure(judge(along, at_entry(along, entry)))
            yield from ((i, point.sure(ruling)) for ruling in rulings_on(along, directions))
        large = [i for i in leaves if given and point.arrays[i].size > 1]
        for i, entry in _some_entries(point.arrays, large, rng):
            if (direction := at_entry(point.along(i), entry)).any():
                yield i, point.sure(judge(point.along(i), direction))

    def _check(self, i: int, outcome: Pass | Doubt, order: int, given: bool) -> Check:
        leaf = self.function.leaves[i]
        verdict = partial(Verdict, dtype=leaf.value.dtype.name, order=order)
        if isinstance(outcome, Pass):
            return Check(leaf.name, given, verdict(status="pass"), outcome.resolution)
        return Check(leaf.name, given, verdict(status="inconclusive", reason=outcome.reason))

    def _doubts(self, reason: str, order: int, given: bool) -> list[Check]:
        return [self._check(i, Doubt(reason), order, given) for i in self.chosen]

    def _worded(self, point: Point, given: bool, i: int, gap: Gap) -> Mismatch:
        with suppress(BudgetSpent):
            gap = at_one_entry(point.along(i), gap) or gap
        entry, length = describe_change(self.function.leaves[i].name, gap.direction)
        observed, true = gap.observed / length, gap.true.value / length
        hint = ""
        if not np.isfinite(observed):
            hint = _NAN_HINT
        elif gap.true.flat:
            hint = _FLAT_HINT
        elif point.returned[i] is not None and not point.arrays[i][gap.direction != 0].any():
            hint = _ZERO_HINT
        elif observed == 0:
            hint = _CUT_HINT
        elif gap.how == "precision":
            hint = "The same gradient is right in float64."
        elif abs(true) > 0:
            hint = f"The observed value is {observed / true:.6g} times the true one."
        mismatch = self._mismatch(
            point,
            given,
            i,
            "wrong" if np.isfinite(observed) else "nonfinite",
            "None" if point.returned[i] is None else f"{observed:.8g}",
            f"{true + 0.0:.8g} (to within {gap.true.error / abs(length):.0e})",
            entry,
            hint,
        )
        weights = dense(gap.cotangents, point.results)
        return replace(mismatch, cotangents=[*point.seeds[:-1], weights])

    def _mismatch(
        self,
        point: Point,
        given: bool,
        i: int,
        kind: Kind,
        observed: str,
        true: str,
        entry: str = "",
        hint: str = "",
    ) -> Mismatch:
        leaves = self.function.leaves
        return Mismatch(
            function=self.title,
            kind=kind,
            order=len(point.seeds),
            name=leaves[i].name,
            entry=entry or leaves[i].name,
            inputs={leaf.name: value for leaf, value in zip(leaves, point.arrays, strict=True)},
            variables=[leaf.name for leaf in leaves if leaf.position is None],
            given=given,
            cotangents=point.seeds,
            observed=observed,
            true=true,
            hint=hint,
        )


_FORM_HINT = "A gradient has the shape and dtype of its input: sum over broadcast axes (TARGET-04)."
_CUT_HINT = (
    f"{GUESS}the path is cut: the value depends on this input, and its gradient here is zero. If "
    "that is deliberate, name the input in ignore."
)
_ZERO_HINT = (
    "This entry is exactly 0. If only such entries fail, look for `abs`, `maximum` or `where` "
    "inside: their choices at 0 need not add up to the slope of the whole."
)
_FLAT_HINT = "The function is flat here. If that is deliberate, declare it with straight_through."
_NAN_HINT = (
    f"{GUESS}an op is at the edge of its domain, even in a `where`'s other branch (KINK-09)."
)


def describe_change(name: str, change: Array) -> tuple[str, float]:
    """What moves, and by how much: dividing a slope by that gives the entry of the gradient."""
    moved = np.argwhere(change != 0)
    if len(moved) > 2 or (len(moved) == 2 and not is_symmetric(change)):
        return f"{name}, along {show(change)}", 1.0
    entries = " and ".join(name + (str(index.tolist()) if index.size else "") for index in moved)
    amount = complex(change[tuple(moved[0])])
    if change.dtype.kind != "c":
        return entries, amount.real
    if amount.real and amount.imag:
        return f"{name}, along {show(change)}", 1.0
    return (
        f"the {'real' if amount.real else 'imaginary'} part of {entries}",
        amount.real + amount.imag,
    )


def _form(array: Array) -> str:
    return f"{array.dtype.name} of shape {array.shape}"


def at_entry(along: Along, entry: int, unit: complex = 1) -> Array:
    """The direction in which one entry moves, with its mirror if the matrix is symmetric."""
    direction = np.zeros_like(along.claim)
    direction.flat[entry] = sizes(along.value).flat[entry] * unit
    return symmetrised(direction) if along.is_symmetric else direction


def _some_entries(
    values: Values, leaves: Sequence[int], rng: np.random.Generator
) -> Iterator[tuple[int, int]]:
    ends = np.cumsum([0, *(values[i].size for i in leaves)])
    for number in np.sort(rng.choice(ends[-1], min(ends[-1], ENTRIES_ALONE), replace=False)):
        k = int(np.searchsorted(ends, number, side="right")) - 1
        yield leaves[k], int(number - ends[k])
