"""What the float judge can say of a gradient along one direction."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from tapecheck.core.arrays import Array
from tapecheck.numeric.fit import Slope
from tapecheck.numeric.floats import Results


@dataclass(frozen=True)
class Pass:
    resolution: float
    """The largest gap that would have passed, as a share of the slope or of its terms."""
    error: float = 0.0
    """The gap that was seen, on the same scale."""
    terms: float = 0.0
    """The length that the gradient would have if nothing in it cancelled."""
    at_kink: bool = False
    """Whether some outputs were set aside, since they have no one slope."""


@dataclass(frozen=True)
class Gap:
    how: Literal["rule", "precision", "random"]
    """It is wrong in any dtype, or only in its own, or not the same from one pass to the next."""
    observed: float
    true: Slope
    direction: Array
    cotangents: Results

    @property
    def miss(self) -> float:
        return abs(self.observed - self.true.value)


@dataclass(frozen=True)
class Doubt:
    reason: str


Ruling: TypeAlias = Pass | Gap | Doubt

AT_KINK = Doubt(
    "a kink, or the edge of the domain: the slopes on its two sides differ, so there is no one "
    "true gradient"
)
TOO_WIDE = Doubt(
    "the estimate is too wide: the function jumps, or is too noisy or steep to difference"
)
STAIRCASE = Doubt(
    "the function is a fine staircase and the gradient follows only its trend or only its steps; "
    "if that is deliberate, declare it with straight_through"
)
LOST_IN_ROUNDING = Doubt(
    "the gradient is lost in rounding: its error is no more than this dtype explains"
)
RANDOM = Doubt(
    "the function is random or stateful: the same input gives different values; "
    "give it a fixed seed or keep its state in variables"
)
