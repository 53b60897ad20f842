"""Digits that cancel between ops which are each right: the step again, in float64."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeGuard

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.live.clock import TimeBudget
from tapecheck.live.composite import Composite, free_inputs
from tapecheck.live.step import Operation, Slot, pull_through, upstream
from tapecheck.numeric import tolerances as tol
from tapecheck.numeric.floats import Results, jittered, largest, length, widen
from tapecheck.steps.between import Graph
from tapecheck.steps.records import Incoming

_MOST_OPS_BACK = 8
_FEW_ENTRIES = 32

# The names of ops, in lower case and without underscores, as the frameworks have them.
_SUMS = frozenset({"sub", "add", "addv2"})
_STEEP_AT_ZERO = frozenset(
    {"log", "sqrt", "rsqrt", "pow", "reciprocal", "div", "realdiv", "divnonan", "xlogy"}
)
_KEEP_SMALL = _SUMS | {
    *("max", "maximum", "min", "minimum", "relu", "abs", "neg", "clip", "clipbyvalue", "mul"),
    *("select", "selectv2", "selectn", "where", "cast", "convertelementtype", "identity"),
    *("reshape", "squeeze", "expanddims", "broadcastindim"),
}


def lost_digits(
    graph: Graph,
    found: Mapping[Slot, Incoming],
    is_excused: Callable[[Operation], bool],
    budget: TimeBudget,
) -> tuple[Operation, dict[Slot, float]] | None:
    """Where the step parts from its float64 shadow, and the error of each gradient that it costs.

    An error counts only beyond what rounding the step's inputs would cause in any arithmetic.
    """
    if not (suspects := _Suspects(graph, is_excused)).sums:
        return None
    eps = max(op.eps for op in graph.operations)
    shadow = _Shadow(graph, suspects, budget)
    true = shadow.gradients

    def error(slot: Slot, other: Array | None) -> float:
        size = max(length(true[slot]), tol.band(eps) * found[slot].terms * (not tol.is_half(eps)))
        if other is None or not 0 < length(true[slot]) < np.inf or not found[slot].is_healthy:
            return 0.0
        return length(widen(other) - true[slot]) / size

    errors = {x: error(x, found[x].gradient) for x in found if x in true}
    if not (errors := {x: size for x, size in errors.items() if size > tol.coarsest(eps)}):
        return None
    nearby = _Shadow(graph, suspects, budget, eps).gradients
    # A gradient of zero, as of a bias that a normalisation takes out, is noise in float64 too.
    errors = {
        x: size
        for x, size in errors.items()
        if length(nearby[x] - true[x]) < tol.RUINED * length(true[x])
        and size > tol.SCATTER**2 * error(x, nearby[x])
    }

    def parting(op: Operation) -> tuple[float, float]:
        """Of its whole result, and of its worst entry."""
        (y,) = op.outputs
        ours, theirs = widen(y.array), shadow.values.get(y, y.array)
        sizes = np.maximum(np.abs(ours), np.abs(theirs))
        return length(ours - theirs) / (length(sizes) or 1), largest((ours - theirs) / sizes)

    if not errors:
        return None
    notable = min(*errors.values(), 1) / 16
    first = next((op for op in suspects.sums if parting(op)[0] > notable), None)
    return first or max(suspects.sums, key=lambda op: parting(op)[1]), errors


class _Suspects:
    """The sums that leave hardly a digit, and the functions of several ops that hold them."""

    def __init__(self, graph: Graph, is_excused: Callable[[Operation], bool]) -> None:
        self._is_excused = is_excused
        ops = list(self._opened(graph.operations, graph.taken.targets, ()))
        self._makers = {y: op for op, _ in ops for y in op.outputs}
        steep = (op for op, _ in ops if _name(op) in _STEEP_AT_ZERO)
        self._magnified = {x for op in steep for x in self._behind(op)}
        found = {op: around for op, around in ops if _name(op) in _SUMS and self._cancels(op)}
        self.sums = list(found)
        self.holders = {holder for around in found.values() for holder in around}

    def _opened(
        self, ops: Sequence[Operation], results: Sequence[Slot], around: tuple[Composite, ...]
    ) -> Iterator[tuple[Operation, tuple[Composite, ...]]]:
        """A solver's estimate of its error is meant to cancel, and passes no gradient."""
        behind = upstream(ops, results)
        for op in (op for op in ops if not (around and behind.isdisjoint(op.outputs))):
            if self._can_open(op):
                yield from self._opened(op.body, op.results, (*around, op))
            yield op, around

    def _can_open(self, op: Operation) -> TypeGuard[Composite]:
        is_plain = op.role == "plain" and not self._is_excused(op)
        return is_plain and isinstance(op, Composite) and not op.call_again

    def _behind(self, steep: Operation) -> set[Slot]:
        """The values that are small wherever the steep op's operand is."""
        found = front = {steep.inputs[-1 if _name(steep).endswith(("div", "nan", "y")) else 0]}
        for _ in range(_MOST_OPS_BACK):
            makers = (self._makers[x] for x in front if x in self._makers)
            front = {x for op in makers if _name(op) in _KEEP_SMALL for x in op.inputs}
            found = found | front
        return found

    def _cancels(self, op: Operation) -> bool:
        (y,), x = op.outputs, max(op.inputs, key=lambda x: x.array.size)
        if y.dtype is None or tol.is_double(op.eps) or any(map(self._is_an_entry, op.inputs)):
            return False
        share = op.eps * (4 if tol.is_half(op.eps) else tol.CANCELLED)
        every = 1 if y in self._magnified else y.array.size // 4093 + 1
        sums, terms = (np.broadcast_to(z.array, y.array.shape).flat[::every] for z in (y, x))
        lost = np.abs(widen(sums)) < share * np.abs(widen(terms))
        # A large model has many sums, and some entries cancel by chance. They stay small beside
        # the others, unless a logarithm, a root or a quotient makes much of them.
        by_chance = 8 * share * lost.size + 2 * (lost.size > _FEW_ENTRIES)
        return bool(lost.sum() > (0 if y in self._magnified else by_chance))

    def _is_an_entry(self, slot: Slot) -> bool:
        """Taking away the largest entry, as a softmax does, is exact."""
        for _ in range(_MOST_OPS_BACK):
            if (maker := self._makers.get(slot)) is None or not maker.inputs:
                return False
            if maker.name in ("Max", "reduce_max"):
                return True
            slot = next((x for x in maker.inputs if x in self._makers and x.carries), slot)
        return False


