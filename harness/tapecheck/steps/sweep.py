"""The backward pass of a recorded step, taken again one op at a time, with each op judged.

Each op gets the cotangents that it really had, so no chain of kinks lies between a fault and its
check. The sums between the ops are held to those of the framework's own backward pass.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.clock import BudgetSpent, TimeBudget
from tapecheck.live.composite import Composite
from tapecheck.live.places import Origin
from tapecheck.live.seam import Live, quoted
from tapecheck.live.step import Operation, RecordedStep, Slot, Taken, ancestry
from tapecheck.numeric.directions import Directions
from tapecheck.numeric.floats import Results, widen
from tapecheck.numeric.outcomes import Doubt, Gap, Pass
from tapecheck.numeric.site import Along
from tapecheck.numeric.tolerances import NOTABLE_UNDERFLOW, RUINED, coarsest
from tapecheck.steps import incidents
from tapecheck.steps.between import Graph
from tapecheck.steps.extremes import born_backwards, share_lost, spoiler, telling
from tapecheck.steps.incidents import Incident
from tapecheck.steps.op_site import OpSite, fault_inside
from tapecheck.steps.records import Incoming, JudgedOp, is_same_sum, traits_of
from tapecheck.steps.script import OpScript, script_of
from tapecheck.steps.shadow import lost_digits
from tapecheck.steps.trials import trial_of

_SHAPE_OPS = frozenset({"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"})

_GRAVE = ("wrong", "raises", "undecided")

_MOST_SCRIPTS = 12


@dataclass
class Sweep:
    live: Live
    step: RecordedStep
    budget: TimeBudget
    seed: int = 0
    is_excused: Callable[[Operation], bool] = lambda _: False
    """Whether the user has declared this op's gradient to be as they mean it."""
    is_on_trial: Callable[[Operation], bool] = lambda _: False
    """Whether this op is to be run on another release too."""
    incidents: list[Incident] = field(default_factory=list)
    judged_ops: list[JudgedOp] = field(default_factory=list)
    gradients: dict[int, Incoming] = field(default_factory=dict)
    """At each weight that a path leads to, by its index: the sum of all that were taken for it."""
    resolutions: dict[int, float] = field(default_factory=dict)
    """Of the sources that were judged through the whole function."""
    unjudged: int = 0
    """A bit for each source behind an op that there was no time for."""

    def __post_init__(self) -> None:
        operations = self.step.operations
        self._makers = {slot: op for op in operations for slot in op.outputs}
        self._derived = {op.origin.derives for op in operations}
        self._directions = Directions(self.seed)
        self._scripted: set[tuple[str, str, int]] = set()
        self._trials: list[str] = []

    def run(self, taken: Taken, sources: Mapping[Slot, int]) -> None:
        """`sources` has, for those that are to be judged, the bits of the weights at stake."""
        graph = Graph(self.step.operations, taken)
        self._taken, self._first = taken, len(self.incidents)
        self._feeds = ancestry(graph.operations, sources, by_gradient=True)
        self._reaches = ancestry(graph.operations, sources, by_gradient=False)
        self._pending: dict[Slot, Incoming] = {}
        self._kinked: list[Operation] = []
        found: dict[Slot, Incoming | None] = {}
        for target, cotangent in zip(taken.targets, taken.cotangents, strict=True):
            self._add(target, Incoming.of(np.asarray(cotangent, target.dtype)))
        for done, op in enumerate(reversed(graph.operations)):
            self.budget.say(f"judged {done:,} of {len(graph.operations):,} ops")
            if span := self.step.spans.get(op):
                with suppress(BudgetSpent):
                    self._judge_span(span)
            received = [self._settled(slot, op.origin, op.name) for slot in op.outputs]
            found |= {y: x for y, x in zip(op.outputs, received, strict=True) if y in sources}
            if any(received) and op.name not in _SHAPE_OPS:
                self._through(op, [incoming or Incoming() for incoming in received])
            op.release()
        for slot in sources.keys() - found.keys():
            found[slot] = self._settled(slot, taken.origin, "the weight itself")
        reached = {slot: incoming for slot, incoming in found.items() if incoming}
        for slot, incoming in reached.items():
            if incoming.unseen:
                self._note(replace(incoming.unseen), slot)
        self._between_ops(graph, reached)
        for slot, i in zip(taken.sources, taken.weights, strict=True):
            if i is not None and slot in reached:
                self.gradients[i] = self.gradients.get(i, Incoming()) + reached[slot]

    def _between_ops(self, graph: Graph, reached: Mapping[Slot, Incoming]) -> None:
        """What is known to be wrong already would only show again."""
        at_stake = reduce(or_, (self._feeds[slot] for slot in reached), 0)
        spoiled = (y for y in self._taken.targets if np.isnan(y.array).any() and y in self._makers)
        if (target := next(spoiled, None)) and all(np.isfinite(x.size) for x in reached.values()):
            maker = self._makers[target]
            self._note(
                incidents.not_finite_forward(spoiler(maker, self._makers) or maker), *reached
            )
        if self.unjudged or any(x.kind in _GRAVE for x in self.incidents[self._first :]):
            return
        seen = set()
        for op in self._kinked:
            span = graph.around(op)
            if span and span.inputs[0] not in seen and not any(map(self.is_excused, span.body)):
                seen.add(span.inputs[0])
                with suppress(BudgetSpent):
                    self._judge_kinks(span)
        try:
            self.budget.require()
            lost = lost_digits(graph, reached, self.is_excused, self.budget)
        except BudgetSpent:
            lost, self.unjudged = None, at_stake
        if lost:
            op, errors = lost
            worst = max(errors.values())
            grave = (slot for slot, error in errors.items() if (error > RUINED) == (worst > RUINED))
            self._note(incidents.cancels(op, worst), *grave)

    def _judge_kinks(self, span: Composite) -> None:
        (start,), (end,) = span.inputs, span.outputs
        if start not in self._feeds or self.budget.is_over:
            return
        cotangents: Results = [np.asarray(self._directions.like(end.array), end.dtype)]
        site = OpSite(span, cotangents, self.budget)
        site.is_lenient = True
        gradient = span.pull(cotangents, [start]).get(start)
        ruling = site.ruling(start, gradient, self._directions)
        share = 4 * coarsest(site.eps)
        if isinstance(ruling, Gap) and ruling.miss > share * abs(ruling.true.value):
            fault = self._note(incidents.kinks_cancel(span, ruling), start)
            fault.script = self._script(span, start, ruling)

    def _add(self, slot: Slot, new: Incoming) -> None:
        self._pending[slot] = self._pending[slot] + new if slot in self._pending else new

    def _settled(self, slot: Slot, origin: Origin, name: str) -> Incoming | None:
        """What came back to a value in all. Where the framework's own sum is known, that one."""
        ours = self._pending.pop(slot, None)
        if slot not in self._taken.observed or slot not in self._feeds:
            return ours
        gradient = self._taken.observed.pop(slot)()
        if ours and ours.unseen:
            return ours
        if gradient is None and (ours is None or ours.gradient is None):
            return ours
        ours, theirs = ours or Incoming(), Incoming.of(gradient)
        is_explained = any(
            x.kind in _GRAVE and not self._feeds[slot] & ~x.sources for x in self.incidents
        )
        if not (is_same_sum(ours, theirs, self._taken.watched_to) or is_explained or self.unjudged):
            detail = (
                "What the framework handed back to its result is not the sum that its users gave."
            )
            doubt = Incident(kind="undecided", op=name, origin=origin, detail=detail)
            if self._taken.watched_to:
                maker = self._makers.get(slot)
                doubt = incidents.altered(
                    name, origin, is_meant=bool(maker and self.is_excused(maker))
                )
            elif gradient is None and slot in self._taken.sources and self._taken.origin.file:
                doubt.kind, doubt.detail = "none", "The step's own tape gives it None."
                doubt.fix = "Watch it before its first use."
            self._note(doubt, slot)
        return replace(theirs, terms=max(ours.terms, theirs.terms), cause=ours.cause)

    def _through(self, op: Operation, received: Sequence[Incoming]) -> None:
        inputs = [slot for slot in dict.fromkeys(op.inputs) if slot in self._reaches]
        causes = [a.cause for a in received if a.cause and not a.is_healthy]
        inherited = min(causes, key=lambda cause: cause.precedence, default=None)
        cotangents = [incoming.gradient for incoming in received]
        if op.role == "stop" and not inherited:
            stop = incidents.at(op, "deliberate", "No gradient passes here.")
            # The library's own, as in a variance or a softmax, are how it computes.
            if op.origin.within[:1] in ((), ("stop_gradient",)):
                stop.sources = self._reaches.get(op.outputs[0], 0)
                self.incidents.append(stop)
            results = {slot: Incoming(cause=stop) for slot in inputs}
        elif op.role == "stop" or all(g is None for g in cotangents):
            if not (inherited or any(slot.carries for slot in op.outputs)):
                inherited = incidents.leaves_the_floats(op) if _has_floats(inputs) else None
            results = {slot: Incoming(cause=inherited) for slot in inputs}
        else:
            wanted = [slot for slot in inputs if slot in self._feeds and slot.dtype is not None]
            results = {slot: Incoming(cause=inherited) for slot in inputs}
            try:
                results |= self._pulled(op, received, wanted, inherited) if wanted else {}
            except BudgetSpent:
                self.unjudged |= reduce(or_, (self._feeds[slot] for slot in wanted))
            unseen = next((x.unseen for x in received if x.unseen), None)
            unseen = incidents.unseen(op) if op in self._taken.unseen else unseen
            for slot in (slot for slot in wanted if results[slot].size):
                results[slot].unseen = unseen
        for slot, incoming in results.items():
            self._add(slot, incoming)

    def _pulled(
        self,
        op: Operation,
        received: Sequence[Incoming],
        wanted: Sequence[Slot],
        inherited: Incident | None,
    ) -> dict[Slot, Incoming]:
        self.budget.require()
        cotangents = [incoming.gradient for incoming in received]
        first = len(self.incidents)
        try:
            if op.role in ("opaque", "draw"):
                raise _Opaque
            gradients = op.pull(cotangents, wanted)
        except Exception as error:
            failure = self._failure(op, error)
            self._note(failure, *wanted)
            self._note_op(op, wanted, 0.0, [], first)
            return {slot: Incoming(cause=failure) for slot in wanted}
        results = {slot: Incoming.of(gradients.get(slot)) for slot in wanted}
        for slot, gradient in gradients.items():
            if (gradient.shape, gradient.dtype) != (slot.array.shape, slot.dtype):
                form = f"{gradient.dtype}{list(gradient.shape)}"
                fault = self._note(incidents.misshapen(op, slot, form), slot)
                results[slot] = Incoming(cause=fault)
        sound = [slot for slot in wanted if not results[slot].cause]
        rulings, lost = self._judged(op, received, sound, gradients)
        for slot in sound:
            result = results[slot]
            result.terms = max(result.size, rulings[slot].terms if slot in rulings else 0.0)
            # As through a reshape, the noise of what arrived is passed on.
            if len(wanted) == 1 or op.role == "wire":
                result.terms = max(result.terms, *(result.size * a.dilution for a in received))
            if not result.is_healthy:
                faults = (x for x in self.incidents[first:] if x.kind == "wrong")
                born = lost.get(slot) or next(faults, None)
                result.cause = self._cause(op, slot, result, received, inherited, born)
        new = [r.cause for r in results.values() if r.cause and r.cause is not inherited]
        size = max((result.size for result in results.values()), default=0.0)
        if op.role != "wire":
            self._note_op(op, wanted, size, list(rulings.values()), first, new)
        return results

    def _failure(self, op: Operation, error: Exception) -> Incident:
        if self._taken.failure is not None and type(error) is type(self._taken.failure):
            return incidents.at(op, "raises", f"Its backward pass raises {quoted(error)}")
        why = "" if isinstance(error, _Opaque) else f": {quoted(error)}"
        return incidents.at(op, "undecided", f"It cannot be run again by itself{why}.")

    def _judged(
        self,
        op: Operation,
        received: Sequence[Incoming],
        wanted: Sequence[Slot],
        gradients: Mapping[Slot, Array],
    ) -> tuple[dict[Slot, Pass], dict[Slot, Incident]]:
        """The inputs whose gradient is sound, and those whose gradient underflows."""
        if op.role == "wire":
            return {}, {}
        if op.role == "estimator" or self.is_excused(op):
            detail = "Its gradient is not meant to be its derivative, and was not judged."
            self._note(incidents.at(op, "deliberate", detail), *wanted)
            return {}, {}
        mode = max(self.step.modes, default="")
        if inner := fault_inside(op, wanted, mode, self.is_excused, self._directions, self.budget):
            self._note(incidents.wrong(*inner), *wanted).script = self._script(*inner)
            return {}, {}
        cotangents, scale = telling(op, received, self._directions.rng)
        real, lost = gradients, {}
        if scale != 1:
            try:
                gradients = op.pull(cotangents, wanted)
            except Exception as error:
                self._note(self._failure(op, error), *wanted)
                return {}, {}
        site, sound = OpSite(op, cotangents, self.budget), {}
        for slot in (slot for slot in wanted if slot.array.size):
            if scale and scale != 1 and slot in real:
                share = share_lost(widen(real[slot]) * scale, widen(gradients[slot]))
                if share > NOTABLE_UNDERFLOW:
                    lost[slot] = self._note(incidents.underflow(op, slot, share), slot)
            match ruling := site.ruling(slot, gradients.get(slot), self._directions):
                case Pass():
                    sound[slot] = replace(ruling, terms=ruling.terms / scale if scale else 0.0)
                    self._kinked += [op] * (ruling.at_kink and scale > 0)
                    if ruling.error > coarsest(site.eps):
                        detail = f"Rounding costs its gradient {ruling.error:.0%} at these values."
                        fix = "Compute this op in a wider dtype."
                        self._note(incidents.at(op, "rounding", detail, fix), slot)
                case Gap():
                    fault = self._note(incidents.wrong(op, slot, ruling), slot)
                    fault.script = self._script(op, slot, ruling)
                    if site.is_costly:  # It is not searched for further faults.
                        fault.sources |= reduce(or_, (self._feeds[x] for x in wanted))
                        break
                case Doubt(reason):
                    detail = f"{reason[0].upper()}{reason[1:]}."
                    self._note(incidents.at(op, "undecided", detail), slot)
            if not isinstance(op, Composite) and self.is_on_trial(op):
                along = Along.of(site, slot, gradients.get(slot))
                self._trials += trial_of(self.live, site, along, ruling)
        return sound, lost

    def _cause(
        self,
        op: Operation,
        slot: Slot,
        result: Incoming,
        received: Sequence[Incoming],
        inherited: Incident | None,
        born: Incident | None,
    ) -> Incident | None:
        """Why this gradient is None, zero or not finite. It is reported if it reaches a weight."""
        if np.isfinite(result.size):
            if not any(incoming.size for incoming in received):
                return inherited
            return born or incidents.vanished(op, slot, is_none=result.gradient is None)
        if inherited and inherited.kind == "nonfinite":
            return inherited
        if maker := spoiler(op, self._makers):
            return incidents.not_finite_forward(maker)
        assert result.gradient is not None
        fault, gap = born_backwards(op, slot, result.gradient, [x.gradient for x in received])
        fault.script = self._script(op, slot, gap)
        return fault

    def _judge_span(self, span: Operation) -> None:
        """Each op of a function may take a fair slope at its kink, and their sum be wrong."""
        received = [self._pending.get(slot, Incoming()) for slot in span.outputs]
        wanted = [slot for slot in span.inputs if slot in self._feeds and slot.dtype is not None]
        if not wanted or all(a.gradient is None for a in received) or self.budget.is_over:
            return
        first = len(self.incidents)
        try:
            gradients = span.pull([incoming.gradient for incoming in received], wanted)
        except Exception:
            return  # The op at fault is about to raise by itself.
        self._judged(span, received, wanted, gradients)
        # Its ops are each judged too, so a doubt about the whole leaves nothing unchecked.
        self.incidents[first:] = [x for x in self.incidents[first:] if x.kind == "wrong"]
        self._note_op(span, wanted, 0.0, [], first, is_span=True)

    def _script(self, op: Operation, slot: Slot, gap: Gap) -> OpScript | None:
        place = op.name, op.origin.file, op.origin.line
        if place in self._scripted or len(self._scripted) >= _MOST_SCRIPTS:
            return None
        self._scripted.add(place)
        return script_of(self.live, op, slot, gap)

    def _note(self, incident: Incident, *slots: Slot) -> Incident:
        for slot in slots:
            incident.sources |= self._feeds[slot]
        self.incidents.append(incident)
        return incident

    def _note_op(
        self,
        op: Operation,
        wanted: Sequence[Slot],
        size: float,
        rulings: Sequence[Pass],
        first: int,
        causes: Sequence[Incident] = (),
        *,
        is_span: bool = False,
    ) -> None:
        seen = [*self.incidents[first:], *causes]
        judged = JudgedOp(
            op=op.name,
            parts=[part.name for part in op.parts],
            origin=op.origin,
            dtypes=frozenset(str(slot.dtype) for slot in wanted),
            shapes=frozenset(
                x.array.shape for x in (*op.inputs, *op.outputs) if x.dtype is not None
            ),
            positions=[] if isinstance(op, Composite) else [*map(op.inputs.index, wanted)],
            is_twice=bool(op.origin.derives) or op.name in self._derived,
            is_span=is_span,
            sources=reduce(or_, (self._feeds[slot] for slot in wanted)),
            size=size,
            rulings=rulings,
            incidents=seen,
            traits={x.how for x in seen} | traits_of(op) if seen else (),
            trials=self._trials,
        )
        self.judged_ops.append(judged)
        self._trials = []


class _Opaque(Exception):
    pass


def _has_floats(slots: Sequence[Slot]) -> bool:
    return any(slot.dtype is not None for slot in slots)
