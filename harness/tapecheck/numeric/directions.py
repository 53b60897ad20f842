"""The directions along which an input's gradient is judged, so that no wrong entry can hide."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.numeric import tolerances as tol
from tapecheck.numeric.floats import (
    dot,
    draw_like,
    finite,
    largest,
    length,
    sizes,
    symmetrised,
    widen,
)
from tapecheck.numeric.judge import judge, worst_entry
from tapecheck.numeric.kinks import short_step, smooth_part
from tapecheck.numeric.outcomes import Gap, Pass, Ruling
from tapecheck.numeric.site import Along, weighted

# A prime, so that no axis of a large array repeats with the random numbers.
_POOL = 65521

# Beyond this size, an entry's own rounding in float64 would swallow a short step of common length.
_HUGE = 2.0**16


class Directions:
    """Drawing a random number for each entry would cost more than the ops do."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self._pool = np.zeros(0)

    def like(self, array: Array, dtype: type = np.float64) -> Array:
        if array.dtype.kind == "c":
            return np.asarray(self.like(array.real) + 1j * self.like(array.real))
        if array.size < 64:
            return np.asarray(draw_like(array, self.rng) / 1.3, dtype)
        if not self._pool.size:
            self._pool = draw_like(np.zeros(2 * _POOL), self.rng) / 1.3
        start = self.rng.integers(_POOL)
        some = self._pool[start : start + min(array.size, _POOL)]
        return np.resize(np.asarray(some, dtype), array.shape)

    def towards(self, claim: Array, eps: float) -> Array:
        """Random, with enough of the gradient itself that a wrong factor cannot hide by chance."""
        direction = self.like(claim, claim.dtype.type)
        if 0 < (size := length(claim)) < np.inf:
            lean = 8.0 if tol.is_half(eps) else 2.0
            direction += claim * (math.copysign(lean, dot(claim, direction)) / size)
        return direction

    def leaning(self, along: Along, lengths: Array | None = None) -> Array:
        """Towards its claim, in steps of these lengths."""
        claim = along.claim if lengths is None else finite(along.claim) * lengths
        direction = self.towards(claim, along.site.eps)
        if lengths is not None:
            direction *= lengths * np.isfinite(along.claim)
        return symmetrised(direction) if along.is_symmetric else direction


def rulings_on(along: Along, directions: Directions) -> Iterator[Ruling]:
    """Of the gradient's finite entries. Any gap among them stands, whatever the others say.

    Steps of a common length reach the zeros, and weigh a small entry like a large one. Steps in
    proportion stay inside a domain that ends at zero, and weigh a small slope like a large one.
    """
    direction = directions.leaning(along, _common_lengths(along))
    ruling = judge(along, direction) if direction.any() else None
    if isinstance(ruling, Pass) and not ruling.at_kink:
        yield _lone_entry(along, direction, ruling) or _small_entry(along, direction) or ruling
        yield from _if_all_is_lost(along)
        if not _has_mixed_sizes(along.value):
            return
    elif ruling:
        yield ruling
    if (direction := directions.leaning(along, sizes(along.value, least=0.0))).any():
        yield judge(along, direction)


def _common_lengths(along: Along) -> Array | None:
    """None stands for ones, which spares most arrays several passes."""
    value = along.value
    if not tol.is_double(along.site.widest):
        return sizes(value)
    if length(value) < _HUGE and np.isfinite(length(along.claim)):
        return None
    return sizes(value, _HUGE) / _HUGE


def _has_mixed_sizes(value: Array) -> bool:
    sample = np.abs(finite(value.flat[:: value.size // 251 + 1]))
    sample = np.sort(sample[sample > 0])
    return bool(sample.size and sample[-1] > tol.MIXED * sample[sample.size // 4])


def _if_all_is_lost(along: Along) -> Iterator[Ruling]:
    """A gradient of zeros gives nothing to lean towards, but the one in float64 may."""
    site = along.site
    if tol.is_half(site.eps) and not along.claim.any():
        with suppress(Exception):
            if (direction := np.sign(along.again(site.cotangents, wide=True))).any():
                yield judge(along, np.asarray(direction))


def _small_entry(along: Along, direction: Array) -> Gap | None:
    """In the user's op that acts on each entry alone, no entry is too small to be judged."""
    site = along.site
    shapes = [y.shape for y in site.centre if y is not None]
    if not site.is_users or shapes != [direction.shape] or not tol.is_double(site.values_eps):
        return None
    cotangents, true = smooth_part(site, {along.key: direction})
    claimed = (finite(along.claim).conj() * direction).real.ravel()
    (weights,) = (np.abs(widen(g) * direction).ravel() for g in cotangents if g is not None)
    # A slope is rounded among numbers near 1, however small it is itself.
    misses = np.abs(true - claimed) - min(tol.RESIDUE * site.eps, tol.coarsest(site.eps)) * weights
    shares = np.nan_to_num(misses / np.maximum(np.abs(true), np.abs(claimed))) * (weights > 0)
    wrong = shares > (1 if tol.is_half(site.eps) else 4) * tol.coarsest(site.eps)
    if not wrong.any() or wrong.mean() > 0.5:
        return None
    chosen = np.arange(direction.size).reshape(direction.shape) == shares.argmax()
    alone = site.under([g if g is None else np.where(chosen, g, g * 0) for g in cotangents])
    gradient = alone.gradient(along.key, alone.cotangents)
    if gradient is not None and np.count_nonzero(widen(gradient)) > 1:
        return None  # Its entries do act on one another.
    ruling = judge(Along.of(alone, along.key, gradient), np.where(chosen, direction, 0))
    return ruling if isinstance(ruling, Gap) and ruling.how == "rule" else None


def _lone_entry(along: Along, direction: Array, passed: Pass) -> Gap | None:
    """A gap that passes may be all in one entry. Rounding is spread over them, and so is let go."""
    site = along.site
    is_sharp = tol.is_double(site.values_eps) and not tol.is_half(site.eps)
    if not is_sharp or direction.size < 2 or passed.error < tol.SUSPICIOUS * max(site.eps, 1e-8):
        return None

    def blame(part: Array) -> float:
        sides = (site.changes({along.key: part}, t * short_step(site)) for t in (1, -1))
        true = sum(float(weighted(site.cotangents, side).sum()) for side in sides) / 2
        return abs(along.slope(part) - true)

    least = tol.band(site.eps) * largest(along.claim)
    if not (whole := blame(direction)) > least:
        return None
    entry = worst_entry(direction, blame, 0.75 * whole)
    ruling = judge(along, widen(entry)) if entry.any() else None
    if not isinstance(ruling, Gap) or ruling.how != "rule":
        return None
    return ruling if ruling.miss > least * largest(entry) else None
