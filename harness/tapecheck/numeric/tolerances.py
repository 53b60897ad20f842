"""Every tolerance of the float judge, with its reason. `eps` is the spacing of a dtype at 1."""

import math

NEGLIGIBLE = 1e-9
"""A slope is known to be zero only to this share of the function, which takes float64."""

SUM = 16
"""In roundings of the largest term: what a sum may lose, in whichever order it is taken."""

RESIDUE = 64
"""In roundings: what is left of numbers that should cancel, after a few ops."""

SCATTER = 4
"""Times the widest of a handful of samples of rounding noise: what the next one stays within."""

KINK = 1 / 128
"""Slopes on two sides that differ by this share are no curvature, at the step that is used."""

COVERAGE = 12.0
"""In standard errors of a fit. It covers both slopes of a kink anywhere among the points."""

TIGHT = 1e-6
"""A relative error of a fit that no other step need improve on."""

SUSPICIOUS = 32
"""In roundings: a gap this large passes, but may be one wrong entry among many right ones."""

MIXED = 100
"""Entries that differ by this factor can hide one another, whichever of them moves further."""

FUSION = 8
"""Times `band`: fused kernels round otherwise, and a deep model makes much of little."""

ANOTHER_VALUE = 0.25
"""Rounding never moves an output by this share of the largest. Another choice of sign does."""

CANCELLED = 1024
"""In roundings of its terms: a sum this small has few digits left, and gets a float64 shadow."""

RUINED = 0.25
"""A gradient that rounding has cost this share of itself is wrong, and not just imprecise."""

NOTABLE_UNDERFLOW = 0.1
"""Less than this share of a gradient is lost to underflow in any float16 step."""


def is_half(eps: float) -> bool:
    return eps > 1e-4


def is_double(eps: float) -> bool:
    return eps < 1e-12


def band(eps: float) -> float:
    """The relative error of a sound gradient.

    Kernels built on `exp` and `log` lose hundreds of roundings, and float64 code often holds
    constants that were rounded to float32.
    """
    return max(SUM * eps, math.sqrt(eps) / 4, 1e-6)


def allowance(eps: float, slope: float, terms: float) -> float:
    """The error of a sound slope, given the length of the terms that it sums.

    Half precision has no digits to spare for `band`. There the roundings of separate entries are
    taken to be independent, so that only a bias adds up along the gradient.
    """
    if is_half(eps):
        return eps * max(4 * abs(slope), 8 * terms)
    return band(eps) * max(abs(slope), terms)


def coarsest(eps: float) -> float:
    """A check that would let a larger relative error through has decided nothing."""
    return 0.08 if is_half(eps) else 0.005


def half_the_digits(eps: float) -> float:
    """What a chain of ops may lose, and still be the same function in a wider dtype."""
    return math.sqrt(eps)
