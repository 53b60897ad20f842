"""Outputs that have no one slope: finding them, and what can still be asked of a gradient there."""

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.numeric.fit import Slope
from tapecheck.numeric.floats import Results, finite, widen
from tapecheck.numeric.outcomes import Gap
from tapecheck.numeric.site import Along, Moves, Site, weighted
from tapecheck.numeric.tolerances import KINK, RESIDUE, coarsest, is_double, is_half

# The step behind is the shorter, or the two sides of a jump would agree.
_BEHIND = 0.61


def short_step(site: Site) -> float:
    """About the cube root of `eps`, at which a central difference is best."""
    eps = site.values_eps
    return 2.0**-20 if is_double(eps) else 2.0**-3 if is_half(eps) else 2.0**-8


def smooth_part(site: Site, directions: Moves) -> tuple[Results, Array]:
    """The cotangents less those of outputs with a kink, a jump or an edge; and the others' slopes.

    They are the site's own list if no output is left out.
    """

    def sides(step: float) -> list[tuple[Array, Array, Array]]:
        ahead, behind = (site.changes(directions, step * t) for t in (1.0, -_BEHIND))
        triples = zip(site.centre, ahead, behind, strict=True)
        return [
            (a, b, _differ(a, b, y, site.values_eps / step))
            for y, a, b in triples
            if not (y is None or a is None or b is None)
        ]

    given = [g for g in site.cotangents if g is not None]
    far = sides(short_step(site))
    rough = [differ & (g != 0) for g, (_, _, differ) in zip(given, far, strict=True)]
    slopes: Results = [(_BEHIND * a + b) / (1 + _BEHIND) for a, b, _ in far]
    if site.is_users and any(entries.any() for entries in rough):
        # At a minimum, or in a tight curve, the sides differ too; but less so nearer by.
        for k, (a, b, differ) in enumerate(sides(short_step(site) / 4)):
            rough[k] = rough[k] & differ & ~(np.abs(a - b) < np.abs(far[k][0] - far[k][1]) / 2)
    kept: Results = [
        np.where(out, np.zeros((), g.dtype), g) for g, out in zip(given, rough, strict=True)
    ]
    parts = finite(weighted(kept, slopes))
    if not any(entries.any() for entries in rough):
        return site.cotangents, parts
    return [g if g is None else kept.pop(0) for g in site.cotangents], parts


def outside_the_sides(along: Along, direction: Array) -> Gap | None:
    """At a kink, any slope between those of its sides is right. Tied entries must move alike."""
    site, step, sides = along.site, short_step(along.site), []
    cotangents = site.cotangents
    for sign in (1, -1):
        far, near = (site.changes({along.key: direction}, sign * step * t) for t in (1.0, 0.5))
        for g, y, a, b in zip(cotangents, site.centre, far, near, strict=True):
            if not (g is None or y is None or a is None or b is None):
                bends = _differ(a, b, y, site.values_eps / step) & ~(np.abs(a) < 8 * step)
                if (bends & (g != 0)).any():
                    return None  # A jump or an edge has no slope.
        sides.append(weighted(cotangents, far))
    low, high, observed = np.minimum(*sides), np.maximum(*sides), along.slope(direction)
    slack = coarsest(site.eps) * float(np.abs(sides).max(axis=0).sum())
    # A one-sided difference is off by its step times the curvature, and by rounding.
    slack += (step + site.values_eps / step) * RESIDUE * along.ambient(direction, cotangents)
    slack += 8 * step * sum(float(np.abs(widen(g)).sum()) for g in cotangents if g is not None)
    if not (observed < low.sum() - slack or observed > high.sum() + slack):
        return None
    nearest = Slope(
        step, low if observed < low.sum() else high, slack, False, is_double(site.widest)
    )
    return Gap("rule", observed, nearest, direction, cotangents)


def _differ(these: Array, those: Array, centre: Array, blur: float) -> Array:
    gap, size = np.abs(these - those), np.abs(these) + np.abs(those)
    is_close = gap <= size * KINK + RESIDUE * blur * np.abs(finite(centre))
    return np.asarray(~is_close | ~np.isfinite(size) | ~np.isfinite(centre))