class _Shadow:
    """The values and the gradients in float64, with all that enters moved by the share `by`."""

    def __init__(
        self, graph: Graph, suspects: _Suspects, budget: TimeBudget, by: float = 0.0
    ) -> None:
        self._opened, self._budget = suspects.holders, budget
        rng, taken = np.random.default_rng(0), graph.taken
        ops = graph.with_makers(x for op in suspects.sums for x in op.inputs)
        entering = (x for x in free_inputs(ops, ()) if x.dtype is not None)
        self.values: dict[Slot, Any] = {
            x: jittered(widen(x.array), 0.0 if x.is_literal else by, rng) for x in entering
        }
        self._run(ops)
        seeds: Results = [widen(g) for g in taken.cotangents]
        self.gradients = pull_through(
            graph.operations, taken.targets, seeds, taken.sources, self._pull
        )

    def _run(self, ops: Sequence[Operation]) -> None:
        values = self.values
        for op in (op for op in ops if op.role not in ("draw", "opaque")):
            self._budget.require()
            if isinstance(op, Composite) and op in self._opened:
                self._run(op.body)
                pairs = zip(op.outputs, op.results, strict=True)
                values |= {y: values[x] for y, x in pairs if x in values}
                continue
            with suppress(Exception):  # It then keeps the values that were recorded.
                outputs = op.run({x: values[x] for x in op.inputs if x in values}, "float64")
                made = zip(op.outputs, outputs, strict=True)
                values |= {y: z if y.dtype is None else np.asarray(z) for y, z in made}

    def _pull(
        self, op: Operation, received: Results, wanted: Collection[Slot]
    ) -> Mapping[Slot, Array]:
        self._budget.require()
        return {x: widen(g) for x, g in self._widest(op, received, wanted).items()}

    def _as_recorded(
        self, op: Operation, received: Results, wanted: Collection[Slot]
    ) -> Mapping[Slot, Array]:
        self._budget.require()
        return op.pull(received, wanted)

    def _widest(
        self, op: Operation, received: Results, wanted: Collection[Slot]
    ) -> Mapping[Slot, Array]:
        """A custom gradient is tied to its dtype, and perhaps to the values that it had."""
        moved = {x: self.values[x] for x in op.inputs if x in self.values}
        pairs = zip(received, op.outputs, strict=True)
        own = [g if g is None else g.astype(y.dtype) for g, y in pairs]
        with suppress(Exception):
            if not (isinstance(op, Composite) and op in self._opened):
                return op.pull(received, wanted, moved, "float64")
            # At a kink it need not be its body's. So it changes by as much as its body's does.
            wide = pull_through(op.body, op.results, received, wanted, self._pull)
            narrow = pull_through(op.body, op.results, own, wanted, self._as_recorded)
            changes = {x: np.nan_to_num(wide[x] - narrow[x], posinf=0, neginf=0) for x in wide}
            return {x: g + changes.get(x, 0.0) for x, g in op.pull(own, wanted).items()}
        with suppress(Exception):
            return op.pull(own, wanted, {x: y.astype(x.dtype) for x, y in moved.items() if x.dtype})
        return op.pull(own, wanted)


def _name(op: Operation) -> str:
    return op.name.lower().replace("_", "")
