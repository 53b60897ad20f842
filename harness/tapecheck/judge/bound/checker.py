"""The comparison of a subject's notes and results with the reference's balls, lane by lane."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

import reftape as tf
from reftape.dtypes import DType
from tapecheck.core.arrays import Array, widened
from tapecheck.core.showing import show
from tapecheck.core.verdict import Kind
from tapecheck.judge.bound.balls import FORMATS, RADII_ALLOWED, Ball, exact, lanes_of
from tapecheck.judge.bound.interceptor import Bounded, BoundInterceptor, StandIn
from tapecheck.judge.bound.result import BoundMismatch, BoundResult, Difference, Path, Reason
from tapecheck.script import Opaque, Raised, Returned, Sparse, Value

# The subject's value in each lane that is still being compared.
Found = dict[int, Value]

# A tolerance above this share of an answer's largest entry says too little to count as a pass...
_WIDE, _WIDE_IN_HALF_PRECISION = 0.01, 0.1
# ...unless the subject is this many eps from the reference anyway.
_CLOSE = 8


class BoundChecker:
    """Judges the outcomes of one script for the lanes of one carrier. They have the same notes."""

    def __init__(
        self,
        interceptor: BoundInterceptor,
        outcomes: Sequence[Returned | Raised],
        *,
        is_eager_tape: bool,
        none_is_zero: bool | Collection[Any],
    ) -> None:
        self._interceptor = interceptor
        self._outcomes = outcomes
        self._is_eager_tape = is_eager_tape
        self._none_is_zero = none_is_zero if is_eager_tape else True
        self._notes: defaultdict[str, list[list[Value]]] = defaultdict(list)
        noted = [each.notes if isinstance(each, Returned) else () for each in outcomes]
        for row in zip(*noted, strict=True):
            self._notes[row[0][0]].append([value for _, value in row])
        self._notes_seen: Counter[str] = Counter()
        self._mismatches: dict[int, BoundMismatch] = {}
        self._reasons: defaultdict[int, set[Reason]] = defaultdict(set)
        self._leaves: defaultdict[Path, list[tuple[Ball, DType, Array]]] = defaultdict(list)

    def note(self, name: str, value: Any) -> Any:
        """Check a forward value, then go on from the subject's own: it is the *anchor*."""
        if isinstance(value, tf.Variable):
            return value
        occurrence = self._notes_seen[name]
        self._notes_seen[name] += 1
        reported = self._notes[name]
        if occurrence >= len(reported) or not isinstance(value, tf.Tensor):
            return value
        arrays = reported[occurrence]
        if not isinstance(arrays[0], np.ndarray) or value.dtype not in FORMATS:
            return value
        note = (name, occurrence)
        if self._fits(value, range(len(arrays)), arrays[0], note=note):
            anchors = lanes_of(arrays)
            self._check(self._interceptor.ball_of(value), value.dtype, anchors, note=note)
            if isinstance(value, Bounded):
                value.ball = exact(anchors, FORMATS[value.dtype])
        return value

    def raised(self, error: Exception) -> None:
        name = type(error).__name__
        for lane, outcome in enumerate(self._outcomes):
            if isinstance(outcome, Returned) or name not in outcome.types:
                self._ends_otherwise(lane, f"raises {name}", name)

    def returned(self, result: Any) -> None:
        found: Found = {}
        for lane, outcome in enumerate(self._outcomes):
            if isinstance(outcome, Returned):
                found[lane] = outcome.value
            else:
                self._ends_otherwise(lane, "a result")
        self._walk(result, found, ())
        for leaves in self._leaves.values():
            self._weigh(leaves)

    def ruling(self, lane: int) -> BoundResult:
        ops_run = self._interceptor.forward_ops
        if lane in self._mismatches:
            return BoundResult(status="fail", mismatch=self._mismatches[lane], ops_run=ops_run)
        reasons = self._reasons[lane]
        if self._interceptor.is_unbounded:
            reasons.add("unbounded")
        if self._interceptor.in_doubt[lane]:
            reasons.add("branch")
        if not reasons:
            return BoundResult(status="pass", ops_run=ops_run)
        reason = min(reasons, key=get_args(Reason).index)
        return BoundResult(status="inconclusive", reason=reason, ops_run=ops_run)

    def _fail(self, lane: int, mismatch: BoundMismatch) -> None:
        outcome = self._outcomes[lane]
        is_in_doubt = self._interceptor.in_doubt[lane] or self._interceptor.is_unbounded
        # No branch that rounding could choose ends in an internal error.
        if not is_in_doubt or (isinstance(outcome, Raised) and outcome.kind == "device"):
            self._mismatches.setdefault(lane, mismatch)

    def _ends_otherwise(self, lane: int, expected: str, raises: str | None = None) -> None:
        """One of the two raised, and the other did not raise the same."""
        outcome = self._outcomes[lane]
        kind: Kind = "raises" if isinstance(outcome, Raised) else "wrong"
        found = f"raises {outcome.types[0]}" if isinstance(outcome, Raised) else show(outcome.value)
        mismatch = BoundMismatch(kind=kind, what="exception", expected=expected, observed=found)
        self._fail(lane, replace(mismatch, raises=raises))

    def _differs(
        self, lane: int, what: Difference, expected: str, found: Value, condition: str, **rest: Any
    ) -> None:
        mismatch = BoundMismatch(what=what, expected=expected, observed=show(found), **rest)
        self._fail(lane, replace(mismatch, condition=condition))

    def _is_lenient(self, path: Path) -> bool:
        if isinstance(self._none_is_zero, bool):
            return self._none_is_zero
        return bool(path) and path[0] in self._none_is_zero

    def _walk(self, expected: Any, found: Found, path: Path) -> None:
        if isinstance(expected, StandIn):
            expected = expected.tensor
        elif isinstance(expected, tf.Variable):
            expected = expected.stored
        elif isinstance(expected, np.ndarray | np.generic):
            expected = tf.constant(expected)
        if tf.nest.is_nested(expected):
            self._walk_nest(expected, found, path)
        elif tf.is_tensor(expected):
            self._walk_tensor(expected, found, path)
        elif expected is None:
            self._walk_none(found, path)
        else:
            for lane, value in found.items():
                if repr(value) != repr(expected):
                    condition = f"{{}} == {expected!r}"
                    self._differs(lane, "value", repr(expected), value, condition, path=path)

    def _walk_nest(self, expected: Any, found: Found, path: Path) -> None:
        is_mapping = isinstance(expected, Mapping)
        keys = list(expected) if is_mapping else list(range(len(expected)))
        kind: Any = dict if is_mapping else list if isinstance(expected, list) else tuple
        alike = {}
        for lane, value in found.items():
            # Tracing sorts a dict, and JAX has its own ways with lists and tuples.
            if is_mapping:
                order = list if self._is_eager_tape else set
                fits = isinstance(value, dict) and order(value) == order(keys)
            else:
                kinds = kind if self._is_eager_tape else list | tuple
                fits = isinstance(value, kinds) and len(value) == len(keys)
            if fits:
                alike[lane] = value
                continue
            outline = f"list({{}}) == {keys!r}" if is_mapping else f"len({{}}) == {len(keys)}"
            condition = f"isinstance({{}}, {kind.__name__}) and {outline}"
            wanted = f"a {kind.__name__} of {keys if is_mapping else len(keys)}"
            self._differs(lane, "structure", wanted, value, condition, path=path)
        for key in keys:
            items = {lane: nest[key] for lane, nest in alike.items()}
            self._walk(expected[key], items, (*path, key))

    def _walk_none(self, found: Found, path: Path) -> None:
        for lane, value in found.items():
            if value is None or (isinstance(value, Opaque) and self._is_lenient(path)):
                continue
            is_dense = isinstance(value, np.ndarray)
            has_numbers = is_dense or (isinstance(value, Sparse) and _is_sound(value))
            if not (self._is_lenient(path) and has_numbers):
                self._differs(lane, "none", "None", value, "{} is None", path=path)
                continue
            numbers = _dense(value)
            if not np.isfinite(numbers).all() and self._is_excused(lane, is_finite=False):
                self._reasons[lane].add("range")
            elif numbers.any():
                condition = f"{{}} is None or not {_as_array(value)}.any()"
                self._differs(lane, "value", "None or zeros", value, condition, path=path)

    def _walk_tensor(self, expected: Any, found: Found, path: Path) -> None:
        is_sparse = isinstance(expected, tf.IndexedSlices)
        tensor = tf.convert_to_tensor(expected)
        if tensor.dtype not in FORMATS:
            self._interceptor.is_unbounded = True
            return
        ball = tensor.claim if isinstance(tensor, Bounded) else self._interceptor.ball_of(tensor)
        is_lenient = self._is_lenient(path)
        minds_sparsity = not is_lenient and not self._interceptor.slices_travelled
        arrays: dict[int, Array] = {}
        for lane, value in found.items():
            if is_lenient and (value is None or isinstance(value, Opaque)):
                arrays[lane] = np.zeros(tensor.shape)
            elif not isinstance(value, np.ndarray | Sparse):
                wanted = _shown(ball, lane, tensor.dtype)
                if value is None:
                    self._differs(lane, "none", wanted, value, "{} is not None", path=path)
                else:
                    condition = "hasattr({}, 'numpy') or hasattr({}, '__array__')"
                    self._differs(lane, "structure", wanted, value, condition, path=path)
            elif isinstance(value, Sparse) and not _is_sound(value):
                condition = (
                    f"np.asarray({{}}.values).shape == (*np.asarray({{}}.indices).shape, "
                    f"*{tensor.shape[1:]}) "
                    f"and set(np.asarray({{}}.indices).flat) <= set(range({sum(tensor.shape[:1])}))"
                )
                self._differs(lane, "structure", "slices that fit", value, condition, path=path)
            elif minds_sparsity and isinstance(value, Sparse) != is_sparse:
                wanted = "IndexedSlices" if is_sparse else "a dense tensor"
                condition = f"{'' if is_sparse else 'not '}hasattr({{}}, 'indices')"
                self._differs(lane, "sparsity", wanted, value, condition, path=path)
            elif self._fits(tensor, [lane], value, path=path):
                arrays[lane] = _dense(value) if isinstance(value, Sparse) else value
        if arrays:
            # A lane that has already failed is given the reference's value, and so no second say.
            lanes = range(len(self._outcomes))
            numbers = lanes_of([arrays[n] if n in arrays else _lane(ball.value, n) for n in lanes])
            self._check(ball, tensor.dtype, numbers, found, path=path)
            self._leaves[path[:1]].append((ball, tensor.dtype, numbers))

    def _fits(
        self, expected: tf.Tensor, lanes: Sequence[int], value: Array | Sparse, **place: Any
    ) -> bool:
        dtype = value.values.dtype if isinstance(value, Sparse) else value.dtype
        what: Difference
        if dtype != expected.value.dtype:
            what, wanted = "dtype", expected.dtype.name
            condition = f"{_as_array(value)}.dtype.name == {wanted!r}"
        elif value.shape != expected.value.shape:
            what, wanted = "shape", f"shape {expected.shape}"
            condition = f"{_as_array(value)}.shape == {expected.shape}"
        else:
            return True
        for lane in lanes:
            self._differs(lane, what, wanted, value, condition, **place)
        return False

    def _check(
        self, ball: Ball, dtype: DType, numbers: Array, found: Found | None = None, **place: Any
    ) -> None:
        """Fail each lane that has an entry outside a finite tolerance."""
        tolerance = RADII_ALLOWED * ball.radius
        inside = np.abs(numbers - ball.value) <= tolerance
        if inside.all():
            return
        outside = ~inside & np.isfinite(ball.value + tolerance)
        for lane in np.flatnonzero(outside.any(tuple(range(outside.ndim - 1)))).tolist():
            entries, wrong = numbers[..., lane], outside[..., lane]
            if (wrong & np.isfinite(entries)).any():
                wrong = wrong & np.isfinite(entries)
            at = tuple(np.argwhere(wrong)[0].tolist())
            is_finite = bool(np.isfinite(entries[at]))
            # A noted value is one op away from anchors, and its radius sees all that op's limits.
            if self._is_excused(lane, is_finite=is_finite or "note" in place):
                self._reasons[lane].add("range")
                continue
            value = entries.astype(dtype.as_numpy_dtype) if found is None else found[lane]
            right, allowed = (_lane(part, lane)[at].item() for part in (ball.value, tolerance))
            entry = f"{type(right).__name__}({_as_array(value)}{list(at) or ''})"
            condition = f"abs({entry} - {right!r}) <= {allowed!r}"
            if value is None:
                condition = f"{{}} is not None and {condition}"
            wanted = f"{_shown(ball, lane, dtype)}, within {allowed:.2g}"
            wanted += f" at {list(at)}" if at else ""
            kind = "wrong" if is_finite else "nonfinite"
            self._differs(lane, "value", wanted, value, condition, kind=kind, **place)

    def _is_excused(self, lane: int, *, is_finite: bool) -> bool:
        """Whether a number outside its tolerance may come of a limit that the radius cannot see."""
        interceptor = self._interceptor
        if not is_finite:
            return bool(interceptor.strained()[lane] or interceptor.on_edge()[lane])
        # These subjects form powers and products that the dialect's formulas do not follow.
        regroups = interceptor.is_compiled or (interceptor.is_nested and not self._is_eager_tape)
        return regroups and bool(interceptor.strained()[lane])

    def _weigh(self, leaves: Sequence[tuple[Ball, DType, Array]]) -> None:
        """Find the lanes in which the leaves of one answer were not really checked."""
        largest = np.zeros(1)
        for (value, radius), _, _ in leaves:
            sizes = np.where(np.isfinite(value + radius), np.abs(value), 0)
            largest = np.maximum(largest, sizes.max(tuple(range(value.ndim - 1)), initial=0))
        for (value, radius), dtype, numbers in leaves:
            eps = FORMATS[dtype].eps
            share = _WIDE_IN_HALF_PRECISION if eps > 1e-4 else _WIDE
            is_narrow = RADII_ALLOWED * radius <= share * largest
            if is_narrow.all():
                continue
            is_close = np.abs(numbers - value) <= _CLOSE * eps * np.abs(value)
            tests: dict[Reason, Array] = {
                "undefined": ~np.isfinite(value),
                "range": ~np.isfinite(radius),
                "wide": ~(is_narrow | is_close),
            }
            for reason, entries in tests.items():
                lanes = np.broadcast_to(entries, numbers.shape).any(tuple(range(value.ndim - 1)))
                for lane in np.flatnonzero(lanes).tolist():
                    self._reasons[lane].add(reason)


def _lane(array: Array, lane: int) -> Array:
    return array[..., lane if array.shape[-1] > 1 else 0]


def _shown(ball: Ball, lane: int, dtype: DType) -> str:
    return show(_lane(ball.value, lane).astype(dtype.as_numpy_dtype))


def _is_sound(slices: Sparse) -> bool:
    """Whether they can be added up at all."""
    indices, shape = slices.indices, slices.shape
    fits = bool(shape) and slices.values.shape == (*indices.shape, *shape[1:])
    return (
        fits and indices.dtype.kind in "iu" and bool(((indices >= 0) & (indices < shape[0])).all())
    )


def _dense(value: Array | Sparse) -> Array:
    """In double precision, so that adding up slices brings no rounding of ours."""
    if isinstance(value, Sparse):
        return replace(value, values=widened(value.values)).dense()
    return widened(value)


def _as_array(value: Value) -> str:
    return "np.asarray(tf.convert_to_tensor({}))" if isinstance(value, Sparse) else "np.asarray({})"
