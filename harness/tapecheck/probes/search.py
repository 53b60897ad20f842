"""Looking for defects in one op, a short visit at a time."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.ops.row import COMPLEX, HALF, Op
from tapecheck.ops.table import resolve
from tapecheck.ops.usual import is_usual
from tapecheck.probes.batch import Batch
from tapecheck.probes.data import Probe
from tapecheck.probes.limits import DECLINES
from tapecheck.probes.methods import METHODS
from tapecheck.probes.plan import at_shape, draw_batch, sparing_survey, survey
from tapecheck.probes.printer import ProbePrinter, applies, expression
from tapecheck.probes.shrinking import Shrinker
from tapecheck.probes.trial import examine
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Host

# Rough CPU milliseconds. They only decide how batches are dealt to visits, which must not depend
# on a clock: any worker can be given any visit.
_VISIT, _PROBE, _TRACE, _COMPILE = 300, 4, 50, 120
# A slow compiler's errors are in indices more than in formulas, so those ops count as cheaper.
_SLOW_COMPILE, _SLOW_COMPILE_IF_SHAPED = 9000, 3000
# By order: so many more inputs cost less than compiling their script did.
_EFFORT_ONCE_COMPILED, _EFFORT_IF_SLOWLY = {1: 28, 2: 24}, {1: 192, 2: 64}
# Of a defect in an op that most models use: as they differentiate it, and in any other way.
_WORTH_IN_TRAINING, _WORTH_IF_USUAL = 8, 2
# A factor for what training meets: an ill-conditioned matrix, and a real size in half precision.
_WORTH_OF_REAL_INPUTS = 3
# What forward mode shows at the second order is mostly another sign of a defect of a plainer way.
_WORTH_IF_NESTED = 0.1


class Visit(NamedTuple):
    aspect: str
    """What its batches share: a way, a dtype, and a kind of input and of call."""
    seconds: float
    """A rough estimate."""
    worth: float = 1
    """Of a defect that it finds."""
    batches: int = 1


_FIRST = "first"
AT_RANDOM = Visit("random", _VISIT / 1000)


def visit(host: Host, op: str, number: int, seed: int, scope: Scope, budget: SearchBudget) -> None:
    """Visits count from 0. The first work through the op's survey; later ones draw at random."""
    row = resolve(op)
    wanted = _dtypes(row, scope)
    # With none of them, the probes say that they are unsupported.
    dtypes = [dtype for dtype in wanted if not host.lacks([f"dtype:{dtype}"])] or wanted
    if not dtypes or budget.spent:
        return
    rng = random.Random(f"{seed}/{row.name}/{number}")
    shrinker = Shrinker(host, scope, budget)
    shapes = [shape for name, shape in scope.shapes if name == row.name]
    own = at_shape(row, shapes[number % len(shapes)], dtypes, rng) if shapes else []
    for batch in (*own, *_batches(row, dtypes, number, host.subject, rng)):
        if budget.overdrawn:
            return
        _try(_filled(batch, host.subject).probes(rng), host, shrinker, budget)


def survey_visits(op: str, subject: Subject, scope: Scope) -> list[Visit]:
    """Those that try each of the op's calls, dtypes and ways at least once, by their numbers."""
    row = resolve(op)
    dtypes = _dtypes(row, scope)
    visits = _dealt(row, dtypes, subject) if dtypes and applies(row, subject) else []
    seconds = [sum(_cost(batch, subject) for batch in batches) / 1000 for batches in visits]
    aspects = [_FIRST, *(_aspect(batches[0]) for batches in visits[1:])]
    worths = (_worth(batches[0]) for batches in visits)
    return list(map(Visit, aspects, seconds, worths, map(len, visits)))


def _worth(batch: Batch) -> float:
    if batch.way in ("forward_over_forward", "forward_over_reverse"):
        return _WORTH_IF_NESTED
    if not is_usual(batch.op.name):
        return _WORTH_OF_REAL_INPUTS if batch.points == "conditioned" else 1
    if batch.way != "gradient" or batch.dtype in COMPLEX:
        return _WORTH_IF_USUAL
    is_at_size = batch.new_call == "long" or batch.op.is_large(batch.call)
    return _WORTH_IN_TRAINING * (_WORTH_OF_REAL_INPUTS if is_at_size and batch.dtype in HALF else 1)


