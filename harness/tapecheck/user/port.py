"""`compare`: why the gradients of a TensorFlow function and of its JAX port differ."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import jax
import numpy as np
import tensorflow as tf

from tapecheck.core.arrays import Array
from tapecheck.core.errors import UsageError
from tapecheck.core.showing import show
from tapecheck.user.differences import Comparison, Difference, Side
from tapecheck.user.findings import Undecided
from tapecheck.user.functions.base import Function, Values, could_be_input, describe, eps_of, widen
from tapecheck.user.functions.in_jax import sixty_four_bits
from tapecheck.user.functions.in_tensorflow import TensorFlowFunction
from tapecheck.user.functions.precision import full_precision
from tapecheck.user.functions.variables import unwrapped
from tapecheck.user.nests import map_leaves, named_arguments
from tapecheck.user.numeric.examiner import describe_change, is_taken_as_symmetric
from tapecheck.user.numeric.judge import (
    RANDOM,
    ROUNDING,
    Doubt,
    Gap,
    Match,
    apart,
    band,
    is_kink,
    is_subgradient,
    judge,
    symmetrised,
)
from tapecheck.user.numeric.point import (
    Point,
    ValueOracle,
    agree,
    along,
    as_given,
    draw_like,
    evaluate,
    is_repeatable,
    real_vector,
    sizes,
)
from tapecheck.user.numeric.slopes import norm
from tapecheck.user.pairing import port_with_weights
from tapecheck.user.tracing.kinks import CONVENTIONS, rule_at

_ENTRIES_EXAMINED = 6


def compare(tf_fn: Callable[..., Any], jax_fn: Callable[..., Any], *args: Any) -> Comparison:
    """Differentiate both functions at `args`, under one random cotangent, and explain each gap.

    Each argument is `same`, `rounding`, `convention` with its rule, or `different` with the side
    that is right. The arguments may be of either framework or of NumPy, in nests. A weight that
    `tf_fn` captures is compared with the array that `jax_fn` closes over in its place.
    """
    if not (callable(tf_fn) and callable(jax_fn)):
        raise UsageError("compare takes a TensorFlow function, a JAX function, then arguments.")
    arrays = map_leaves(lambda _, leaf: _in_numpy(leaf), args)
    named = named_arguments(tf_fn, arrays)
    with np.errstate(all="ignore"), full_precision(), ExitStack() as cleanup:
        if any(getattr(leaf, "dtype", None) in ("float64", "complex128") for _, leaf in named):
            cleanup.enter_context(sixty_four_bits())
        mine = TensorFlowFunction(tf_fn, map_leaves(lambda _, leaf: _for_tensorflow(leaf), args))
        cleanup.callback(mine.restore)
        theirs, weights = port_with_weights(mine, jax_fn, arrays)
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
    for position, (_, leaf) in enumerate(named):
        if isinstance(leaf, np.ndarray) and leaf.dtype.kind in "iub":
            why = "Integers have no gradient: TensorFlow gives None, and JAX refuses them."
            found[position] = Difference(kind="convention", rule="INT-01", why=why)
    differences = [replace(found[k], name=named[k][0]) for k in sorted(found)] + captured
    left_out = [name for k, (name, x) in enumerate(named) if k not in found and could_be_input(x)]
    left_out += [
        x.name for i, x in enumerate(mine.leaves) if x.position is None and i not in weights
    ]
    return Comparison(differences, port.values, left_out)


def _in_numpy(leaf: Any) -> Any:
    value = unwrapped(leaf)
    if isinstance(value, tf.Tensor | tf.Variable):
        return np.asarray(value.numpy())
    return _for_tensorflow(leaf)


def _for_tensorflow(leaf: Any) -> Any:
    is_array = isinstance(leaf, jax.Array) and isinstance(leaf.dtype, np.dtype)
    return np.asarray(leaf) if is_array else leaf


class _Port:
    """Pairs hold TensorFlow's side first."""

    def __init__(self, pairs: Sequence[tuple[int, int]], *functions: Function) -> None:
        """`pairs` holds the index of each leaf that is compared, on both sides."""
        self._pairs, self._functions = pairs, functions
        self._rng = np.random.default_rng(0)
        if not pairs:
            raise UsageError("No argument holds real or complex numbers to differentiate by.")
        given = [[leaf.value for leaf in f.leaves] for f in functions]
        outputs = [evaluate(f.run, x, []) or [] for f, x in zip(functions, given, strict=True)]
        for name, f, x, y in zip(("TensorFlow", "JAX"), functions, given, outputs, strict=True):
            if not y:
                raise UsageError(f"The {name} function returns no real or complex {name} array.")
            if not is_repeatable(f, x, times=2):
                raise Undecided(f"Cannot compare: on the side of {name}, {RANDOM}.")
        self._eps = max(f.eps for f in functions)
        self._seeds = [draw_like(y, self._rng) for y in outputs[0]]
        self._yardsticks = [ValueOracle.of(f, []) for f in functions]
        self._points: Sequence[Point] = ()
        forms = [[(y.shape, y.dtype.kind == "c") for y in side] for side in outputs]
        shown = f"TensorFlow gives {show(outputs[0])} and JAX {show(outputs[1])}."
        if forms[0] != forms[1]:
            self.values = f"The outputs differ in number, shape or kind: {shown}"
            return
        self._points = self._at(given)
        eps = max(yardstick.eps for yardstick in self._yardsticks)
        same = agree(self._points[0].outputs, self._points[1].outputs, band(eps))
        self.values = "" if same or agree(outputs[0], outputs[1], 8 * self._eps) else shown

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
        if found.kind not in ("same", "rounding"):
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
        for function, yardstick, x in zip(self._functions, self._yardsticks, values, strict=True):
            outputs = yardstick(x, [])
            if outputs is None or [y.shape for y in outputs] != [c.shape for c in self._seeds]:
                return []
            points.append(Point(function, yardstick, x, [self._seeds], outputs))
        return points

    def _nearby(self) -> list[Point]:
        values = [list(point.values) for point in self._points]
        for i, j in self._pairs:
            x = values[0][i]
            shift = self._rng.uniform(0, 8 * np.sqrt(self._eps), x.shape) * sizes(x)
            shift = symmetrised(shift) if is_taken_as_symmetric(self._points[0], i) else shift
            values[0][i] = values[1][j] = np.asarray(widen(x) + shift, x.dtype)
        points = self._at(values)
        works = all(
            not _failure(p, 0) and np.isfinite(real_vector(p.outputs)).all() for p in points
        )
        return points if works else []

    def _one_sided(self, leaves: Sequence[int], failures: Sequence[str]) -> Difference:
        """At least one side has no usable gradient. The other is right only if it checks out."""
        verdicts: list[bool | None] = []
        for point, i, failure in zip(self._points, leaves, failures, strict=True):
            change = np.asarray(draw_like(point.values[i], self._rng) * sizes(point.values[i]))
            verdicts.append(False if failure else _is_right(judge(point, i, change, self._rng)))
        why = "A backward pass fails."
        return Difference(
            kind="different", why=why, right=_side(verdicts), tf=failures[0], jax=failures[1]
        )

    def _by_entries(self, points: Sequence[Point], leaves: Sequence[int]) -> Difference:
        if not points:
            return Difference(kind="same")
        a, b = (point.gradient[i] for point, i in zip(points, leaves, strict=True))
        if np.array_equal(a, b, equal_nan=True):
            why = "" if np.isfinite(a).all() else "Both gradients hold NaN or infinity."
            return Difference(kind="same", why=why)
        # Once the values are known to differ, a gap that rounding could explain need not be that.
        suspects = np.flatnonzero(apart(a, b, eps_of() if self.values else self._eps) & (a != b))
        gaps = np.nan_to_num(np.abs(a - b), nan=np.inf).ravel()
        by_size = suspects[np.argsort(-gaps[suspects], kind="stable")]
        spread = np.linspace(0, len(by_size) - 1, min(len(by_size), _ENTRIES_EXAMINED)).astype(int)
        gap, largest = (np.abs(x[np.isfinite(x)]).max(initial=0.0) for x in (a - b, a))
        why = f"The largest gap is {gap:.1e}, in entries up to {largest:.1e}."
        worst = Difference(kind="rounding", why=why)
        for entry in by_size[spread]:
            found = self._at_entry(points, leaves, int(entry))
            if found.kind == "different" and found.right:
                return found
            worst = found if found.rank > worst.rank else worst
        return worst

    def _at_entry(self, points: Sequence[Point], leaves: Sequence[int], entry: int) -> Difference:
        sides = list(zip(points, leaves, strict=True))
        point, i = sides[0]
        value = point.values[i]
        gap = (point.gradient[i] - points[1].gradient[leaves[1]]).flat[entry]
        change = np.zeros_like(widen(value))
        change.flat[entry] = sizes(value).flat[entry] * (1j if abs(gap.imag) > abs(gap.real) else 1)
        if not change.any():
            return Difference(kind="different", why="They differ at an entry that is not finite.")
        if is_taken_as_symmetric(point, i):
            change = symmetrised(change)
        at, length = describe_change(point.function.leaves[i].name, change)
        tf_slope, jax_slope = (f"{along(p.gradient[k], change) / length:.8g}" for p, k in sides)
        found = Difference(
            kind="different",
            entry=at,
            tf="None" if point.returned[i] is None else tf_slope,
            jax=jax_slope,
        )
        outcomes = [judge(p, k, change, self._rng) for p, k in sides]
        verdicts = list(map(_is_right, outcomes))
        if not self.values and None in verdicts and (kink := self._kink(sides, change, found)):
            return kink
        sound = all(isinstance(o, Match) or o == Doubt(ROUNDING) for o in outcomes)
        # Equal values are not enough: x and 2x meet at 0.
        if sound and _have_one_slope(sides, change):
            return Difference(kind="rounding")
        truths = [o.true.value / length + 0.0 for o in outcomes if isinstance(o, Gap)]
        doubts = [o.reason for o in outcomes if isinstance(o, Doubt)]
        if truths:
            why = "A gradient is not the derivative of its own function."
        elif doubts:
            why = f"Differences cannot settle it: {doubts[0]}."
        else:
            why = "The two functions are not the same, and each gradient fits its own."
        true = f"{truths[0]:.8g}" if truths else ""
        return replace(found, why=why, right=_side(verdicts), true=true)

    def _kink(
        self, sides: Sequence[tuple[Point, int]], change: Array, found: Difference
    ) -> Difference | None:
        point, i = sides[0]
        nudged = list(point.values)
        nudged[i] = widen(nudged[i]) + change * 4 * np.sqrt(self._eps)
        rule = rule_at(point.function, point.values, as_given(point.function, nudged))
        line = point.line({i: change})
        if not (rule or is_kink(line)):
            return None
        # Entries that are tied move together: only the sum of their gradients is constrained.
        value = point.values[i]
        tied = np.where(value == value[change != 0][0], change[change != 0][0], 0)
        verdicts = [is_subgradient(p, k, tied) for p, k in sides]
        if all(verdicts):
            kink = CONVENTIONS[rule] if rule else "a kink, where either slope will do"
            why = f"This is {kink}."
            return replace(found, kind="convention", rule=rule, why=why)
        why = "This is a kink, but a gradient lies outside the slopes on its two sides."
        return replace(found, why=why, right=_side(verdicts))


def _have_one_slope(sides: Sequence[tuple[Point, int]], change: Array) -> bool:
    a, b = (point.line({leaf: change}).best() for point, leaf in sides)
    if a is None or b is None or not a.contradicts(b):
        return True
    eps = max(point.yardstick.eps for point, _ in sides)
    return abs(a.value - b.value) <= band(eps) * norm(a.parts)


def _failure(point: Point, leaf: int) -> str:
    try:
        gradient, value = point.returned[leaf], point.values[leaf]
    except Exception as error:
        return describe(error)
    if gradient is not None and gradient.shape != value.shape:
        return f"a gradient of shape {gradient.shape} for an argument of shape {value.shape}"
    return ""


def _is_right(outcome: Match | Doubt | Gap) -> bool | None:
    return None if isinstance(outcome, Doubt) else isinstance(outcome, Match)


def _side(verdicts: Sequence[bool | None]) -> Side | None:
    match verdicts:
        case [True, True]:
            return "both"
        case [True, _]:
            return "tf"
        case [_, True]:
            return "jax"
        case [False, False]:
            return "neither"
        case _:
            return None
