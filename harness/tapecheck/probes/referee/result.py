"""What the referee can say of one value or derivative."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from tapecheck.core.arrays import Array
from tapecheck.ops.row import Shape

Symptom = Literal["wrong", "nonfinite", "accuracy", "none", "shape", "dtype"]


@dataclass(frozen=True)
class Agrees:
    pass


@dataclass(frozen=True)
class Inconclusive:
    reason: str


@dataclass(frozen=True)
class Differs:
    """One array of the result, the `part`-th, is further than `allowed` from `expected`.

    An entry of `expected` is NaN where any answer will do, as at a kink.
    """

    symptom: Symptom
    part: int
    expected: Array
    allowed: Array
    dtype: str


@dataclass(frozen=True)
class OutsideSlopes:
    """At a kink, the gradient along `direction` is not between the two one-sided derivatives."""

    direction: list[Array]
    low: float
    high: float


@dataclass(frozen=True)
class Unbalanced:
    """On a large input, the `part`-th gradient along its direction is not `expected`."""

    part: int
    expected: float
    found: float
    allowed: float


@dataclass(frozen=True)
class Convention:
    why: str


@dataclass(frozen=True)
class Malformed:
    """The op's outputs are not tensors of these shapes."""

    shapes: list[Shape]


@dataclass(frozen=True)
class WrongValue:
    """The `part`-th output is further than `allowed` from `expected`, where that is not NaN."""

    part: int
    expected: Array
    allowed: Array


RefereeResult: TypeAlias = Agrees | Inconclusive | Differs | OutsideSlopes | Unbalanced | Convention

NOT_FINITE = Inconclusive("the forward value is not finite")
ILL_CONDITIONED = Inconclusive("the derivative is ill-conditioned")
NO_DERIVATIVE = Inconclusive("no derivative exists there")
OVERFLOWS = Inconclusive("the derivative overflows")
VALUE_IS_OFF = Inconclusive("the forward value is off")
