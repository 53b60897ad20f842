"""The order in which an op's probes are tried."""

import itertools
import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tapecheck.ops.row import COMPLEX, HALF, Call, Op, Shape
from tapecheck.ops.table import resolve
from tapecheck.ops.usual import is_usual
from tapecheck.probes.batch import Batch
from tapecheck.probes.calls import example
from tapecheck.probes.conditioning import has_condition
from tapecheck.probes.data import Probe
from tapecheck.probes.methods import METHODS, MethodName
from tapecheck.probes.traits import call_traits

_WEIGHTS_OF_WAYS: dict[MethodName, int] = {
    "second": 10,
    "gradient": 1,
    "forward": 2,
    "forward_over_forward": 1,
    "forward_over_reverse": 1,
    "jacobian": 2,
    "jacobian_loop": 1,
}
# Each with its effort. A Jacobian is traced anew for every input.
_OTHER_MACHINERY: list[tuple[MethodName, int]] = [("forward", 1), ("jacobian", 0)]
# Of a sample's threes. A second derivative triples what JAX has to compile.
_SHARE_OF_SECOND_ORDER = 1 / 3
_SHARE_OF_CONDITIONED = 1 / 4
# A vanishing gradient and a scaled loss, in the dtypes that have room for them.
_COTANGENT_EXPONENTS = (-40, 24)
_ROOMY = ("float64", "float32", "complex128")
_MOST_ENTRIES_OF_A_STEP = 2**17
# A defect may show in only one drawn call of thirty, which one round often misses.
_ROUNDS_IF_USUAL = 3


def _first(dtypes: Sequence[str], *preferred: str) -> list[str]:
    return [dtype for dtype in preferred if dtype in dtypes][:1]


def _conditioned(start: Batch, dtypes: Sequence[str]) -> list[Batch]:
    """In the call with the most entries, since cutoffs for small singular values grow with it."""
    calls = [call for call in start.op.calls if has_condition(start.op, call)]
    if not calls:
        return []
    call = max(calls, key=lambda call: math.prod(call.shapes[0][-2:]))
    return [replace(start, call=call, dtype=d, points="conditioned", effort=80) for d in dtypes]


def _calls_to_draw(op: Op) -> int:
    """A shape seldom matters to an elementwise op, unless it broadcasts."""
    if op.rule is None or (op.elementwise and (len(op.operands) == 1 or op.slowness > 1)):
        return 0
    return 2 if op.elementwise else 32 if op.exact else 6


def _drawn(start: Batch, dtypes: Sequence[str], *, frugal: bool) -> list[Batch]:
    """Gradients of small calls, every fourth in float32, and of long ones in half precision."""
    op, start = start.op, replace(start, way="gradient", points="drawn", effort=0)
    rounds = _ROUNDS_IF_USUAL if is_usual(op.name) and not frugal else 1
    count = min(_calls_to_draw(op), 6) if frugal else _calls_to_draw(op) * rounds
    turns = itertools.cycle([start.dtype] * 3 + _first(dtypes, "float32"))
    small = [
        replace(start, dtype=dtype, new_call="small") for dtype in itertools.islice(turns, count)
    ]
    halves = [dtype for dtype in dtypes if dtype in HALF and op.accumulates]
    long = [replace(start, dtype=dtype, new_call="long") for dtype in halves]
    # A curved op is evaluated over balls, which take far longer.
    return small + long * (1 if op.curved else 3 * rounds)


def _suited(batch: Batch) -> Batch:
    """Without a definition, half precision is probed as mixed precision trains: by a gradient."""
    is_mixed = batch.op.exact is None and batch.dtype in HALF
    return replace(batch, way="gradient") if is_mixed else batch


def _errs_by_call(op: Op) -> bool:
    """Whether its rule is likelier to be wrong for some shape or argument than for some number."""
    if op.exact is None:
        return op.rule is not None and not op.elementwise
    return op.is_linear or op.selects or (bool(op.large or op.accumulates) and not op.curved)


