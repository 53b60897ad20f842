"""One step of a function, judged op by op. `audit` and `check_gradient` both begin here."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from operator import or_

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.clock import BudgetSpent, TimeBudget
from tapecheck.live.places import NOWHERE, Origin
from tapecheck.live.seam import AS_WRITTEN, Function, RecordOrder, Unrecorded, quoted
from tapecheck.live.step import RecordedStep, Slot, Taken, ancestry
from tapecheck.numeric.directions import Directions, rulings_on
from tapecheck.numeric.floats import Results, Values, draw_like
from tapecheck.numeric.outcomes import RANDOM, Doubt, Gap, Pass, Ruling
from tapecheck.steps.agreement import Baseline, FastPath
from tapecheck.steps.compiled_op import miscompiled
from tapecheck.steps.incidents import Incident, IncidentKind, bits
from tapecheck.steps.point import Point, ValueOracle, is_repeatable
from tapecheck.steps.records import Incoming
from tapecheck.steps.sweep import Sweep


class Inspection:
    def __init__(
        self,
        function: Function,
        budget: TimeBudget,
        *,
        seed: int = 0,
        values: Values | None = None,
        cotangents: Values | None = None,
        wholes: Collection[str] = (),
    ) -> None:
        """Records the step. `wholes` names library functions that are to be judged whole too."""
        self.function, self.budget = function, budget
        self.values = values or function.values
        self._rng = np.random.default_rng(seed)
        self.cotangents = cotangents or [_cotangent(y, self._rng) for y in function.forms]
        self.paths: list[FastPath] = []
        self.unrecorded = ""
        """Why there are no ops to judge, if there are none."""
        budget.say("recording the step")
        function.guard.rewind()
        try:
            order = RecordOrder(self.values, self.cotangents, wholes, budget)
            self.step = function.live.record(function, order)
        except (Unrecorded, BudgetSpent) as why:
            self.unrecorded = str(why) or f"It was not recorded: {budget.excuse}."
            sources = [Slot(x, x.dtype, carries=True) for x in self.values]
            weights, whole = range(len(sources)), None if function.takes_gradients else function
            taken = Taken(sources=sources, targets=[], cotangents=[], weights=weights, whole=whole)
            self.step = RecordedStep(operations=[], sources=sources, taken=[taken])
        self.names = [*(leaf.name for leaf in function.leaves), *self.step.names]
        self.chosen: Sequence[int] = ()
        self.swept = Sweep(function.live, self.step, budget, seed)
        self.incidents = self.swept.incidents

    @property
    def weights(self) -> list[int]:
        """The sources whose gradient is taken."""
        taken = {i for x in self.step.taken for i in x.weights if i is not None}
        state = () if self.step.is_whole else self.function.state
        sized = (i for i in {*taken, *self.step.untrained} if self.step.sources[i].array.size)
        return sorted(i for i in sized if i not in state)

    def judge_each_op(self, chosen: Sequence[int]) -> None:
        swept, step, self.chosen = self.swept, self.step, chosen
        marks = {step.sources[i]: 1 << i for i in chosen}
        behind = ancestry(step.operations, marks, by_gradient=False) if len(step.taken) > 1 else {}
        for taken in step.taken:
            # A fault in an inner gradient spoils the loss, and so the weights that went into it.
            inner = reduce(or_, (behind.get(y, 0) for y in taken.targets), 0) or bits(chosen)
            pairs = zip(taken.sources, taken.weights, strict=True)
            sources = {
                x: inner if i is None else 1 << i for x, i in pairs if i is None or i in chosen
            }
            swept.run(taken, sources)
            if taken.failure and not any(x.kind == "raises" for x in self.incidents):
                why = f"The backward pass raises {quoted(taken.failure)}"
                self.add("raises", why, reduce(or_, sources.values(), 0), origin=taken.origin)
        if self.unrecorded:
            self.add("undecided", self.unrecorded, bits(self.chosen))
        if swept.unjudged:
            self.add(
                "undecided", f"Some ops were not judged: {self.budget.excuse}.", swept.unjudged
            )
        if self.step.hidden:
            origin, suspects = self.step.hidden
            why = "A value first used here changes with the weights, though no op connects them."
            fix = (
                "Use the framework's ops, not NumPy or float(). If it is meant, use stop_gradient."
            )
            touched = bits(i for i in self.chosen if self.step.sources[i] in suspects)
            self.add("hidden", why, touched, fix, origin)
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
        open_ones = [i for i in self.chosen if any(x.sources >> i & 1 for x in doubts)]
        rulings: dict[int, list[Ruling]] = {i: [] for i in open_ones}
        for taken in (x for x in self.step.taken if any(i in rulings for i in x.weights)):
            wanted = [i for i in open_ones if i in taken.weights]
            found = dict.fromkeys(wanted, RANDOM) | dict(self._as_a_whole(taken, wanted))
            for i, ruling in found.items():
                rulings[i].append(ruling)
        for i, each in rulings.items():
            gap = next((x for x in each if isinstance(x, Gap)), None)
            passes = [x.resolution for x in each if isinstance(x, Pass)]
            is_meant = any(x.kind == "deliberate" and x.sources >> i & 1 for x in self.incidents)
            if (each and len(passes) == len(each)) or (gap and not is_meant):
                suspect = next(x for x in doubts if x.sources >> i & 1)
                for doubt in doubts:
                    doubt.sources &= ~(1 << i)
                self.swept.resolutions[i] = max(passes, default=0.0)
                if gap and not self._is_known_wrong(i):
                    self._blame(suspect, i, gap)

    def _as_a_whole(self, taken: Taken, wanted: Sequence[int]) -> Iterator[tuple[int, Ruling]]:
        """It ends early if it cannot go on, and the doubt then stands with its reason."""
        function, values = taken.whole, self.values
        if not function or self.budget.is_over or not is_repeatable(function, values, 2):
            return
        oracle = ValueOracle.of(function, [])
        if (outputs := oracle(values, [])) is None:
            return
        cotangents = taken.cotangents or self.cotangents
        point = Point(function, oracle, values, [cotangents], outputs, self.budget)
        directions = Directions(int(self._rng.integers(2**31)))
        with suppress(BudgetSpent, Exception):
            for done, i in enumerate(wanted):
                self.budget.say(f"differenced {done} of {len(wanted)} weights as a whole")
                rulings = map(point.sure, rulings_on(point.along(i), directions))
                ruling = min(rulings, key=lambda x: [Gap, Pass, Doubt].index(type(x)))
                if not self.swept.gradients.get(i, Incoming()).is_healthy:
                    self.swept.gradients[i] = Incoming.of(point.returned[i])
                yield i, ruling

    def compare_as_written(self) -> None:
        """The ops were judged one at a time. Compiled, they must give the same gradients."""
        sound = [i for i in self.chosen if not self._is_known_wrong(i)]
        if self.step.modes and sound and all(x.kind != "raises" for x in self.incidents):
            function = self.function
            make = partial(function.live.fast_path, function, self.step, AS_WRITTEN, None)
            path = self.compare(AS_WRITTEN, make, among=sound)
            if path.status == "agrees":
                self.paths.remove(path)

    def compare(
        self,
        name: str,
        make: Callable[[], Callable[[Values], Results]],
        *,
        narrower: int = 0,
        among: Sequence[int] = (),
    ) -> FastPath:
        self.budget.say(f"comparing with {name}")
        gradients = self.swept.gradients
        known = [
            i for i in among or self.chosen if i in gradients and not self.swept.unjudged >> i & 1
        ]
        if self.budget.is_over:
            path = FastPath(name=name, status="undecided", reason=self.budget.excuse)
        else:
            function, found = self.function, {i: gradients[i] for i in known}
            baseline = Baseline(function.values, function.eps, self.names, found)
            path = baseline.against(name, make, narrower=narrower)
        why = f"The path `{name}` gives other gradients than the ops do one at a time."
        if narrower:
            why = f"In `{name}` and its counterpart, the narrower floats lose these gradients."
        self.note(path, why, "Scale the loss, or keep a layer in float32." if narrower else "")
        return path

    def note(self, path: FastPath, why: str = "", fix: str = "") -> None:
        """`why` and `fix` are for the weights on which it disagrees."""
        self.paths.append(path)
        origin = self.step.taken[-1].origin
        if path.status == "undecided":
            self.add("undecided", f"The path `{path.name}` was {path.summary}.", bits(self.chosen))
        if path.status == "raises":
            how = f"Compiled as it is written, the step raises {path.reason}"
            self.add("raises", how, bits(self.chosen), origin=origin).how = "compiled"
        names = {gap.weight for gap in path.gaps if gap.fails}
        if apart := bits(i for i in self.chosen if self.names[i] in names):
            self._place(self.add("disagrees", why, apart, fix, origin), path.name)

    def _place(self, incident: Incident, path: str) -> None:
        step, apart, op = self.step, incident.sources, None
        mode = max(step.modes) if path == AS_WRITTEN else path
        if mode in self.function.live.compilers:
            incident.how, sources = "compiled", {step.sources[i]: 1 << i for i in self.chosen}
            op = miscompiled(step, sources, apart, mode, self.budget)
        # From the loss down, the first op that only those weights lie behind.
        first = next((x for x in self.swept.judged_ops if not x.sources & ~apart), None)
        if op:
            incident.op, incident.origin = op.name, op.origin
            incident.detail += " This op does so even when it is compiled alone."
        elif first and apart != bits(self.chosen):
            incident.origin = first.origin
            incident.detail += " They part at or below this line."

    def add(
        self, kind: IncidentKind, why: str, sources: int, fix: str = "", origin: Origin = NOWHERE
    ) -> Incident:
        incident = Incident(kind=kind, op="", origin=origin, detail=why, fix=fix, sources=sources)
        self.incidents.append(incident)
        return incident

    def _is_known_wrong(self, i: int) -> bool:
        faults = (x for x in self.incidents if x.kind in ("wrong", "raises"))
        return any(fault.sources >> i & 1 for fault in faults)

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
