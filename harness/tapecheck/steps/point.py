"""A whole function at one input, under one set of cotangents, put before the float judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.clock import TimeBudget
from tapecheck.live.seam import Function, Run
from tapecheck.numeric.floats import Results, Values, agree, dense, eps_of, finite, length, sizes
from tapecheck.numeric.outcomes import AT_KINK, RANDOM, Gap, Pass, Ruling
from tapecheck.numeric.site import Along, Moves, Site
from tapecheck.numeric.tolerances import SUM, half_the_digits, is_double

_REPEATS = 8


@dataclass(frozen=True)
class ValueOracle:
    """The function whose values are differenced, in float64 if it has a `wide` form."""

    function: Function
    wide: Run | None

    @classmethod
    def of(cls, function: Function, seeds: Sequence[Values]) -> Self:
        native = evaluate(function.run, function.values, seeds)
        if native is not None and not is_double(function.eps):
            for run in function.widenings():
                wide = evaluate(run, function.values, seeds)
                is_wide = wide is not None and is_double(eps_of(*(y.dtype for y in wide)))
                if is_wide and agree(native, wide, half_the_digits(function.eps)):
                    return cls(function, run)
        return cls(function, None)

    @property
    def eps(self) -> float:
        return eps_of() if self.wide else self.function.eps

    def __call__(self, values: Values, seeds: Sequence[Values]) -> list[Array] | None:
        if self.wide:
            return evaluate(self.wide, values, seeds)
        return evaluate(self.function.run, as_given(self.function, values), seeds)


class Point(Site):
    """`seeds[-1]` weighs `outputs`, which is the derivative that the earlier seeds select."""

    is_users = True

    def __init__(
        self,
        function: Function,
        oracle: ValueOracle,
        arrays: Values,
        seeds: Sequence[Values],
        outputs: Values,
        budget: TimeBudget | None = None,
    ) -> None:
        self.function, self.oracle, self._budget = function, oracle, budget
        self.arrays, self.seeds, self.results = arrays, seeds, outputs
        self.inputs, self.cotangents = dict(enumerate(arrays)), list(seeds[-1])
        self.eps, self.widest = function.eps, oracle.eps

    @cached_property
    def returned(self) -> Results:
        """The gradient as the user gets it. Raises what the backward pass raises."""
        return self.function.run(self.arrays, self.seeds)

    @cached_property
    def surroundings(self) -> float:  # type: ignore[override]
        pairs = zip(dense(self.returned, self.arrays), self.arrays, strict=True)
        return max(length(finite(g) * sizes(x)) for g, x in pairs)

    def along(self, leaf: int) -> Along:
        return Along.of(self, leaf, self.returned[leaf])

    def sure(self, ruling: Ruling) -> Ruling:
        """A gap in a function that is random is none, and a kink is no pass."""
        if isinstance(ruling, Gap) and not is_repeatable(self.function, self.arrays, _REPEATS):
            return RANDOM
        return AT_KINK if isinstance(ruling, Pass) and ruling.at_kink else ruling

    def values(self, moved: Moves) -> Sequence[Any]:
        if self._budget:
            self._budget.require()
        outputs = self.oracle(self._with(moved), self.seeds[:-1]) if moved else self.results
        if outputs is None or [y.shape for y in outputs] != [y.shape for y in self.results]:
            return [np.full(y.shape, np.nan) for y in self.results]
        return outputs

    def gradient(
        self, key: Any, cotangents: Results, moved: Moves | None = None, *, wide: bool = False
    ) -> Array | None:
        run = self.oracle.wide if wide else self.function.run
        if run is None or (wide and self.oracle.function is not self.function):
            raise NotImplementedError
        gradients = run(
            self._with(moved or {}), [*self.seeds[:-1], dense(cotangents, self.results)]
        )
        gradient: Array | None = gradients[key]
        return gradient

    def narrowed(self) -> "Point | None":
        """Unless its values are off there."""
        native = ValueOracle(self.function, None)
        outputs = native(self.arrays, self.seeds[:-1])
        if outputs is None or not agree(outputs, self.results, half_the_digits(self.eps)):
            return None
        return Point(self.function, native, self.arrays, self.seeds, outputs, self._budget)

    def _with(self, moved: Moves) -> list[Array]:
        return [moved.get(i, array) for i, array in enumerate(self.arrays)]


def evaluate(run: Run, values: Values, seeds: Sequence[Values]) -> list[Array] | None:
    """None where the function raises: an input of our making may be outside its domain."""
    try:
        results = run(values, seeds)
    except Exception:
        return None
    return dense(results, values) if seeds else [y for y in results if y is not None]


def is_repeatable(function: Function, values: Values, times: int) -> bool:
    first = evaluate(function.run, values, [])
    tolerance = SUM * function.eps  # Sums on a GPU are not always taken in the same order.
    return all(agree(first, evaluate(function.run, values, []), tolerance) for _ in range(times))


def as_given(function: Function, values: Values) -> list[Array]:
    return [np.asarray(x, y.dtype) for x, y in zip(values, function.values, strict=True)]