def _at_other_points(start: Batch, dtypes: Sequence[str]) -> list[Batch]:
    """In the other dtypes, at the ends of their ranges, and for each source alone."""
    op, others = start.op, [dtype for dtype in dtypes if dtype != start.dtype]
    extreme = replace(start, points="range", effort=36)
    scaled = replace(extreme, exponents=_COTANGENT_EXPONENTS)
    narrow = _first(others, "float32")
    # An argument of an elementwise op chooses another formula, which has extremes of its own.
    formulas = {repr(x.args): x for x in op.calls[::-1] if op.elementwise}
    formulas.pop(repr(start.call.args), None)
    return [
        *(replace(scaled, dtype=dtype) for dtype in narrow),
        # An optional operand is empty in the calls that leave it out.
        *(
            replace(start, call=calls[0], sources=(name,), points="special", effort=16)
            for i, name in enumerate(op.names)
            if len(op.names) > 1 and (calls := [c for c in op.calls if math.prod(c.shapes[i])])
        ),
        *(replace(start, dtype=d, points="special", effort=10) for d in _first(others, *COMPLEX)),
        *(replace(scaled, call=x, dtype=dtype) for x in formulas.values() for dtype in narrow),
        *(replace(extreme, dtype=dtype) for dtype in _first(others, "complex64")),
        *(replace(extreme, dtype=dtype, effort=20) for dtype in others if dtype in HALF),
    ]


def _in_other_calls(start: Batch, dtypes: Sequence[str], *, frugal: bool) -> list[Batch]:
    """A row without a definition stores few calls, so there the drawn ones lead."""
    op, others = start.op, start.op.calls[1:]
    few = replace(start, points="special", effort=4)
    usual = replace(start, effort=24) if op.moderate else few
    halves = [] if frugal else _first(dtypes, *HALF)
    stored = [
        *(
            replace(few, call=call, way="gradient", dtype=dtype)
            for call in op.large
            for dtype in (*_first(dtypes, *HALF[::-1]), *_first(dtypes, "float32", "float64"))
            if dtype in op.large_dtypes
        ),
        *(replace(usual, call=call) for call in others),
        *(replace(few, call=x, way="gradient", dtype=d, effort=0) for d in halves for x in others),
    ]
    drawn = _drawn(start, dtypes, frugal=frugal)
    return stored + drawn if op.exact else drawn + stored


def _can_wait(batch: Batch) -> bool:
    """Second derivatives tell too much at extreme points, and in a complex elementwise op."""
    is_telling = batch.points == "range" or (batch.op.elementwise and batch.dtype in COMPLEX)
    return batch.way == "second" and not is_telling


def survey(op: Op, dtypes: Sequence[str], *, frugal: bool = False) -> list[Batch]:
    """Each call, dtype, source and way, at the listed points. The most telling batches lead.

    For a subject that compiles, `frugal` puts off most second derivatives, which cost it most.
    """
    main = _first(dtypes, "float64", "float32", "complex128", *dtypes)[0]
    first, *others = op.calls
    # Differences of the second order cost ten times the first's, so those rows get a few, later.
    start = Batch(op, first, main, "gradient" if op.moderate else "second", op.names, "listed", 12)
    complex_dtype = [dtype for dtype in _first(dtypes, *COMPLEX) if dtype != main]
    reals = [dtype for dtype in ("float32", main) if dtype in dtypes]
    few = replace(start, points="special", effort=4)

    def each_call(calls: Iterable[Call], how: MethodName, dtype: str, effort: int) -> list[Batch]:
        return [replace(few, call=call, way=how, dtype=dtype, effort=effort) for call in calls]

    points, calls = _at_other_points(start, dtypes), _in_other_calls(start, dtypes, frugal=frugal)
    variants = calls + points if _errs_by_call(op) else points + calls
    put_off = [batch for batch in variants if frugal and _can_wait(batch)]
    batches = [
        # Where nothing is compiled, one look at every call costs less than the first's points.
        *([] if frugal else each_call(others, "gradient", main, 0)),
        replace(start, effort=56, exponents=_COTANGENT_EXPONENTS * (main in _ROOMY)),
        *_conditioned(replace(start, way="gradient"), list(dict.fromkeys(reals))),
        *(replace(batch, way="gradient") if batch in put_off else batch for batch in variants),
        *(each_call(op.calls, "second", main, 8) if op.moderate else []),
        replace(few, way="forward", effort=10),
        replace(few, way="jacobian", effort=0),
        *put_off,
        *(
            replace(few, call=call, way=how, effort=effort)
            for call in others
            for how, effort in _OTHER_MACHINERY
        ),
        *(batch for d in complex_dtype for batch in each_call(others, "second", d, 1)),
        replace(few, way="forward_over_forward", effort=8),
        replace(few, way="forward_over_reverse"),
        replace(few, way="jacobian_loop", effort=1),
        *(replace(few, way="forward", dtype=dtype) for dtype in complex_dtype),
    ]
    return list(map(_suited, batches))


