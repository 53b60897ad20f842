"""Where a failure is live, and how much that matters to someone who trains a model."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

import msgspec

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""The worst first."""

SMALLEST_ORDINARY, LARGEST_ORDINARY = 1e-6, 1e4
"""The magnitudes that training meets, beside exact zeros."""


class Sighting(NamedTuple):
    """One replay in which a failure showed."""

    way: str
    dtype: str
    is_ordinary: bool
    """Whether all magnitudes were ordinary, and no shape empty."""
    is_grave: bool
    """A wrong number, a NaN or the end of the process; not an exception or a None."""


class Reach(msgspec.Struct, frozen=True):
    """Each mapping has, for each way of differentiating, the dtypes in which the failure showed."""

    severity: Severity
    ordinary: dict[str, list[str]] = {}
    extreme: dict[str, list[str]] = {}
    """Where it showed only at other magnitudes, or on empty shapes."""

    def __str__(self) -> str:
        def listed(cells: dict[str, list[str]]) -> str:
            return "; ".join(f"{way} in {', '.join(dtypes)}" for way, dtypes in cells.items())

        parts = {"At ordinary values": self.ordinary, "Only at extreme or empty ones": self.extreme}
        return " ".join(f"{where}: {listed(cells)}." for where, cells in parts.items() if cells)


def reach_of(sightings: Iterable[Sighting], *, is_trained: bool = True) -> Reach:
    """`is_trained` says whether it spoils the derivative for an operand that models learn."""
    seen = sorted(set(sightings))
    usual = [one for one in seen if one.is_ordinary]
    plain = [one for one in usual if one.way == "gradient" and "complex" not in one.dtype]
    severity: Severity = "medium" if usual else "low"
    if is_trained and any(one.is_grave for one in plain):
        severity = "high"
    ordinary = {(one.way, one.dtype) for one in usual}
    extreme = {(one.way, one.dtype) for one in seen} - ordinary
    return Reach(severity, _by_way(ordinary), _by_way(extreme))


def _by_way(cells: set[tuple[str, str]]) -> dict[str, list[str]]:
    by_way: dict[str, list[str]] = {}
    for way, dtype in sorted(cells):
        by_way.setdefault(way, []).append(dtype)
    return by_way


def are_ordinary(numbers: Iterable[float]) -> bool:
    return all(SMALLEST_ORDINARY <= abs(x) <= LARGEST_ORDINARY for x in numbers if x)


def gravity(severity: Severity | None) -> int:
    """A key that sorts the worst first, and what was never ranked last."""
    return SEVERITIES.index(severity) if severity else len(SEVERITIES)
