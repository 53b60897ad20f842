"""`compare`: why the gradients of a function and of its port differ."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.core.errors import UsageError
from tapecheck.core.showing import show
from tapecheck.frameworks.registry import frameworks, lives
from tapecheck.live.guard import Guard, guarded
from tapecheck.live.nests import named_arguments
from tapecheck.live.seam import Function, could_be_input, describe
from tapecheck.numeric.directions import Directions, rulings_on
from tapecheck.numeric.floats import (
    Values,
    agree,
    draw_like,
    eps_of,
    largest,
    length,
    real_vector,
    sizes,
    symmetrised,
    widen,
)
from tapecheck.numeric.judge import judge
from tapecheck.numeric.kinks import outside_the_sides
from tapecheck.numeric.outcomes import AT_KINK, LOST_IN_ROUNDING, RANDOM, Doubt, Gap, Pass, Ruling
from tapecheck.numeric.site import Along
from tapecheck.numeric.tolerances import SUM, band, half_the_digits
from tapecheck.steps.point import Point, ValueOracle, as_given, evaluate, is_repeatable
from tapecheck.user.detect import function_of
from tapecheck.user.differences import ORDINALS, Comparison, Difference
from tapecheck.user.examiner import at_entry, describe_change
from tapecheck.user.findings import Undecided
from tapecheck.user.pairing import port_with_weights
from tapecheck.user.parting import parting_of

_ENTRIES_EXAMINED = 6

_CONVENTIONS = {
    "KINK-01": "abs at 0: TensorFlow gives 0 and JAX gives 1",
    "KINK-02": "an activation at its corner: the two libraries take different sides",
    "KINK-03": "a tie in maximum or minimum: TensorFlow favours the first, and JAX shares equally",
    "KINK-04": "a tie for the largest or smallest entry, which may be shared in any way",
    "KINK-05": "a clip at its bound: TensorFlow gives the input all, and JAX half",
    "KINK-11": "a power at base 0",
    "KINK-13": "a norm or a square root at 0",
}


def compare(tf_fn: Callable[..., Any], jax_fn: Callable[..., Any], *args: Any) -> Comparison:
    """Differentiate both functions at `args`, under one random cotangent, and explain each gap.

    Each argument is `same`, `rounding`, `convention` with its rule, or `different` with the side
    that is right. Either function may be of either framework, and so may the arguments. A weight
    that the first captures is compared with the one that the second has in its place.
    """
    if not (callable(tf_fn) and callable(jax_fn)):
        raise UsageError("compare takes two functions, and then their arguments.")
    return guarded(lives(), [tf_fn, jax_fn, *args], _compare)


def _compare(guard: Guard) -> Comparison:
    named = named_arguments(guard.subjects[0], guard.subjects[2:])
    with ExitStack() as widened:
        if any(re.search("float64|complex128", str(getattr(x, "dtype", ""))) for _, x in named):
            for live in lives():
                widened.enter_context(live.wide())
        mine, plain = (function_of(guard, at=k, ports=1 - k, is_compared=True) for k in (0, 1))
        theirs, weights = port_with_weights(mine, plain)
        places = {leaf.position: j for j, leaf in enumerate(theirs.leaves)}
        arguments = {
            leaf.position: (i, places[leaf.position])
            for i, leaf in enumerate(mine.leaves)
            if leaf.position is not None and leaf.position in places
        }
        port = _Port([*arguments.values(), *weights.items()], mine, theirs)
        found = {position: port.difference(pair) for position, pair in arguments.items()}
        captured = [
            replace(port.difference((i, j)), name=mine.leaves[i].name)
            for i, j in sorted(weights.items())
        ]
        is_apart = port.values or any(x.kind == "different" for x in (*found.values(), *captured))
        parting = parting_of([mine, theirs], port.seeds, port.eps) if is_apart else None
    for position, (_, leaf) in enumerate(named):
        if mine.live is not theirs.live and _holds_integers(leaf):
            why = "Integers have no gradient: TensorFlow gives None, and JAX refuses them."
            found[position] = Difference(kind="convention", rule="INT-01", why=why)
    differences = [replace(found[k], name=named[k][0]) for k in sorted(found)] + captured
    left_out = [name for k, (name, x) in enumerate(named) if k not in found and could_be_input(x)]
    left_out += [
        x.name for i, x in enumerate(mine.leaves) if x.position is None and i not in weights
    ]
    return Comparison(differences, port.values, left_out, port.sides, parting)


def _holds_integers(leaf: Any) -> bool:
    return not np.isscalar(leaf) and bool(re.search("int|bool", str(getattr(leaf, "dtype", ""))))


class _Port:
    """Pairs hold the original's side first."""

    def __init__(self, pairs: Sequence[tuple[int, int]], *functions: Function) -> None:
        """`pairs` holds the index of each leaf that is compared, on both sides."""
        self._pairs, self._functions = pairs, functions
        self._rng = np.random.default_rng(0)
        if not pairs:
            raise UsageError("No argument holds real or complex numbers to differentiate by.")
        names = [function.live.name for function in functions]
        self.sides = {name: frameworks()[name].profile.title for name in names}
        if len(self.sides) == 1:
            self.sides = {name: f"the {name}" for name in ORDINALS}
        titles, given = [*self.sides.values()], [function.values for function in functions]
        outputs = [evaluate(f.run, x, []) or [] for f, x in zip(functions, given, strict=True)]
        for name, f, x, y in zip(titles, functions, given, outputs, strict=True):
            if not y:
                raise UsageError(f"On the side of {name}, no real or complex array is returned.")
            if not is_repeatable(f, x, times=2):
                raise Undecided(f"Cannot compare: on the side of {name}, {RANDOM.reason}.")
        self.eps = max(f.eps for f in functions)
        self.seeds = [draw_like(y, self._rng) for y in outputs[0]]
        self._oracles = [ValueOracle.of(f, []) for f in functions]
        self._points: Sequence[Point] = ()
        forms = [[(y.shape, y.dtype.kind == "c") for y in side] for side in outputs]
        shown = f"{titles[0]} gives {show(outputs[0])} and {titles[1]} {show(outputs[1])}."
        if forms[0] != forms[1]:
            self.values = f"The outputs differ in number, shape or kind: {shown}"
            return
        self._points = self._at(given)
        eps = max(oracle.eps for oracle in self._oracles)
        same = agree(self._points[0].results, self._points[1].results, band(eps))
        self.values = "" if same or agree(outputs[0], outputs[1], SUM * self.eps) else shown

    def difference(self, leaves: Sequence[int]) -> Difference:
        if not self._points:
            return Difference(kind="different", why="The outputs cannot be paired.")
        failures = [_failure(point, i) for point, i in zip(self._points, leaves, strict=True)]
        if any(failures):
            return self._one_sided(leaves, failures)
        found = self._by_entries(self._points, leaves)
        if found.kind == "convention":
            # A convention holds at its kink alone, and must not hide a fault beside it.
            nearby = self._by_entries(self._nearby(), leaves)
            if nearby.kind == "different" and nearby.right:
                return replace(nearby, why=f"Just beside the input given: {nearby.why}")
        if found.kind not in ("same", "rounding") or ORDINALS[0] in self.sides:
            return found
        gradient = self._points[0].returned[leaves[0]]
        if gradient is None:
            why = "No path leads to the target: TensorFlow gives None, and JAX zeros."
            return Difference(kind="convention", rule="NONE-01", why=why)
        if gradient.dtype.kind == "c" and gradient.imag.any():
            why = "Each gradient is the complex conjugate of the other."
            return Difference(kind="convention", rule="INT-10", why=why)
        return found

    def _at(self, values: Sequence[Values]) -> list[Point]:
        points = []
        for function, oracle, x in zip(self._functions, self._oracles, values, strict=True):
            outputs = oracle(x, [])
            if outputs is None or [y.shape for y in outputs] != [c.shape for c in self.seeds]:
                return []
            points.append(Point(function, oracle, x, [self.seeds], outputs))
        return points

    def _nearby(self) -> list[Point]:
        values = [list(point.arrays) for point in self._points]
        for i, j in self._pairs:
            x = values[0][i]
            shift = self._rng.uniform(0, 8 * np.sqrt(self.eps), x.shape) * sizes(x)
            shift = symmetrised(shift) if self._points[0].along(i).is_symmetric else shift
            values[0][i] = values[1][j] = np.asarray(widen(x) + shift, x.dtype)
        points = self._at(values)
        works = all(
            not _failure(p, 0) and np.isfinite(real_vector(p.results)).all() for p in points
        )
        return points if works else []

    def _one_sided(self, leaves: Sequence[int], failures: Sequence[str]) -> Difference:
        """At least one side has no usable gradient. The other is right only if it checks out."""
        verdicts: list[bool | None] = []
        for point, i, failure in zip(self._points, leaves, failures, strict=True):
            rulings = () if failure else rulings_on(point.along(i), Directions(0))
            known = [x for x in map(_is_right, map(point.sure, rulings)) if x is not None]
            verdicts.append(False if failure else min(known, default=None))
        why, (first, second) = "A backward pass fails.", failures
        return Difference(
            kind="different", why=why, right=self._side(verdicts), found=(first, second)
        )

    def _by_entries(self, points: Sequence[Point], leaves: Sequence[int]) -> Difference:
        if not points:
            return Difference(kind="same")
        a, b = (point.along(i).claim for point, i in zip(points, leaves, strict=True))
        if np.array_equal(a, b, equal_nan=True):
            why = "" if np.isfinite(a).all() else "Both gradients hold NaN or infinity."
            return Difference(kind="same", why=why)
        # Once the values are known to differ, a gap that rounding could explain need not be that.
        suspects = np.flatnonzero(_apart(a, b, eps_of() if self.values else self.eps) & (a != b))
        gaps = np.nan_to_num(np.abs(a - b), nan=np.inf).ravel()
        by_size = suspects[np.argsort(-gaps[suspects], kind="stable")]
        spread = np.linspace(0, len(by_size) - 1, min(len(by_size), _ENTRIES_EXAMINED)).astype(int)
        why = f"The largest gap is {largest(a - b):.1e}, in entries up to {largest(a):.1e}."
        worst = Difference(kind="rounding", why=why)
        for entry in by_size[spread]:
            found = self._at_entry(points, leaves, int(entry))
            if found.kind == "different" and found.right:
                return found
            worst = found if found.rank > worst.rank else worst
        return worst

    def _at_entry(self, points: Sequence[Point], leaves: Sequence[int], entry: int) -> Difference:
        sides = [point.along(i) for point, i in zip(points, leaves, strict=True)]
        gap = (sides[0].claim - sides[1].claim).flat[entry]
        change = at_entry(sides[0], entry, 1j if abs(gap.imag) > abs(gap.real) else 1)
        if not change.any():
            return Difference(kind="different", why="They differ at an entry that is not finite.")
        at, moved = describe_change(self._functions[0].leaves[leaves[0]].name, change)
        first, second = (
            "None" if point.returned[side.key] is None else f"{side.slope(change) / moved:.8g}"
            for point, side in zip(points, sides, strict=True)
        )
        found = Difference(kind="different", entry=at, found=(first, second))
        outcomes = [p.sure(judge(side, change)) for p, side in zip(points, sides, strict=True)]
        verdicts = list(map(_is_right, outcomes))
        is_open = not self.values and None in verdicts
        if is_open and (kink := self._kink(points, sides, change, found, AT_KINK in outcomes)):
            return kink
        sound = all(isinstance(o, Pass) or o == LOST_IN_ROUNDING for o in outcomes)
        # Equal values are not enough: x and 2x meet at 0.
        if sound and _have_one_slope(sides, change):
            return Difference(kind="rounding")
        truths = [o.true.value / moved + 0.0 for o in outcomes if isinstance(o, Gap)]
        doubts = [o.reason for o in outcomes if isinstance(o, Doubt)]
        if truths:
            why = "A gradient is not the derivative of its own function."
        elif doubts:
            why = f"Differences cannot settle it: {doubts[0]}."
        else:
            why = "The two functions are not the same, and each gradient fits its own."
        true = f"{truths[0]:.8g}" if truths else ""
        return replace(found, why=why, right=self._side(verdicts), true=true)

    def _kink(
        self,
        points: Sequence[Point],
        sides: Sequence[Along],
        change: Array,
        found: Difference,
        is_kink: bool,
    ) -> Difference | None:
        rule = None
        for point, side in zip(points, sides, strict=True):
            # The rule of an op that is on a kink here, and on fewer just beside.
            function, nudged = point.function, list(point.arrays)
            nudged[side.key] = widen(side.value) + change * 4 * half_the_digits(self.eps)
            here, beside = (
                function.live.kinks(function, x) for x in (point.arrays, as_given(function, nudged))
            )
            rule = rule or next(iter(here - beside), None)
        if not (rule or is_kink):
            return None
        # Entries that are tied move together: only the sum of their gradients is constrained.
        value = sides[0].value
        tied = np.where(value == value[change != 0][0], change[change != 0][0], 0)
        verdicts = [outside_the_sides(side, tied) is None for side in sides]
        if all(verdicts):
            kink = _CONVENTIONS[rule] if rule else "a kink, where either slope will do"
            return replace(found, kind="convention", rule=rule, why=f"This is {kink}.")
        why = "This is a kink, but a gradient lies outside the slopes on its two sides."
        return replace(found, why=why, right=self._side(verdicts))

    def _side(self, verdicts: Sequence[bool | None]) -> str | None:
        right = [name for name, verdict in zip(self.sides, verdicts, strict=True) if verdict]
        if right:
            return "both" if len(right) == 2 else right[0]
        return None if None in verdicts else "neither"


def _apart(these: Array, those: Array, eps: float) -> Array:
    """The entries of two gradients that differ by more than the rounding of sound ones."""
    noise = SUM * eps * largest(these)
    return np.asarray(~np.isclose(these, those, band(eps), noise, equal_nan=True))


def _have_one_slope(sides: Sequence[Along], change: Array) -> bool:
    a, b = (x.site.line({x.key: change}, x.site.cotangents).best() for x in sides)
    if a is None or b is None or not a.contradicts(b):
        return True
    return abs(a.value - b.value) <= band(max(x.site.widest for x in sides)) * length(a.parts)


def _failure(point: Point, leaf: int) -> str:
    try:
        gradient, value = point.returned[leaf], point.arrays[leaf]
    except Exception as error:
        return describe(error)
    if gradient is not None and gradient.shape != value.shape:
        return f"a gradient of shape {gradient.shape} for an argument of shape {value.shape}"
    return ""


def _is_right(outcome: Ruling) -> bool | None:
    return None if isinstance(outcome, Doubt) else isinstance(outcome, Pass)
