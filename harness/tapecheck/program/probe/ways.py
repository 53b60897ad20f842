"""The ways of asking a framework for a derivative."""

from dataclasses import dataclass
from typing import Literal

WayName = Literal[
    "gradient",
    "second",
    "forward",
    "forward_over_reverse",
    "forward_over_forward",
    "jacobian",
    "jacobian_loop",
]


@dataclass(frozen=True)
class Way:
    name: WayName
    phrase: str
    order: int
    gives: Literal["sources", "outputs", "pairs"]
    """An array for each source, for each output, or for each output and source."""
    inner: WayName | None = None
    """The first-order way that this one differentiates. Its program returns that result too."""
    simpler: tuple[WayName, ...] = ()
    """Ways that compute the same numbers with less machinery."""


WAYS: dict[WayName, Way] = {
    way.name: way
    for way in (
        Way("gradient", "gradient", 1, "sources"),
        Way("second", "second derivative", 2, "sources", "gradient"),
        Way("forward", "forward-mode derivative", 1, "outputs", simpler=("gradient",)),
        Way(
            "forward_over_reverse",
            "forward-over-reverse second derivative",
            2,
            "sources",
            "gradient",
            ("second",),
        ),
        Way(
            "forward_over_forward",
            "forward-over-forward second derivative",
            2,
            "outputs",
            "forward",
            ("second",),
        ),
        Way("jacobian", "Jacobian", 1, "pairs", simpler=("gradient", "jacobian_loop")),
        Way("jacobian_loop", "Jacobian without pfor", 1, "pairs", simpler=("gradient",)),
    )
}
