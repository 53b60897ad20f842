"""Whether another way to take the same gradients gives the same ones."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.user.auditing.passage import Arrival
from tapecheck.user.auditing.report import FastPath, PathGap
from tapecheck.user.functions.base import Function, Results, Values, dense, describe, widen
from tapecheck.user.numeric.judge import band, is_half
from tapecheck.user.numeric.slopes import length

# Fused kernels round otherwise, and a deep model makes much of little.
_MARGIN = 8


class Baseline:
    """The gradients that were judged op by op, by the index of their leaf."""

    def __init__(self, function: Function, arrivals: Mapping[int, Arrival]) -> None:
        self._function, self._arrivals = function, arrivals
        self._values = [leaf.value for leaf in function.leaves]

    def against(
        self, name: str, make: Callable[[], Callable[[Values], Results]], *, narrower: int = 0
    ) -> FastPath:
        """`narrower` is 1 if that path runs in narrower floats, and -1 if in wider ones."""
        try:
            run = make()
            others = dense(run(self._values), self._values)
            gaps = {i: self._gap(i, others[i], narrower) for i in self._arrivals}
            if not narrower:
                gaps = self._judged(gaps, run, others)
        except Exception as error:
            return FastPath(name=name, status="undecided", reason=describe(error))
        if any(gap.fails for gap in gaps.values()):
            return FastPath(name=name, status="disagrees", gaps=[*gaps.values()])
        return FastPath(
            name=name, status="measured" if narrower else "agrees", gaps=[*gaps.values()]
        )

    def _gap(self, i: int, other: Array, narrower: int) -> PathGap:
        (ours,) = dense([self._arrivals[i].gradient], [self._values[i]])
        wide, narrow = (other, ours) if narrower < 0 else (ours, other)
        is_lost = narrow[wide != 0] == 0
        counts = narrower and is_lost.size and not self._is_noise(i, wide)
        share = float(is_lost.mean()) if counts else 0.0
        error = self._error(i, wide, narrow)
        name = self._function.leaves[i].name
        return PathGap(
            weight=name, error=error, underflow=share, fails=share == 1 or error == np.inf
        )

    def _judged(
        self, gaps: dict[int, PathGap], run: Callable[[Values], Results], centre: Values
    ) -> dict[int, PathGap]:
        """A gap counts if it is well beyond what a few roundings of the weights would make."""
        rng, eps = np.random.default_rng(0), self._function.eps
        close, reach = (band(eps), eps) if is_half(eps) else (_MARGIN * band(eps), 32 * eps)
        suspects = [i for i, gap in gaps.items() if gap.error > close]
        for _ in range(4):
            if suspects:
                near = [x * (1 + reach * rng.uniform(-1, 1, x.shape)) for x in self._values]
                near = [np.asarray(x, y.dtype) for x, y in zip(near, self._values, strict=True)]
                moved = dense(run(near), self._values)
                noise = {i: self._error(i, centre[i], moved[i]) for i in suspects}
                suspects = [i for i in suspects if gaps[i].error >= _MARGIN / 2 * noise[i]]
        return {i: replace(gap, fails=i in suspects) for i, gap in gaps.items()}

    def _is_noise(self, i: int, gradient: Array) -> bool:
        """Zero but for rounding, as for a bias that a normalisation takes out again."""
        return length(gradient) < band(self._function.eps) * self._arrivals[i].terms

    def _error(self, i: int, true: Array, other: Array) -> float:
        true, other = widen(true), widen(other)
        finite = np.isfinite(true)
        if true.shape != other.shape or (finite != np.isfinite(other)).any():
            return np.inf
        true, other = np.where(finite, true, 0), np.where(finite, other, 0)
        size = self._arrivals[i].terms if self._is_noise(i, true) else length(true) or length(other)
        return length(true - other) / size if size else 0.0
