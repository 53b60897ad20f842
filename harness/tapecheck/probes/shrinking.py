"""Taking from a failing probe all that its defect does not depend on.

What is left names the cause. So this is a fixed series of ablations, which ends at the same traits
from any probe of one defect, and it stops as soon as the cause is one that was seen before.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from tapecheck.core.arrays import Array, real_dtype
from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.ops.row import COMPLEX, Call
from tapecheck.probes.calls import loss_exponent, smaller_than
from tapecheck.probes.data import Probe
from tapecheck.probes.draws import is_drawable
from tapecheck.probes.failures import Judged
from tapecheck.probes.traits import call_traits, input_class, is_extreme
from tapecheck.probes.trial import BAD_NUMBERS, curve_of, worst
from tapecheck.probes.values import (
    HUGE,
    TINY,
    are_finite,
    freeze,
    holding,
    is_matrix,
    plain,
    plain_numbers,
)
from tapecheck.subject.supervisor import Host

# Beyond this many entries, operands are simplified as wholes only.
_MOST_ENTRIES = 20


class Shrinker:
    def __init__(self, host: Host, scope: Scope, budget: SearchBudget) -> None:
        self._host, self._scope, self._budget = host, scope, budget
        self._judged = cache(partial(worst, host=host))

    def settle(self, witness: Judged) -> str:
        """Report the defects that a failing probe shows, if they are news. Gives one's cause."""
        if not witness.probe.is_large:
            witness = self._first(witness, [witness.probe.but(exponent=0)])
        if not witness.is_grave:
            # Its cause is the op alone, so nothing is worth compiling, unless a failure of the
            # second order would take its place when the witness is replayed.
            if self._is_open(witness) and not self._again(witness, witness.probe):
                witness = self._first(witness, [witness.probe.but(way=witness.way.name)])
            return self._report(self._tidied(self._plainer(witness)))
        witness = self._after(self._plainer(witness), self._simpler_way)
        if is_extreme(witness.probe) and witness.symptom in BAD_NUMBERS:
            # Nor does such a cause name a source or a dtype.
            witness = self._starker(self._after(witness, self._simpler_call))
            return self._report(self._tidied(witness))
        rest = (self._simpler_way, self._simpler_call, self._simpler_dtype, self._tidied)
        return min(self._report(self._after(one, *rest)) for one in self._by_source(witness))

    def _after(self, witness: Judged, *steps: Callable[[Judged], Judged]) -> Judged:
        """A step that succeeds may free some operands, so they are made plainer again."""
        for step in steps:
            if (simpler := step(witness)) is not witness:
                witness = self._plainer(simpler)
        return witness

    def _report(self, witness: Judged) -> str:
        if witness.failure and self._budget.is_news(witness.cause):
            curve = curve_of(witness, self._host)
            self._budget.report(witness.probe, replace(witness.failure, curve=curve))
        return witness.cause

    def _is_open(self, witness: Judged) -> bool:
        return self._budget.is_news(witness.cause) and self._budget.seconds_left > 0

    def _again(self, witness: Judged, probe: Probe, *, loosely: bool = False) -> Judged | None:
        """The probe as a witness, if it fails as this one does."""
        now = self._judged(probe)
        if {now.symptom, witness.symptom} <= BAD_NUMBERS:
            # Where the first order is wrong at a plain point, nothing above it can be right.
            if now.way.order < witness.way.order and not input_class(probe):
                return now
            is_alike = input_class(probe) in ("", input_class(witness.probe))
            loosely |= is_extreme(witness.probe) and is_alike
        else:
            # A rule that fails raises one type of exception when run, and another when traced.
            loosely &= now.symptom.startswith("raises") and witness.symptom.startswith("raises")
        alike = loosely or now.symptom == witness.symptom
        return now if alike and now.way.order == witness.way.order else None

    def _first(self, witness: Judged, probes: Iterable[Probe], *, loosely: bool = False) -> Judged:
        """The first probe before the witness's own that fails alike, or else the witness."""
        for probe in probes:
            if probe == witness.probe or not self._is_open(witness):
                break
            if simpler := self._again(witness, probe, loosely=loosely):
                return simpler
        return witness

    def _by_source(self, witness: Judged) -> list[Judged]:
        """What fails for every source is one finding, whichever of them the probe was drawn with.

        But the first rows' causes name each source even then, and users' files hold those.
        """
        op = witness.probe.row
        if witness.failure and witness.failure.order == 0:
            return [witness]
        if op.moderate:
            witness = self._first(witness, [witness.probe.but(sources=op.names)])
        narrowed = list(self._single_sources(witness))
        is_whole = op.moderate and len(narrowed) == len(witness.probe.sources)
        return [witness] if is_whole or not narrowed else narrowed

    def _single_sources(self, witness: Judged) -> Iterator[Judged]:
        """Each source that fails alone. One may have a known defect, and another a new one."""
        if len(witness.probe.sources) > 1 and self._is_open(witness):
            for name in witness.probe.sources:
                if alone := self._again(witness, witness.probe.but(sources=(name,))):
                    yield self._plainer(alone)

    def _simpler_way(self, witness: Judged) -> Judged:
        names = (*witness.way.simpler, witness.way.name)
        return self._first(witness, (witness.probe.but(way=name) for name in names), loosely=True)

    def _simpler_call(self, witness: Judged) -> Judged:
        """Only to calls with no other oddity, lest one argument's defect pass for another's.

        A drawn call that none of those can stand for is made smaller. Its cause stays the same.
        """
        probe = witness.probe
        op, traits = probe.row, call_traits(probe.row, probe.form)
        earlier = [*op.calls, *op.large] if probe.is_large else list(op.calls)
        if op.stores(probe.form):
            earlier = list(op.calls if probe.is_large else earlier[: earlier.index(probe.form)])
        calls = [call for call in earlier if call_traits(op, call) - {"shape"} <= traits]
        calls.sort(key=lambda call: len(call_traits(op, call)))
        simpler = self._first(witness, (moved for call in calls for moved in _in_call(probe, call)))
        if simpler is not witness or op.stores(probe.form) or not self._is_open(witness):
            return simpler
        drawn = smaller_than(op, probe.form)
        return self._first(witness, (moved for call in drawn for moved in _in_call(probe, call)))

    def _simpler_dtype(self, witness: Judged) -> Judged:
        probe = witness.probe
        if probe.is_large:
            return witness
        wanted = ["float64", "float32", real_dtype(probe.dtype), "complex128", probe.dtype]
        allowed = self._scope.dtypes or probe.row.dtypes
        dtypes = [dtype for dtype in wanted if dtype in probe.row.dtypes and dtype in allowed]
        if probe.dtype in COMPLEX and "float64" in dtypes and not is_extreme(probe):
            dtypes = [dtype for dtype in dtypes if dtype != "float32"]
        if probe.dtype not in COMPLEX:
            dtypes = [dtype for dtype in dtypes if dtype not in COMPLEX]
        return self._first(witness, (moved for d in dtypes for moved in _in_dtype(probe, d)))

    def _starker(self, witness: Judged) -> Judged:
        """An error in the eighth digit convinces nobody. Further out, cancellation takes all."""
        if witness.is_slight and self._is_open(witness):
            for probe in _further_out(witness.probe):
                other = self._again(witness, probe)
                if other and not other.is_slight:
                    return other
        return witness

    def _tidied(self, witness: Judged) -> Judged:
        """Weights of 1 make the reported number the derivative itself."""
        if witness.probe.is_large:
            return witness
        return self._first(witness, [witness.probe.but(seed=0)])

    def _plainer(self, witness: Judged) -> Judged:
        """Plain numbers for all operands, then for each, then for equal and single entries."""
        probe = witness.probe
        if probe.is_large:
            return witness
        base = plain(probe.row, probe.form, probe.dtype)
        if (whole := holding(probe, base)) == probe:
            return witness
        # With one seed, all the probes of a defect that shows everywhere share one run.
        simpler = self._first(witness, [whole.but(seed=min(probe.seed, 1)), whole])
        if simpler is not witness:
            return simpler
        for position in range(len(base) if len(base) > 1 else 0):
            operands = witness.probe.numbers
            operands[position] = base[position]
            witness = self._first(witness, [holding(witness.probe, operands)])
        witness = self._first(witness, _at_ordinary_size(witness.probe))
        if sum(x.size for x in base) > _MOST_ENTRIES:
            return witness
        for entries in _groups(witness.probe):
            witness = self._first(witness, _replacements(witness.probe, entries, base))
        return witness


