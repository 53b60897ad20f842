"""Probes that share one script, since compiling it dominates the cost."""

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tapecheck.core.arrays import Frozen
from tapecheck.ops.row import COMPLEX, Call, Op
from tapecheck.probes import draws
from tapecheck.probes.calls import example, long_calls, loss_exponent, small_calls
from tapecheck.probes.conditioning import conditioned
from tapecheck.probes.data import Probe
from tapecheck.probes.definition import OutsideDomainError, approximate
from tapecheck.probes.methods import MethodName
from tapecheck.probes.values import cast, freeze, limits, plain

Points = Literal["special", "extreme", "range", "listed", "conditioned", "drawn"]

# The referee's work grows with the number of real coordinates. Up to this many cost little more
# than one, and a batch with more has fewer probes.
_CHEAP_COORDINATES = 6
# Enough for a zero, a tie, and the tiniest and the hugest numbers.
_EFFORT_IF_LINEAR = 8
# A count overflows float16 at the first of these. Sums stall in either half well before the second.
_LONG_IN_FLOAT16, _LONG = 2**16, 2**12


@dataclass(frozen=True)
class Batch:
    op: Op
    call: Call
    dtype: str
    way: MethodName
    sources: tuple[str, ...]
    points: Points
    effort: int
    """How many probes of a small call follow the plain one."""
    exponents: tuple[int, ...] = ()
    """The plain one is also tried with its cotangents scaled by each of these powers of 2."""
    new_call: Literal["", "small", "long"] = ""
    """If so, `probes` draws such a call. `call` only stands in for it, since drawing takes time."""

    @property
    def work(self) -> float:
        """The referee's work on one probe, where that on a few real numbers is 1."""
        coordinates = sum(map(math.prod, self.call.shapes)) * (2 if self.dtype in COMPLEX else 1)
        return max(1, coordinates * self.op.slowness / _CHEAP_COORDINATES)

    @property
    def size(self) -> int:
        if self.op.is_large(self.call) or not any(map(math.prod, self.call.shapes)):
            return 1
        effort = min(self.effort, _EFFORT_IF_LINEAR) if self.op.is_linear else self.effort
        return 1 + math.ceil(effort / self.work)

    def probe(self, operands: tuple[Frozen, ...], seed: int) -> Probe:
        return Probe(
            self.op.name, self.call.key, self.dtype, self.way, self.sources, operands, seed
        )

    def probes(self, rng: random.Random) -> list[Probe]:
        """The plain probe, then distinct others at which the op has a finite value."""
        if self.new_call == "small":
            return replace(self, call=example(small_calls(self.op), rng), new_call="").probes(rng)
        if self.new_call == "long":
            entries = _LONG_IN_FLOAT16 if self.dtype == "float16" else _LONG
            call = example(long_calls(self.op, entries), rng)
            return replace(self, call=call, new_call="").probes(rng)
        if self.op.is_large(self.call):
            exponent = loss_exponent(self.call) if self.call.results else 0
            return [self.probe((), rng.randrange(1, 2**31)).but(exponent=exponent)]
        found = dict.fromkeys([freeze(self.op, self.dtype, plain(self.op, self.call, self.dtype))])
        for candidate in itertools.islice(self._candidates(rng), 8 * self.size):
            if len(found) == self.size:
                break
            operands = freeze(self.op, self.dtype, candidate)
            if operands not in found and self._is_defined(candidate):
                found[operands] = None
        probes = [self.probe(operands, rng.randrange(1, 2**31)) for operands in found]
        return [*probes, *(probes[0].but(exponent=exponent) for exponent in self.exponents)]

    def _candidates(self, rng: random.Random) -> Iterator[draws.Operands]:
        where = (self.op, self.call, self.dtype)
        listed: dict[Points, list[Iterator[draws.Operands]]] = {
            "special": [draws.special(*where)],
            "extreme": [draws.extreme(*where)],
            # Each scale has so many variants that few are reached, so one of each runs ahead.
            "range": [draws.extreme(*where), draws.extreme(*where, only_all=True)],
            "listed": [draws.special(*where), draws.extreme(*where)],
            "conditioned": [conditioned(*where, rng)],
            "drawn": [],
        }
        return itertools.chain(draws.interleaved(*listed[self.points]), draws.drawn(*where, rng))

    def _is_defined(self, candidate: draws.Operands) -> bool:
        operands = cast(self.op, self.dtype, candidate)
        if not all(np.isfinite(x).all() for x in operands):
            return False
        if self.op.exact is None:
            return True  # Only the subject can tell.
        try:
            outputs = approximate(self.op, self.call, operands)
        except OutsideDomainError:
            return False
        largest = limits(self.dtype)[2]
        # An infinite output that is no overflow is a constant, such as the maximum of nothing.
        return all(np.all((abs(y) <= largest) | np.isinf(y)) for y in outputs)
