"""Whether another way to take the same gradients gives the same ones."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.seam import AS_WRITTEN, Unrecorded, quoted
from tapecheck.numeric.floats import Results, Values, dot, jittered, length, widen
from tapecheck.numeric.tolerances import FUSION, SCATTER, SUSPICIOUS, band, is_half
from tapecheck.steps.records import Incoming

_TRIES = 4


@dataclass(frozen=True, kw_only=True)
class PathGap:
    """One weight's gradient on a fast path, against the one that was judged."""

    weight: str
    error: float
    underflow: float
    """The share of its entries that are zero only in the narrower floats."""
    fails: bool


@dataclass(frozen=True, kw_only=True)
class FastPath:
    name: str
    status: Literal["agrees", "disagrees", "measured", "undecided", "raises"]
    """Other precisions are `measured`: they are not meant to agree."""
    reason: str = ""
    gaps: Sequence[PathGap] = ()

    @property
    def summary(self) -> str:
        if not self.gaps:
            return f"{'raises' if self.status == 'raises' else 'not compared:'} {self.reason}"
        worst = max(self.gaps, key=lambda gap: gap.error)
        text = f"{self.status}: the largest error is {worst.error:.1e}, in {worst.weight}"
        worst = max(self.gaps, key=lambda gap: gap.underflow)
        if worst.underflow >= 0.005:
            text += f"; up to {worst.underflow:.0%} underflows, in {worst.weight}"
        return text


class Baseline:
    """The gradients that were judged op by op, by the index of their leaf."""

    def __init__(
        self, values: Values, eps: float, names: Sequence[str], found: Mapping[int, Incoming]
    ) -> None:
        self._values, self._eps, self._names, self._found = values, eps, names, found

    def against(
        self, name: str, make: Callable[[], Callable[[Values], Results]], *, narrower: int = 0
    ) -> FastPath:
        """`narrower` is 1 if that path runs in narrower floats, and -1 if in wider ones."""
        try:
            run = make()
            others = run(self._values)
        except Exception as error:
            is_its_own = name == AS_WRITTEN and not isinstance(error, Unrecorded)
            status: Any = "raises" if is_its_own else "undecided"
            return FastPath(name=name, status=status, reason=quoted(error))
        gaps = self.gaps(run, others, narrower)
        if any(gap.fails for gap in gaps.values()):
            return FastPath(name=name, status="disagrees", gaps=[*gaps.values()])
        return FastPath(
            name=name, status="measured" if narrower else "agrees", gaps=[*gaps.values()]
        )

    def gaps(
        self, run: Callable[[Values], Results], others: Results, narrower: int = 0
    ) -> dict[int, PathGap]:
        """`others` is what `run` gives at the values."""
        gaps = {i: self._gap(i, others[i], narrower) for i in self._found}
        return gaps if narrower else self._judged(gaps, run, others)

    def error(self, i: int, other: Array | None) -> float:
        return self._gap(i, other, 0).error

    def _gap(self, i: int, other: Array | None, narrower: int) -> PathGap:
        ours, other = _alike(self._found[i].gradient, other)
        wide, narrow = (other, ours) if narrower < 0 else (ours, other)
        is_lost = narrow[wide != 0] == 0
        counts = narrower and is_lost.size and not self._is_noise(i, wide)
        share = float(is_lost.mean()) if counts else 0.0
        error = self._error(i, wide, narrow)
        name = self._names[i]
        return PathGap(
            weight=name, error=error, underflow=share, fails=share == 1 or error == np.inf
        )

    def _judged(
        self, gaps: dict[int, PathGap], run: Callable[[Values], Results], centre: Results
    ) -> dict[int, PathGap]:
        """A gap counts if it is well beyond what a few roundings of the weights would make.

        Now and then those cross a kink. That explains a gap only if it goes some way to close it.
        """
        rng, eps = np.random.default_rng(0), self._eps
        close, reach = (band(eps), eps) if is_half(eps) else (FUSION * band(eps), SUSPICIOUS * eps)
        suspects = [i for i, gap in gaps.items() if gap.error > close]
        noisy = Counter[int]()
        for _ in range(_TRIES):
            if suspects:
                # A whole number may be a label or a mask, at the edge of its domain.
                near = [
                    np.where(x == np.round(x), x, jittered(x, reach, rng)) for x in self._values
                ]
                moved = run(near)
                for i in suspects:
                    if gaps[i].error < SCATTER * self._error(i, *_alike(centre[i], moved[i])):
                        is_sure = is_half(eps) or self._closes(i, centre[i], moved[i])
                        noisy[i] += _TRIES if is_sure else 1
                suspects = [i for i in suspects if noisy[i] < _TRIES]
        return {i: replace(gap, fails=i in suspects) for i, gap in gaps.items()}

    def _closes(self, i: int, centre: Array | None, moved: Array | None) -> bool:
        gap, change = (np.subtract(*_alike(x, centre)) for x in (self._found[i].gradient, moved))
        return not SCATTER * dot(gap, change) < dot(gap, gap)

    def _is_noise(self, i: int, gradient: Array) -> bool:
        """Zero but for rounding, as for a bias that a normalisation takes out again."""
        return length(gradient) < band(self._eps) * self._found[i].terms

    def _error(self, i: int, true: Array, other: Array) -> float:
        true, other = widen(true), widen(other)
        is_finite = np.isfinite(true)
        if true.shape != other.shape or (is_finite != np.isfinite(other)).any():
            return np.inf
        true, other = np.where(is_finite, true, 0), np.where(is_finite, other, 0)
        size = self._found[i].terms if self._is_noise(i, true) else length(true) or length(other)
        return length(true - other) / size if size else 0.0


def _alike(these: Array | None, those: Array | None) -> tuple[Array, Array]:
    """With zeros for None. Where each device has a gradient of its own, their sum."""
    given = [widen(x) for x in (these, those) if x is not None] or [np.zeros(())]
    rank = min(x.ndim for x in given)
    given = [np.asarray(x.sum(tuple(range(x.ndim - rank)))) for x in given]
    zeros = np.zeros_like(given[0])
    return zeros if these is None else given[0], zeros if those is None else given[-1]