def _aspect(batch: Batch) -> str:
    op, call = batch.op, batch.call
    dtype = "half" if batch.dtype in HALF else "complex" if batch.dtype in COMPLEX else batch.dtype
    stored = "first" if call == op.calls[0] else "large" if op.is_large(call) else "other"
    return "/".join([batch.way, dtype, batch.points, batch.new_call or stored])


def _dtypes(op: Op, scope: Scope) -> list[str]:
    if scope.ops and op.name not in scope.ops:
        return []
    return [dtype for dtype in op.dtypes if not scope.dtypes or dtype in scope.dtypes]


def _cost(batch: Batch, subject: Subject) -> float:
    printer = subject.framework.part(ProbePrinter)
    if printer is None or expression(printer, batch.op, batch.call) is None:
        return _PROBE
    cost = batch.size * _PROBE * min(batch.work, 16)
    if subject.is_slow:
        is_shaped = batch.op.rule and not batch.op.elementwise
        cost += _SLOW_COMPILE_IF_SHAPED if is_shaped else _SLOW_COMPILE
    elif subject.compiles:
        cost += _COMPILE
    elif subject.mode != "eager":
        cost += _TRACE
    return cost + _TRACE * printer.overhead(METHODS[batch.way])


def _dealt(op: Op, dtypes: Sequence[str], subject: Subject) -> list[list[Batch]]:
    """The first visit has the survey's most telling batches. Each later one has one aspect."""
    if subject.is_slow:
        return [[batch] for batch in sparing_survey(op, dtypes)]
    visits: list[list[Batch]] = []
    latest: dict[str, list[Batch]] = {}
    room: dict[str, float] = {}
    for batch in survey(op, dtypes, frugal=subject.compiles):
        cost = _cost(batch, subject)
        is_leading = not visits or (len(visits) == 1 and room[_FIRST] >= cost / 2)
        aspect = _FIRST if is_leading else _aspect(batch)
        if room.get(aspect, 0) < cost / 2:
            latest[aspect], room[aspect] = [], _VISIT
            visits.append(latest[aspect])
        latest[aspect].append(batch)
        room[aspect] -= cost
    return visits


def _batches(
    op: Op, dtypes: Sequence[str], number: int, subject: Subject, rng: random.Random
) -> list[Batch]:
    visits = _dealt(op, dtypes, subject)
    if number < len(visits):
        return visits[number]
    drawn = [draw_batch(op, dtypes, rng)]
    while sum(_cost(batch, subject) for batch in drawn) < _VISIT * 2 / 3:
        drawn.append(draw_batch(op, dtypes, rng))
    return drawn


def _filled(batch: Batch, subject: Subject) -> Batch:
    """A Jacobian gains nothing by it, since it is traced anew for every input."""
    way = METHODS[batch.way]
    if not subject.compiles or way.gives == "pairs":
        return batch
    efforts = _EFFORT_IF_SLOWLY if subject.is_slow else _EFFORT_ONCE_COMPILED
    return replace(batch, effort=max(batch.effort, efforts[way.order]))


def _try(probes: list[Probe], host: Host, shrinker: Shrinker, budget: SearchBudget) -> None:
    # A script that cannot be traced would be traced again for each input. The plain one finds out.
    pilot, *rest = probes
    results = examine([pilot], host)
    last = results[0][-1]
    if last.reason.startswith(DECLINES) and len(pilot.sources) > 1 and len(results[0]) == 1:
        # A subject that declines a function's parameters may still differentiate its argument.
        _try([probe.but(sources=probe.sources[-1:]) for probe in probes], host, shrinker, budget)
    if last.status == "unsupported" or last.symptom.startswith("raises"):
        has_first_order = len(results[0]) == 2
        rest = [probe.but(way=last.way.inner) for probe in rest] if has_first_order else []
    if last.symptom == "timeout":
        rest = []  # Each would take the whole limit too.
    if rest:
        results += examine(rest, host)

    causes: dict[str, str] = {}  # What each is called once it is shrunk.
    for probe, orders in zip([pilot, *rest], results, strict=True):
        if budget.overdrawn:
            return
        for judged in orders:
            if judged.failure and judged.cause not in causes:
                causes[judged.cause] = shrinker.settle(judged)
        budget.record(probe, [one.amended(cause=causes.get(one.cause)).verdict for one in orders])
