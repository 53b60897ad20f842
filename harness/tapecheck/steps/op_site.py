"""One op of a recorded step, put before the float judge."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.clock import TimeBudget
from tapecheck.live.composite import Composite, require_same_values
from tapecheck.live.seam import quoted
from tapecheck.live.step import Floats, Operation, Slot, compiling, downstream, in_floats
from tapecheck.numeric.directions import Directions, rulings_on
from tapecheck.numeric.floats import Results, draw_like, eps_of, sizes
from tapecheck.numeric.kinks import outside_the_sides
from tapecheck.numeric.outcomes import AT_KINK, Doubt, Gap, Pass, Ruling
from tapecheck.numeric.site import Along, Moves, Site
from tapecheck.numeric.tolerances import band, is_half
from tapecheck.steps.linear import linear_pass

_MANY_PARTS = 500


class OpSite(Site):
    is_lenient = False
    """Whether any slope will do at a kink."""

    def __init__(
        self, op: Operation, cotangents: Results, budget: TimeBudget, floats: Floats = "float64"
    ) -> None:
        self._budget = budget
        self.op, self.cotangents, self.floats = op, cotangents, floats
        self.inputs = {slot: slot.array for slot in op.inputs if slot.dtype is not None}
        self.eps, self.widest = op.eps, eps_of(np.dtype(floats))
        self.is_users = isinstance(op, Composite) and op.is_users
        self.has_corner = self.is_users or op.name.lower() in ("abs", "maximum", "minimum")
        self.is_costly = len(op.parts) > _MANY_PARTS
        self._is_faithful = False

    def values(self, moved: Moves) -> Sequence[Any]:
        self._budget.require()  # One op may be a whole solver.
        if self.floats == "float32":
            moved = {
                x: np.asarray(y, in_floats(x.array, "float32").dtype) for x, y in moved.items()
            }
        return self.op.run(moved, self.floats)

    def gradient(
        self, key: Any, cotangents: Results, moved: Moves | None = None, *, wide: bool = False
    ) -> Array | None:
        return self.op.pull(cotangents, [key], moved, self.floats if wide else None).get(key)

    def require_faithful(self) -> None:
        """One op in half precision has no other solution to choose: if it differs, it is off."""
        if not (self._is_faithful or (is_half(self.eps) and len(self.op.parts) == 1)):
            require_same_values(self.op, self.centre)
            self._is_faithful = True

    def ruling(self, slot: Slot, gradient: Array | None, directions: Directions) -> Ruling:
        """An op that cannot be judged in float64, as for want of a kernel, is tried in float32."""
        with suppress(Exception):
            if passed := linear_pass(self.op, self.cotangents, slot, gradient, directions):
                return passed
        may_retry = not self.is_costly
        try:
            ruling = self._ruling(Along.of(self, slot, gradient), directions)
        except Exception as error:
            ruling, may_retry = Doubt(f"it cannot be run again by itself: {quoted(error)}"), True
        if isinstance(ruling, Doubt) and self.floats == "float64" and may_retry:
            other = OpSite(self.op, self.cotangents, self._budget, "float32").ruling(
                slot, gradient, directions
            )
            return ruling if isinstance(other, Doubt) else other
        op = self.op
        if isinstance(ruling, Gap) and self.is_users and _hides_a_stop(op):
            # A solver keeps its choice of steps out of the gradient, and says so.
            meant = OpSite(honouring_stops(op), self.cotangents, self._budget, self.floats)
            ruling = meant.ruling(slot, gradient, directions)
        return ruling

    def _ruling(self, along: Along, directions: Directions) -> Ruling:
        rulings: list[Ruling] = []
        for ruling in rulings_on(along, directions):
            if isinstance(ruling, Gap):
                return ruling
            rulings.append(ruling)
        passes = [ruling for ruling in rulings if isinstance(ruling, Pass)]
        at_kink = AT_KINK in rulings or any(ruling.at_kink for ruling in passes)
        if at_kink and not self.is_lenient:
            alike = np.asarray(sizes(along.value) * np.isfinite(along.claim), along.claim.dtype)
            if outside := outside_the_sides(along, alike):
                return outside
        if passes:
            return replace(passes[0], at_kink=at_kink)
        # Several ops of the user's may hide a fault behind a kink that spoils every output.
        is_blind = self.is_users and len(self.op.parts) > 1
        doubts = (ruling for ruling in rulings if is_blind or ruling != AT_KINK)
        return next(doubts, Pass(band(self.eps), at_kink=at_kink))


def fault_inside(
    op: Operation,
    wanted: Collection[Slot],
    mode: str,
    is_excused: Callable[[Operation], bool],
    directions: Directions,
    budget: TimeBudget,
) -> tuple[Operation, Slot, Gap] | None:
    """A library's solver or checkpoint goes back through the user's rules, in the step's mode."""
    if not (isinstance(op, Composite) and (op.origin.caller or op.honours_stops)):
        return None
    moving = downstream(op.body, wanted)
    rules = (x for x in op.body if isinstance(x, Composite) and x.is_users and not is_excused(x))
    own = {x.origin: x for x in rules if not (x.origin.caller or moving.isdisjoint(x.inputs))}
    for rule in own.values():
        site = OpSite(rule, any_cotangents(rule, directions.rng), budget)
        with suppress(Exception), compiling(mode):
            for slot, gradient in rule.pull(site.cotangents, moving & {*rule.inputs}).items():
                if isinstance(gap := site.ruling(slot, gradient, directions), Gap):
                    return rule, slot, gap
    return None


def any_cotangents(op: Operation, rng: np.random.Generator) -> Results:
    return [
        None if y.dtype is None else np.asarray(draw_like(y.array, rng), y.dtype)
        for y in op.outputs
    ]


def _hides_a_stop(op: Operation) -> TypeGuard[Composite]:
    is_plain = isinstance(op, Composite) and not op.honours_stops
    return is_plain and any(part.role == "stop" for part in op.parts)


def honouring_stops(op: Composite) -> Composite:
    body = [honouring_stops(part) if isinstance(part, Composite) else part for part in op.body]
    return replace(op, body=body, honours_stops=True)
