"""One step of a function, judged op by op. `audit` and `check_gradient` both begin here."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.clock import BudgetSpent, TimeBudget
from tapecheck.live.places import NOWHERE, Origin
from tapecheck.live.seam import Function, Unrecorded, quoted
from tapecheck.live.step import RecordedStep, Slot
from tapecheck.numeric.directions import Directions, rulings_on
from tapecheck.numeric.floats import Results, Values, agree, draw_like
from tapecheck.numeric.outcomes import Doubt, Gap, Pass
from tapecheck.numeric.tolerances import band
from tapecheck.steps.agreement import Baseline, FastPath
from tapecheck.steps.incidents import Incident, IncidentKind, bits
from tapecheck.steps.point import Point, ValueOracle, evaluate, is_repeatable
from tapecheck.steps.sweep import Sweep

AS_WRITTEN = "as written"

_OTHER_DRAWS = (
    "The step was judged op by op. Its compiled parts draw other random numbers when they are "
    "compiled, so they were not compared in that form."
)


class Inspection:
    def __init__(
        self,
        function: Function,
        chosen: Sequence[int],
        budget: TimeBudget,
        *,
        seed: int = 0,
        values: Values | None = None,
        cotangents: Values | None = None,
        wholes: Collection[str] = (),
    ) -> None:
        """Records the step. `wholes` names library functions that are to be judged whole too."""
        self.function, self.chosen, self.budget = function, chosen, budget
        self.values = values or function.values
        self._rng = np.random.default_rng(seed)
        self.cotangents = cotangents or [_cotangent(y, self._rng) for y in function.forms]
        self.notes: list[str] = []
        self.paths: list[FastPath] = []
        self.unrecorded = ""
        """Why there are no ops to judge, if there are none."""
        budget.say("recording the step")
        function.guard.rewind()
        try:
            self.step = function.live.record(function, self.values, self.cotangents, wholes)
        except Unrecorded as why:
            sources = [Slot(x, x.dtype, carries=True) for x in self.values]
            self.step = RecordedStep(operations=[], sources=sources, targets=[], cotangents=[])
            self.unrecorded = str(why)
        self._results = [target.array for target in self.step.targets]
        self.swept = Sweep(function.live, self.step, chosen, budget, seed)
        self.incidents = self.swept.incidents

    def judge_each_op(self) -> None:
        swept = self.swept
        swept.run()
        if self.unrecorded:
            self.add("undecided", self.unrecorded, bits(self.chosen))
        if swept.unjudged:
            self.add(
                "undecided", f"Some ops were not judged: {self.budget.excuse}.", swept.unjudged
            )
        if self.step.failure and not any(x.kind == "raises" for x in self.incidents):
            why = f"The backward pass raises {quoted(self.step.failure)}"
            self.add("raises", why, bits(self.chosen))
        if self.step.hidden:
            origin, suspects = self.step.hidden
            why = "A value first used here changes with the weights, though no op connects them."
            fix = (
                "Use the framework's ops, not NumPy or float(). If it is meant, use stop_gradient."
            )
            sources = bits(i for i in self.chosen if self.step.sources[i] in suspects)
            self.add("hidden", why, sources, fix, origin)
        for i, incoming in swept.gradients.items():
            if (cause := incoming.cause) and not incoming.is_healthy:
                cause.sources |= 1 << i
                cause.is_harmless = False
                if cause not in self.incidents:
                    self.incidents.append(cause)
            elif not np.isfinite(incoming.size):
                self.add("nonfinite", "The sum of its finite parts overflows.", 1 << i)

    def judge_the_rest_whole(self) -> None:
        """Where some op could not be judged, differences of the whole function may still decide."""
        doubts = [x for x in self.incidents if x.kind == "undecided"]
        deliberate = [x for x in self.incidents if x.kind == "deliberate"]
        if not doubts or self.budget.is_over or not is_repeatable(self.function, self.values, 2):
            return
        oracle = ValueOracle.of(self.function, [])
        outputs = oracle(self.values, [])
        if outputs is None:
            return
        point = Point(self.function, oracle, self.values, [self.cotangents], outputs, self.budget)
        directions = Directions(int(self._rng.integers(2**31)))
        open_ones = [i for i in self.chosen if any(x.sources >> i & 1 for x in doubts)]
        for done, i in enumerate(open_ones):
            self.budget.say(
                f"differenced {done} of {len(open_ones)} weights through the whole step"
            )
            try:
                rulings = [*map(point.sure, rulings_on(point.along(i), directions))]
                outcome = min(rulings, key=lambda x: [Gap, Pass, Doubt].index(type(x)))
            except (BudgetSpent, Exception):
                break  # The doubt stands, with its reason.
            is_meant = any(x.sources >> i & 1 for x in deliberate)
            if isinstance(outcome, Pass) or (isinstance(outcome, Gap) and not is_meant):
                suspect = next(x for x in doubts if x.sources >> i & 1)
                for doubt in doubts:
                    doubt.sources &= ~(1 << i)
                self.swept.settle(
                    i, point.returned[i], outcome.resolution if isinstance(outcome, Pass) else 0.0
                )
                if isinstance(outcome, Gap) and not self._is_known_wrong(i):
                    self._blame(suspect, i, outcome)

    def compare_as_written(self) -> None:
        """The ops were judged one at a time. Compiled, they must give the same gradients."""
        if not self.step.compiled or self.unrecorded or self._is_known_wrong(*self.chosen):
            return
        self.function.guard.rewind()
        if self.step.draws:
            results = evaluate(self.function.run, self.values, [])
            if self.function.guard.has_drawn or not agree(
                results, self._results, band(self.function.eps)
            ):
                self.notes.append(_OTHER_DRAWS)
                return
        path = self.compare(AS_WRITTEN, lambda: self._as_written)
        if path.status == "agrees":
            self.paths.remove(path)

    def compare(
        self, name: str, make: Callable[[], Callable[[Values], Results]], *, narrower: int = 0
    ) -> FastPath:
        self.budget.say(f"comparing with {name}")
        gradients = self.swept.gradients
        known = [i for i in self.chosen if i in gradients and not self.swept.unjudged >> i & 1]
        if self.budget.is_over:
            path = FastPath(name=name, status="undecided", reason=self.budget.excuse)
        else:
            baseline = Baseline(self.function, {i: gradients[i] for i in known})
            path = baseline.against(name, make, narrower=narrower)
        self.paths.append(path)
        if path.status == "undecided":
            self.add("undecided", f"The path `{name}` was {path.summary}.", bits(self.chosen))
        names = {gap.weight for gap in path.gaps if gap.fails}
        if apart := [i for i in known if self.function.leaves[i].name in names]:
            why = f"The path `{name}` gives other gradients than the ops do one at a time."
            if narrower:
                why = f"In `{name}` and its counterpart, the narrower floats lose these gradients."
            fix = "Scale the loss, or keep a layer in float32." if narrower else ""
            self.add("disagrees", why, bits(apart), fix)
        return path

    def add(
        self, kind: IncidentKind, why: str, sources: int, fix: str = "", origin: Origin = NOWHERE
    ) -> Incident:
        incident = Incident(kind=kind, op="", origin=origin, detail=why, fix=fix, sources=sources)
        self.incidents.append(incident)
        return incident

    def _as_written(self, values: Values) -> Results:
        self.function.guard.rewind()
        return self.function.run(values, [self.cotangents])

    def _is_known_wrong(self, *indices: int) -> bool:
        faults = (x for x in self.incidents if x.kind in ("wrong", "raises"))
        return any(fault.sources & bits(indices) for fault in faults)

    def _blame(self, suspect: Incident, i: int, gap: Gap) -> None:
        why = (
            f"Through the whole step, the gradient is {gap.observed:.6g} along one direction, "
            f"where the values give {gap.true.value:.6g}."
        )
        if suspect.op:
            why += " This op is the suspect, since it alone could not be judged by itself."
        self.add("wrong", why, 1 << i, origin=suspect.origin).op = suspect.op


def _cotangent(output: Array, rng: np.random.Generator) -> Array:
    """A loss gets 1, as in training. The plain sum of a softmax would have no gradient at all."""
    return np.ones(output.shape) if output.size == 1 else draw_like(output, rng)