def _groups(probe: Probe) -> list[list[tuple[int, int]]]:
    """Entries as (operand, index): first the sets of equal ones, then each alone."""
    equal: dict[complex, list[tuple[int, int]]] = {}
    for position, x in enumerate(probe.numbers):
        for index, value in enumerate(x.flat):
            equal.setdefault(complex(value), []).append((position, index))
    singles = sorted([entry] for entries in equal.values() for entry in entries)
    return [entries for entries in equal.values() if len(entries) > 1] + singles


def _replacements(
    probe: Probe, entries: list[tuple[int, int]], base: list[Array]
) -> Iterator[Probe]:
    """A plain number; its negative; and a neighbour, which shows that the value is not special."""
    operands = probe.numbers
    position, index = entries[0]
    operand, value = probe.row.operands[position], operands[position].flat[index]
    simple = base[position].flat[index]
    if value != simple and any(np.any(np.abs(x) == abs(simple)) for x in operands):
        taken = {abs(float(part)) for frozen in probe.operands for part in frozen.values}
        simple += next(plain_numbers(operand, taken)) - simple.real
    candidates = [simple, -simple]
    if isinstance(value, complex):
        candidates += [complex(value.real, simple.imag), complex(simple.real, value.imag)]
    if is_extreme(probe):
        candidates.append(complex(float(f"{value.real:.0e}"), float(f"{value.imag:.0e}")))
    elif not is_matrix(operand) and float(2 * value.real).is_integer():
        candidates += [value * 1.0625, value * 0.9375]
    for candidate in candidates:
        ranges = [probe.row.operands[position] for position, _ in entries]
        if all(operand.low <= candidate.real <= operand.high for operand in ranges):
            changed = [x.astype(np.complex128) for x in operands]
            for position, index in entries:
                changed[position].flat[index] = candidate
            if np.abs(candidate) < np.inf and are_finite(freeze(probe.row, probe.dtype, changed)):
                yield holding(probe, changed)


