"""Whether a transformed network's gradient is its shadow's, and the shadow's its derivative."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tapecheck.core.arrays import Array, numpy_dtype
from tapecheck.networks.printer import PrintedNetwork, ripple
from tapecheck.networks.writer import Version
from tapecheck.numeric import tolerances as tol
from tapecheck.numeric.directions import Directions
from tapecheck.numeric.floats import (
    Results,
    Values,
    dense,
    dot,
    eps_of,
    jittered,
    length,
    real_vector,
    widen,
)
from tapecheck.numeric.judge import judge
from tapecheck.numeric.outcomes import Gap, Pass
from tapecheck.numeric.site import Along, Moves, Site
from tapecheck.script import Outcome, Returned
from tapecheck.steps.agreement import Baseline
from tapecheck.steps.records import Incoming
from tapecheck.subject.supervisor import Host

# Beyond these sizes a network has blown up or died out, and no one would train it.
_SMALLEST_GRADIENT, _LARGEST_GRADIENT = 1e-4, 1e8
_LOSS_EPS = eps_of(np.dtype(np.float32))

# One entry that rounds to the other side of a kink parts two runs at one input, and not nearby.
_NEARBY, _INPUTS_NEARBY = 0.03, 2

_APART = """\
(_, true), (_, found) = result
true = {true}
assert found[{k}] is not None, "the derivative is None"
found = np.asarray(found[{k}], "float64")
assert found.shape == np.shape(true), found.shape
miss, size = np.linalg.norm(found - true), np.linalg.norm(true)
assert miss < {bound:.2g}, f"the derivative, whose length is {{size:.4g}}, is off by {{miss:.4g}}"
"""
_SLOPE = "sum(np.sum(np.asarray(g) * ripple(g.shape)) for g in true if g is not None)"
_DIFFERENCED = """\
run, (_, gradients) = shadow(), result[0]
ways = [ripple(x.shape) for x in values()]
ahead, behind = (float(run([x + t * d for x, d in zip(values(), ways)])[0]) for t in (1e-7, -1e-7))
true = (ahead - behind) / 2e-7
found = sum(np.sum(np.asarray(g) * d) for g, d in zip(gradients, ways) if g is not None)
assert abs(found - true) < {bound:.2g}, f"the slope is {{found}}, and differences give {{true}}"
"""


class Unanswered(Exception):
    def __init__(self, version: Version, outcome: Outcome) -> None:
        self.version, self.outcome = version, outcome


@dataclass(frozen=True)
class Parted:
    """How a gradient fails, and an assertion about the results of these versions."""

    symptom: str
    error: float
    expected: str
    observed: str
    versions: tuple[Version, ...]
    assertion: str


class Witnesses:
    def __init__(self, printed: PrintedNetwork, host: Host, seconds: float | None) -> None:
        self._seconds = seconds
        self.printed, self._host, self._network = printed, host, printed.network
        self._eps = eps_of(numpy_dtype(self._network.dtype))

    def ruling(self) -> Parted | str | None:
        """None is a pass, and a text says why nothing can be told."""
        values, rng = self.printed.values, np.random.default_rng(0)
        loss, true = self.run("shadow", values)
        size = max((length(g) for g in true if g is not None), default=0.0)
        if not (np.isfinite(loss) and all(g is None or np.isfinite(g).all() for g in true)):
            return "undefined"
        # The cotangent is near 1, and a gradient that is far smaller may be all its rounding.
        # So may one too small to move the loss, as behind a saturated op and a long sum.
        floor = max(_SMALLEST_GRADIENT, tol.band(self._eps), tol.SUM * _LOSS_EPS * length(loss))
        if not floor < size < _LARGEST_GRADIENT:
            return "range"
        if self.printed.wide == "float64":
            if (ruling := self._differenced(values, loss, true)) is not None:
                return ruling
        elif not self._network.transformations:
            return "no wider floats"
        if not isinstance(parted := self._parted(values, true), Parted):
            return parted
        for _ in range(_INPUTS_NEARBY):
            near = [jittered(x, _NEARBY, rng) for x in values]
            if not isinstance(self._parted(near, self.run("shadow", near)[1]), Parted):
                return "kink"
        return parted

    def runs(self) -> bool:
        """Whether the transformed network has a forward pass."""
        return isinstance(self._outcome("value", self.printed.values), Returned)

    def run(self, version: Version, values: Values) -> tuple[Array, Results]:
        if not isinstance(outcome := self._outcome(version, values), Returned):
            raise Unanswered(version, outcome)
        loss, gradients = outcome.value
        return loss, list(gradients)

    def _outcome(self, version: Version, values: Values) -> Outcome:
        return self._host.run(self.printed.script(version), [values], self._seconds)[0]

    def _differenced(self, values: Values, loss: Array, true: Results) -> Parted | str | None:
        site = _WholeShadow(self, values, loss)
        along = Along.of(site, 0, real_vector(dense(true, values)))
        ruling = judge(along, Directions(0).leaning(along))
        if isinstance(ruling, Gap):  # Again, along a direction that a script can spell.
            ruling = judge(along, real_vector([ripple(x.shape) for x in values]))
            if isinstance(ruling, Gap):
                slope, assertion = ruling.true.value, _DIFFERENCED.format(bound=ruling.miss / 2)
                error = ruling.miss / max(abs(slope), abs(ruling.observed))
                numbers = f"{slope:.4g}", f"{ruling.observed:.4g}"
                return Parted("wrong", error, *numbers, ("shadow",), assertion)
            return "unresolved"
        return None if isinstance(ruling, Pass) and not ruling.at_kink else "kink"

    def _parted(self, values: Values, gradients: Results) -> Parted | str | None:
        found = self.run("transformed", values)[1]
        true = self._as_taken(gradients)
        # Any gradient is rounded among numbers like those that the largest is made of.
        terms = max(length(g) for g in gradients if g is not None)
        known = {k: Incoming(g, 0.0, terms) for k, g in enumerate(true)}
        baseline = Baseline(values, self._eps, [*map(str, known)], known)
        gaps = baseline.gaps(lambda near: self.run("transformed", near)[1], found)
        errors = {k: gap.error for k, gap in gaps.items() if gap.fails}
        if not errors:
            return None
        if self._network.dtype != self.printed.wide:
            loss, best = self.run("rounded", values)
            best = self._as_taken(best)
            errors = {
                k: x for k, x in errors.items() if x > tol.SCATTER * baseline.error(k, best[k])
            }
            if not (errors and np.isfinite(loss)):
                return "rounding"
        k = next(k for k, error in errors.items() if error >= max(errors.values()) / 2)
        return self._described(k, errors[k], true[k], found[k])

    def _as_taken(self, gradients: Results) -> Results:
        if self._network.way == "gradient":
            return gradients
        return [np.array(sum(dot(g, ripple(g.shape)) for g in gradients if g is not None))]

    def _described(self, k: int, error: float, true: Array | None, found: Array | None) -> Parted:
        true = np.zeros_like(found) if true is None else widen(true)
        symptom, expected, miss = "wrong", f"a length of {length(true):.3g}", length(true) or 1
        if found is None:
            symptom, observed = "none", "None"
        elif found.shape != true.shape:
            symptom, observed = "shape", f"{found.dtype.name}{list(found.shape)}"
        elif not np.isfinite(found).all():
            symptom, observed = "nonfinite", "a length of nan"
        else:
            observed, miss = f"a length of {length(found):.3g}", length(widen(found) - true)
            if abs(length(found) - length(true)) < miss / 4:
                observed = "another direction"
            if error < (tol.RUINED if tol.is_half(self._eps) else tol.coarsest(self._eps)):
                symptom = "accuracy"
        taken = _SLOPE if self._network.way == "forward" else f"true[{k}]"
        spelled = f"np.asarray({taken})" if true.any() else f"np.zeros({true.shape})"
        assertion = _APART.format(true=spelled, k=k, bound=miss / 2)
        return Parted(symptom, error, expected, observed, ("shadow", "transformed"), assertion)


class _WholeShadow(Site):
    """The shadow's loss, as a function of all its values in one vector."""

    is_users, has_corner = True, False

    def __init__(self, witnesses: Witnesses, values: Values, loss: Array) -> None:
        self._witnesses, self._values, self._loss = witnesses, values, loss
        self.inputs, self.cotangents = {0: real_vector(values)}, [np.ones(())]
        # Some kernels of float64 hold constants of float32.
        self.eps, self.widest = eps_of(np.dtype(np.float32)), eps_of()

    def values(self, moved: Moves) -> Sequence[Any]:
        return [self._run(moved)[0] if moved else self._loss]

    def gradient(
        self, key: Any, cotangents: Results, moved: Moves | None = None, *, wide: bool = False
    ) -> Array | None:
        gradients = self._run(moved or self.inputs)[1]
        return np.asarray(real_vector(dense(gradients, self._values)) * cotangents[0])

    def _run(self, moved: Moves) -> tuple[Array, Results]:
        parts = np.split(moved[0], np.cumsum([x.size for x in self._values])[:-1])
        arrays = [part.reshape(x.shape) for part, x in zip(parts, self._values, strict=True)]
        return self._witnesses.run("shadow", arrays)
