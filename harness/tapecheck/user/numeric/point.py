"""One input and one set of cotangents: the gradient there, and the function along lines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.user.clock import TimeBudget
from tapecheck.user.functions.base import Function, Results, Run, Values, dense, eps_of, widen
from tapecheck.user.numeric.slopes import Line, norm

Direction: TypeAlias = Mapping[int, Array]
"""How far each leaf moves, by its index."""

_REPEATS = 8


@dataclass(frozen=True)
class ValueOracle:
    """The function whose values are differenced, in float64 if it has a `wide` form."""

    function: Function
    wide: Run | None

    @classmethod
    def of(cls, function: Function, seeds: Sequence[Values]) -> Self:
        values = [leaf.value for leaf in function.leaves]
        native = evaluate(function.run, values, seeds)
        if native is not None and function.eps > eps_of():
            for run in function.widenings():
                wide = evaluate(run, values, seeds)
                really_wide = wide is not None and eps_of(*(y.dtype for y in wide)) == eps_of()
                if really_wide and agree(native, wide, np.sqrt(function.eps)):
                    return cls(function, run)
        return cls(function, None)

    @property
    def eps(self) -> float:
        return eps_of() if self.wide else self.function.eps

    def __call__(self, values: Values, seeds: Sequence[Values]) -> list[Array] | None:
        if self.wide:
            return evaluate(self.wide, values, seeds)
        return evaluate(self.function.run, as_given(self.function, values), seeds)


class Point:
    """`seeds[-1]` weighs `outputs`, which is the derivative that the earlier seeds select."""

    def __init__(
        self,
        function: Function,
        yardstick: ValueOracle,
        values: Values,
        seeds: Sequence[Values],
        outputs: Values,
        budget: TimeBudget | None = None,
    ) -> None:
        self.function, self.yardstick, self._budget = function, yardstick, budget
        self.values, self.seeds, self.outputs = values, seeds, outputs
        self._weights = real_vector(seeds[-1])
        self._centre = self._weights * real_vector(outputs)

    @cached_property
    def returned(self) -> Results:
        """The gradient as the user gets it. Raises what the backward pass raises."""
        return self.function.run(self.values, self.seeds)

    @cached_property
    def gradient(self) -> list[Array]:
        return [widen(g) for g in dense(self.returned, self.values)]

    @cached_property
    def wide_gradient(self) -> list[Array] | None:
        """A second opinion from the same backward pass, free of the narrow dtype's rounding."""
        if self.yardstick.wide and self.yardstick.function is self.function:
            return self.yardstick(self.values, self.seeds)
        return None

    @cached_property
    def jittered_gradients(self) -> list[list[Array] | None]:
        """At inputs a few roundings away: the gradient is no better than their scatter."""
        rng = np.random.default_rng(0)
        gradients = []
        for _ in range(4):
            near = [x * (1 + self.function.eps * rng.uniform(-4, 4, x.shape)) for x in self.values]
            gradients.append(evaluate(self.function.run, as_given(self.function, near), self.seeds))
        return gradients

    @cached_property
    def ambient(self) -> float:
        """The size of the numbers that a gradient here is rounded among."""
        pairs = zip(self.gradient, self.values, strict=True)
        changes = [norm(np.where(np.isfinite(g), g, 0) * sizes(x)) for g, x in pairs]
        return max(norm(self._centre), *changes)

    def narrowed(self) -> "Point | None":
        """This point, differenced in the function's own dtype, unless its values are off there."""
        native = ValueOracle(self.function, None)
        outputs = native(self.values, self.seeds[:-1])
        if outputs is None or not agree(outputs, self.outputs, np.sqrt(self.function.eps)):
            return None
        return Point(self.function, native, self.values, self.seeds, outputs, self._budget)

    def is_repeatable(self) -> bool:
        return is_repeatable(self.function, self.values, _REPEATS)

    def line(self, direction: Direction) -> Line:
        def at(t: float) -> Array | None:
            if self._budget:
                self._budget.require()
            moved = list(self.values)
            for i, change in direction.items():
                moved[i] = np.asarray(widen(moved[i]) + t * change)
            outputs = self.yardstick(moved, self.seeds[:-1])
            if outputs is None or [y.shape for y in outputs] != [y.shape for y in self.outputs]:
                return None
            weighted: Array = self._weights * real_vector(outputs)
            return weighted if np.isfinite(weighted).all() else None

        return Line(at, self._centre, self.yardstick.eps)


def evaluate(run: Run, values: Values, seeds: Sequence[Values]) -> list[Array] | None:
    """None where the function raises: an input of our making may be outside its domain."""
    try:
        results = run(values, seeds)
    except Exception:
        return None
    return dense(results, values) if seeds else [y for y in results if y is not None]


def is_repeatable(function: Function, values: Values, times: int) -> bool:
    first = evaluate(function.run, values, [])
    # Sums on a GPU are not always taken in the same order.
    tolerance = 16 * function.eps
    return all(agree(first, evaluate(function.run, values, []), tolerance) for _ in range(times))


def agree(these: Values | None, those: Values | None, tolerance: float) -> bool:
    """To within `tolerance` of the largest finite entry."""
    if these is None or those is None or [x.shape for x in these] != [x.shape for x in those]:
        return False
    a, b = real_vector(these), real_vector(those)
    largest = np.abs(b[np.isfinite(b)]).max(initial=0.0)
    return a.shape == b.shape and np.allclose(a, b, 0, tolerance * largest, equal_nan=True)


def as_given(function: Function, values: Values) -> list[Array]:
    pairs = zip(values, function.leaves, strict=True)
    return [np.asarray(value, leaf.value.dtype) for value, leaf in pairs]


def real_vector(arrays: Values) -> Array:
    return np.concatenate([np.zeros(0), *(widen(x).ravel().view(np.float64) for x in arrays)])


def along(gradient: Array, change: Array) -> float:
    """The slope that a gradient claims. Entries that stay put count for nothing, even NaN."""
    moved = change != 0
    return float(np.vdot(widen(gradient)[moved], change[moved]).real)


def sizes(value: Array, least: float = 1.0) -> Array:
    """The natural length of a step for each entry. An infinite one, as in a mask, stays put."""
    return np.where(np.isfinite(value), np.maximum(np.abs(widen(value)), least), 0.0)


def draw_like(array: Array, rng: np.random.Generator) -> Array:
    """Sizes 0.5 to 2, so that no entry goes unweighed. Every float holds sixty-fourths exactly."""

    def draw() -> Array:
        return np.asarray(
            rng.integers(32, 129, array.shape) / 64 * rng.choice([-1, 1], array.shape)
        )

    return np.asarray(draw() + 1j * draw()) if array.dtype.kind == "c" else draw()