def sparing_survey(op: Op, dtypes: Sequence[str]) -> list[Batch]:
    """For a compiler that takes seconds over each script. Gradients in the dtype that models use,
    and the most unusual calls first: it goes wrong in options and at edges."""
    dtype = _first(dtypes, "float32", *dtypes)[0]
    calls = [call for call in reversed(op.calls) if "empty" not in call_traits(op, call)]
    stored = [Batch(op, call, dtype, "gradient", op.names, "listed", 12) for call in calls]
    return [*stored, *_drawn(stored[0], dtypes, frugal=True)] if stored else []


def at_shape(op: Op, shape: Shape, dtypes: Sequence[str], rng: random.Random) -> list[Batch]:
    """A drawn call whose first operand has this shape, if such a call can be judged."""
    if not op.takes(shape) or math.prod(shape) > _MOST_ENTRIES_OF_A_STEP // (1 + 15 * op.curved):
        return []
    call = example(op.calls_on(shape), rng)
    if op.is_large(call):
        dtypes = [dtype for dtype in dtypes if dtype in op.large_dtypes and op.accumulates]
    return [Batch(op, call, dtype, "gradient", op.names, "drawn", 4) for dtype in dtypes]


def draw_batch(op: Op, dtypes: Sequence[str], rng: random.Random) -> Batch:
    names = op.names
    call = rng.choice([op.calls[0], *op.calls])
    filled = [name for name, shape in zip(names, call.shapes, strict=True) if math.prod(shape)]
    sources = (rng.choice(filled),) if filled and rng.random() < 0.5 else names
    large = [dtype for dtype in dtypes if dtype in op.large_dtypes]
    if op.large and large and rng.random() < 0.1:
        return Batch(op, rng.choice(op.large), rng.choice(large), "gradient", sources, "drawn", 0)
    if op.accumulates and large and rng.random() < (0.02 if op.curved else 0.1):
        return Batch(op, call, rng.choice(large), "gradient", sources, "drawn", 0, new_call="long")
    exact = [dtype for dtype in dtypes if dtype in ("float32", "float64")]
    way = rng.choices(list(_WEIGHTS_OF_WAYS), list(_WEIGHTS_OF_WAYS.values()))[0]
    dtype = rng.choice([*dtypes, *exact])
    effort = 1 if METHODS[way].gives == "pairs" else 24
    if has_condition(op, call) and dtype in exact and rng.random() < _SHARE_OF_CONDITIONED:
        return Batch(op, call, dtype, "gradient", sources, "conditioned", 24)
    batch = _suited(Batch(op, call, dtype, way, sources, "drawn", effort))
    if _calls_to_draw(op) and rng.random() < (0.1 if op.elementwise else 0.6):
        # The call is what is new, so it gets few inputs, and is as often a plain gradient as not.
        way = rng.choice(["gradient", batch.way])
        return replace(batch, way=way, effort=min(effort, 4), new_call="small")
    return batch


def sample(op: str, count: int, seed: int) -> list[Probe]:
    """A few probes of an op for a fixed corpus.

    They come in threes that share a call and a dtype, so that JAX compiles little: gradients at a
    plain and at a special point, then a second derivative or a gradient at an extreme point.
    """
    row = resolve(op)
    rng = random.Random(f"{row.name}/{seed}")
    dtypes = [dtype for dtype in ("float64", "float32", "complex128") if dtype in row.dtypes]
    # Some kernels leave the gradient of an empty call uninitialised, and a corpus must repeat.
    calls = [call for call in row.calls if "empty" not in call_traits(row, call)]
    probes: dict[Probe, None] = {}
    while len(probes) < count:
        call = rng.choice(calls) if probes else row.calls[0]
        batch = Batch(row, call, rng.choice(dtypes), "gradient", row.names, "special", 6)
        ordinary, *special = batch.probes(rng)
        if rng.random() < _SHARE_OF_SECOND_ORDER:
            third = ordinary.but(way="second")
        else:
            third = replace(batch, points="extreme").probes(rng)[-1]
        probes |= dict.fromkeys([ordinary, rng.choice(special or [ordinary]), third])
    return list(probes)[:count]
