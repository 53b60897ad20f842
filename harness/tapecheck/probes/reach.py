"""Replaying a failing probe in other dtypes and ways, and at values that training meets."""

from collections.abc import Iterator

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.core.reach import (
    LARGEST_ORDINARY,
    SMALLEST_ORDINARY,
    Reach,
    Sighting,
    are_ordinary,
    reach_of,
)
from tapecheck.probes.data import Probe
from tapecheck.probes.failures import Judged
from tapecheck.probes.inputs import has_empty_output
from tapecheck.probes.methods import METHODS, MethodName
from tapecheck.probes.traits import call_traits
from tapecheck.probes.trial import BAD_NUMBERS, examine, worst
from tapecheck.probes.values import are_finite, freeze, holding
from tapecheck.subject.supervisor import Host

# Operands that hold data or settings, by the names that the rows give them.
_SELDOM_TRAINED = frozenset(
    {"labels", "targets", "weights", "pos_weight", "epsilon", "l2_regularizer"}
    | {"low", "high", "limit", "max_norm", "pad_value", "padding_value"}
)
# Where tiny and huge entries are moved to: just inside the ordinary range, and then further in.
_LANDINGS = ((1.25 * SMALLEST_ORDINARY, LARGEST_ORDINARY / 1.25), (1e-4, 100.0), (1e-2, 20.0))
# The other ways combine these, and take longest to trace.
_WAYS: tuple[MethodName, ...] = ("gradient", "second", "forward", "jacobian")


def reach_of_probe(probe: Probe, host: Host) -> Reach | None:
    """None if the probe does not fail again."""
    judged = worst(probe, host)
    if judged.failure is None:
        return None
    probe = probe.but(way=judged.way.name)
    own = _sighting(judged)
    trained = tuple(name for name in probe.sources if name not in _SELDOM_TRAINED)
    if judged.symptom == "timeout":  # Each replay would take the whole time limit.
        return reach_of([own], is_trained=bool(trained))
    replayer = _Replayer(probe, judged.symptom, host)
    if trained and trained != probe.sources:
        narrowed = _Replayer(probe.but(sources=trained), judged.symptom, host)
        if narrowed.shown(probe.way, probe.dtype):
            replayer = narrowed
        else:
            trained = ()
    return reach_of([own, *replayer.sightings()], is_trained=bool(trained))


class _Replayer:
    def __init__(self, probe: Probe, symptom: str, host: Host) -> None:
        self._probe, self._symptom, self._host = probe, symptom, host
        self._is_everywhere = probe.is_large or any(
            self._failing([self._plain(probe.way, probe.dtype)])
        )

    def sightings(self) -> Iterator[Sighting]:
        """Each way in the probe's dtype; then each dtype in its own way and in a gradient."""
        probe, live = self._probe, set[MethodName | None]()
        for way in dict.fromkeys((*_WAYS, probe.way)):
            # Nothing can be said of an order above one that is wrong.
            if METHODS[way].inner not in live and (shown := self.shown(way, probe.dtype)):
                live.add(way)
                yield from shown
        for way in sorted({probe.way, "gradient" if "gradient" in live else probe.way}):
            for dtype in probe.row.dtypes:
                if dtype != probe.dtype:
                    yield from self.shown(way, dtype)

    def shown(self, way: MethodName, dtype: str) -> list[Sighting]:
        """Where the failure shows in this way and dtype. It takes one script."""
        probe = self._probe
        if probe.is_large:
            is_probed = way == "gradient" and dtype in probe.row.large_dtypes
            return list(filter(None, self._failing([probe.but(dtype=dtype)]))) if is_probed else []
        control = self._plain(way, dtype)
        if self._is_everywhere:
            return list(filter(None, self._failing([control])))
        frozen = dict.fromkeys(freeze(probe.row, dtype, values) for values in _moves(probe))
        moved = [control.but(operands=operands) for operands in frozen if are_finite(operands)]
        is_another_defect, *seen = self._failing([control, *moved])
        return [] if is_another_defect else list(filter(None, seen))

    def _plain(self, way: MethodName, dtype: str) -> Probe:
        return holding(self._probe, dtype=dtype).but(way=way, seed=self._probe.seed or 1)

    def _failing(self, probes: list[Probe]) -> list[Sighting | None]:
        last = [results[-1] for results in examine(probes, self._host)]
        return [_sighting(judged) if self._is_alike(judged) else None for judged in last]

    def _is_alike(self, judged: Judged) -> bool:
        is_own_way = judged.way.name == judged.probe.way
        return is_own_way and _family(judged.symptom) == _family(self._symptom)


def _family(symptom: str) -> str:
    """A NaN in one dtype is a wrong number in another, and tracing changes an exception's type."""
    return "wrong" if symptom in BAD_NUMBERS else symptom.partition("-")[0]


def _sighting(judged: Judged) -> Sighting:
    probe = judged.probe
    is_empty = "empty" in call_traits(probe.row, probe.form) or has_empty_output(probe)
    is_ordinary = not is_empty and all(are_ordinary(x.values) for x in probe.operands)
    is_mild = judged.symptom in ("none", "dtype") or _family(judged.symptom) == "raises"
    return Sighting(judged.way.name, probe.dtype, is_ordinary, is_grave=not is_mild)


def _moves(probe: Probe) -> Iterator[list[Array]]:
    """The probe's own operands, then with the extreme entries brought in, keeping their ratios."""
    operands = probe.numbers
    yield operands
    sizes = np.concatenate([np.abs(x[x != 0]) for x in operands])
    for least, most in _LANDINGS:
        up, down = least / sizes.min(initial=least), most / sizes.max(initial=most)
        moved = []
        for x in operands:
            size = np.where(x == 0, 1, np.abs(x))
            factor = np.select(
                [size < least, size > most],
                [np.minimum(up, 1 / size), np.maximum(down, 1 / size)],
                1,
            )
            moved.append(x * factor)
        pairs = zip(probe.row.operands, moved, strict=True)
        if all(np.all((o.low <= x.real) & (x.real <= o.high)) for o, x in pairs):
            yield moved
