"""What a sweep keeps of each value that a gradient came back to, and of each op that it passed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.core.reach import LARGEST_ORDINARY, SMALLEST_ORDINARY
from tapecheck.live.places import Origin
from tapecheck.live.step import Operation
from tapecheck.numeric.floats import eps_of, length, widen
from tapecheck.numeric.outcomes import Pass
from tapecheck.numeric.tolerances import FUSION, band, coarsest
from tapecheck.steps.incidents import Incident


@dataclass
class Incoming:
    """All that has come back to one value."""

    gradient: Array | None = None
    size: float = 0.0
    terms: float = 0.0
    """The length that it would have if nothing in it cancelled."""
    cause: Incident | None = None
    """Where it became None, zero or not finite, if it is."""
    unseen: Incident | None = None
    """Where some of it left the sight of the step's tape."""

    @property
    def is_healthy(self) -> bool:
        return 0 < self.size < np.inf

    @property
    def dilution(self) -> float:
        return self.terms / self.size if self.is_healthy else 0.0

    def __add__(self, other: "Incoming") -> "Incoming":
        total = self if other.gradient is None else other
        if self.gradient is not None and other.gradient is not None:
            total = Incoming.of(np.asarray(self.gradient + other.gradient))
        causes = [incoming.cause for incoming in (self, other) if incoming.cause]
        cause = min(causes, key=lambda cause: cause.precedence, default=None)
        return replace(
            total, terms=self.terms + other.terms, cause=cause, unseen=self.unseen or other.unseen
        )

    @classmethod
    def of(cls, gradient: Array | None) -> "Incoming":
        size = 0.0 if gradient is None else length(gradient)
        return cls(gradient, size, size)


@dataclass(frozen=True, eq=False, kw_only=True)
class JudgedOp:
    op: str
    parts: Sequence[str]
    """The names of the plain ops that it is made of."""
    origin: Origin
    dtypes: frozenset[str]
    shapes: frozenset[tuple[int, ...]]
    """Those of its inputs and outputs."""
    positions: Collection[int]
    """Of the inputs that needed a gradient. Empty for a function of several ops."""
    is_twice: bool
    """Whether the step takes its gradient, and so the audit its second derivative."""
    is_span: bool
    """Its own ops are judged too."""
    sources: int
    size: float
    """Of the largest gradient that it handed back."""
    rulings: Sequence[Pass]
    incidents: Sequence[Incident]
    traits: Collection[str]
    """What is unusual about its inputs, if it had an incident, in the catalogue's words."""
    trials: Sequence[str]
    """Scripts that hold another release's gradient of it to the true one."""


def traits_of(op: Operation) -> set[str]:
    traits = {"random" for part in op.parts if part.role == "draw"}
    for x in (np.abs(widen(slot.array)) for slot in op.inputs if slot.dtype is not None):
        found = {
            "zero": x == 0,
            "tiny": (x > 0) & (x < SMALLEST_ORDINARY),
            "huge": x > LARGEST_ORDINARY,
        }
        traits.update(trait for trait, entries in found.items() if entries.any())
    return traits


def is_same_sum(ours: Incoming, theirs: Incoming, eps: float = 0.0) -> bool:
    """The two add in different orders, so they may differ by the rounding of the terms.

    With `eps`, the terms too were computed apart, in floats as coarse as that.
    """
    if ours.gradient is None or theirs.gradient is None:
        return not (ours.size or theirs.size)
    if ours.gradient.shape != theirs.gradient.shape:
        return False
    if not np.isfinite(ours.size + theirs.size):
        return not (np.isfinite(ours.size) or np.isfinite(theirs.size))
    form = ml_dtypes.finfo(theirs.gradient.dtype)
    share = max(band(eps_of(form.dtype)), min(FUSION * band(eps), coarsest(eps)) if eps else 0)
    slack = share * ours.terms + float(form.tiny) * np.sqrt(ours.gradient.size)
    return bool(length(ours.gradient - theirs.gradient) <= slack)
