"""The ways of asking a framework for a derivative."""

from dataclasses import dataclass
from typing import Literal

MethodName = Literal[
    "gradient",
    "second",
    "forward",
    "forward_over_reverse",
    "forward_over_forward",
    "jacobian",
    "jacobian_loop",
]


@dataclass(frozen=True)
class DiffMethod:
    name: MethodName
    phrase: str
    order: int
    gives: Literal["sources", "outputs", "pairs"]
    """An array for each source, for each output, or for each output and source."""
    inner: MethodName | None = None
    """The first-order way that this one differentiates. Its program returns that result too."""
    simpler: tuple[MethodName, ...] = ()
    """Ways that compute the same numbers with less machinery."""

    @property
    def first_order(self) -> "DiffMethod":
        return METHODS[self.inner or self.name]


METHODS: dict[MethodName, DiffMethod] = {
    way.name: way
    for way in (
        DiffMethod("gradient", "gradient", 1, "sources"),
        DiffMethod("second", "second derivative", 2, "sources", "gradient"),
        DiffMethod("forward", "forward-mode derivative", 1, "outputs", simpler=("gradient",)),
        DiffMethod(
            "forward_over_reverse",
            "forward-over-reverse second derivative",
            2,
            "sources",
            "gradient",
            ("second",),
        ),
        DiffMethod(
            "forward_over_forward",
            "forward-over-forward second derivative",
            2,
            "outputs",
            "forward",
            ("second",),
        ),
        DiffMethod("jacobian", "Jacobian", 1, "pairs", simpler=("gradient", "jacobian_loop")),
        DiffMethod("jacobian_loop", "Jacobian without pfor", 1, "pairs", simpler=("gradient",)),
    )
}
