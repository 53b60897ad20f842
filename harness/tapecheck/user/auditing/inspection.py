"""One step of a function, judged op by op. `audit` and `check_gradient` both begin here."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.core.errors import UsageError
from tapecheck.user.auditing.agreement import Baseline
from tapecheck.user.auditing.assembly import bits
from tapecheck.user.auditing.incidents import Incident, IncidentKind
from tapecheck.user.auditing.report import FastPath
from tapecheck.user.auditing.sweep import Sweep
from tapecheck.user.clock import BudgetSpent, TimeBudget
from tapecheck.user.functions.base import Function, Results, Values, describe
from tapecheck.user.numeric.judge import Gap, Match, band, judge
from tapecheck.user.numeric.point import (
    Point,
    ValueOracle,
    agree,
    draw_like,
    evaluate,
    is_repeatable,
    sizes,
)
from tapecheck.user.steps.step import RecordedStep
from tapecheck.user.tracing.places import NOWHERE, Origin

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
        self.values = values or [leaf.value for leaf in function.leaves]
        self._rng = np.random.default_rng(seed)
        self.cotangents = cotangents or [_cotangent(y, self._rng) for y in function.forms]
        self.notes: list[str] = []
        self.paths: list[FastPath] = []
        self._untraced: Exception | None = None
        budget.say("recording the step")
        self.step = self._recorded(wholes)
        self._results = [target.array for target in self.step.targets]
        self.draws = [
            (op.name, op.outputs[0].value) for op in self.step.operations if op.role == "draw"
        ]
        self.swept = Sweep(self.step, chosen, budget, seed)
        self.incidents = self.swept.incidents

    def judge_each_op(self) -> None:
        swept = self.swept
        swept.run()
        if self._untraced:
            why = f"The function cannot be traced: {describe(self._untraced)}"
            self.add("undecided", why, bits(self.chosen))
        if swept.unjudged:
            self.add(
                "undecided", f"Some ops were not judged: {self.budget.excuse}.", swept.unjudged
            )
        if self.step.failure and not any(x.kind == "raises" for x in self.incidents):
            why = f"The backward pass raises {describe(self.step.failure)}"
            self.add("raises", why, bits(self.chosen))
        if self.step.hidden:
            origin, suspects = self.step.hidden
            why = "A value first used here changes with the weights, though no op connects them."
            fix = (
                "Use TensorFlow's ops, not NumPy or float(). If it is meant, say tf.stop_gradient."
            )
            sources = bits(i for i in self.chosen if self.step.sources[i] in suspects)
            self.add("hidden", why, sources, fix, origin)
        for i, arrival in swept.arrivals.items():
            if (cause := arrival.cause) and not arrival.is_healthy:
                cause.sources |= 1 << i
                cause.is_harmless = False
                if cause not in self.incidents:
                    self.incidents.append(cause)
            elif not np.isfinite(arrival.size):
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
        open_ones = [i for i in self.chosen if any(x.sources >> i & 1 for x in doubts)]
        for done, i in enumerate(open_ones):
            self.budget.say(
                f"differenced {done} of {len(open_ones)} weights through the whole step"
            )
            change = np.asarray(draw_like(self.values[i], self._rng) * sizes(self.values[i]))
            try:
                outcome = judge(point, i, change, self._rng)
            except (BudgetSpent, Exception):
                break  # The doubt stands, with its reason.
            is_meant = any(x.sources >> i & 1 for x in deliberate)
            if isinstance(outcome, Match) or (isinstance(outcome, Gap) and not is_meant):
                suspect = next(x for x in doubts if x.sources >> i & 1)
                for doubt in doubts:
                    doubt.sources &= ~(1 << i)
                self.swept.settle(
                    i, point.returned[i], outcome.resolution if isinstance(outcome, Match) else 0.0
                )
                if isinstance(outcome, Gap) and not self._is_known_wrong(i):
                    self._blame(suspect, i, outcome)

    def compare_as_written(self) -> None:
        """The ops were judged one at a time. Compiled, they must give the same gradients."""
        if not self.step.compiled or self._untraced or self._is_known_wrong(*self.chosen):
            return
        if any(not name.startswith(("Stateless", "random_")) for name, _ in self.draws):
            self.notes.append(_OTHER_DRAWS)
            return
        if self.draws and self.step.framework == "tf":
            results = evaluate(self.function.run, self.values, [])
            if not agree(results, self._results, band(self.function.eps)):
                self.notes.append(_OTHER_DRAWS)
                return
        path = self.compare(AS_WRITTEN, lambda: self._as_written)
        if path.status == "agrees":
            self.paths.remove(path)

    def compare(
        self, name: str, make: Callable[[], Callable[[Values], Results]], *, narrower: int = 0
    ) -> FastPath:
        self.budget.say(f"comparing with {name}")
        arrivals = self.swept.arrivals
        known = [i for i in self.chosen if i in arrivals and not self.swept.unjudged >> i & 1]
        if self.budget.is_over:
            path = FastPath(name=name, status="undecided", reason=self.budget.excuse)
        else:
            baseline = Baseline(self.function, {i: arrivals[i] for i in known})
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

    def _recorded(self, wholes: Collection[str]) -> RecordedStep:
        function: Any = self.function
        if function.framework == "tf":
            from tapecheck.user.steps import from_tensorflow

            return from_tensorflow.record(function, self.values, self.cotangents, wholes)
        from tapecheck.user.steps import from_jax

        try:
            return from_jax.record(function, self.values, self.cotangents)
        except UsageError:
            raise
        except Exception as error:
            self._untraced = error
            return from_jax.unrecorded(self.values)


def _cotangent(output: Array, rng: np.random.Generator) -> Array:
    """A loss gets 1, as in training. The plain sum of a softmax would have no gradient at all."""
    return np.ones(output.shape) if output.size == 1 else draw_like(output, rng)