def _at_ordinary_size(probe: Probe) -> Iterator[Probe]:
    """Each matrix scaled as a whole, by a power of 2. No other change keeps one singular."""

    def scaled(x: Array) -> Array:
        _, exponent = math.frexp(np.abs(x).max(initial=0))
        return x * HUGE / 2.0**exponent

    if not is_extreme(probe):
        return
    pairs = zip(probe.row.operands, probe.numbers, strict=True)
    moved = holding(probe, [scaled(x) if is_matrix(operand) else x for operand, x in pairs])
    if not is_extreme(moved):
        yield moved


def _further_out(probe: Probe) -> Iterator[Probe]:
    """Tiny entries made tinier and huge ones huger, as far as inputs are drawn."""
    for factor in (1e2, 1e4, 1e8):
        operands = [
            x * np.select([abs(x) < TINY, abs(x) >= HUGE], [1 / factor, factor], 1)
            for x in probe.numbers
        ]
        if is_drawable(probe.row, probe.dtype, operands):
            yield holding(probe, operands)


def _in_call(probe: Probe, call: Call) -> Iterator[Probe]:
    """The probe's numbers carried over to another call."""
    op, values = probe.row, probe.numbers
    if op.is_large(call):
        return iter(
            [probe.but(call=call.key, exponent=0 if op.stores(call) else loss_exponent(call))]
        )
    probe = probe.but(exponent=0) if probe.is_large else probe
    base = plain(op, call, probe.dtype)
    # Even numbers that look ordinary may matter: a rule can be wrong on a whole interval.
    choices = [] if input_class(probe) else [base]
    if values and all(x.size for x in values):
        if op.elementwise:
            spread = [np.ravel(x) for x in np.broadcast_arrays(*values)]
            choices += [
                [np.resize(np.roll(x, -i), y.shape) for x, y in zip(spread, base, strict=True)]
                for i in range(len(spread[0]))
            ]
        else:
            usual = plain(op, probe.form, probe.dtype)
            packed = [y.copy() for y in base]
            for x, ordinary, y in zip(values, usual, packed, strict=True):
                unusual = x[x != ordinary][: y.size]
                y.flat[: len(unusual)] = unusual
            choices += [packed, [np.resize(x, y.shape) for x, y in zip(values, base, strict=True)]]
    return (holding(probe, operands, call) for operands in choices)


def _in_dtype(probe: Probe, dtype: str) -> Iterator[Probe]:
    if dtype != probe.dtype and not input_class(probe):
        yield holding(probe, dtype=dtype)
    if are_finite(freeze(probe.row, dtype, probe.numbers)):
        yield holding(probe, probe.numbers, dtype=dtype)
