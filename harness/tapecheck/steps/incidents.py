"""What can befall a gradient at one op, and the words for it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Literal, TypeAlias

from tapecheck.live.composite import CUSTOM
from tapecheck.live.places import Origin
from tapecheck.live.step import Operation, Slot
from tapecheck.numeric.outcomes import Gap
from tapecheck.steps.script import OpScript

IncidentKind: TypeAlias = Literal[
    "wrong",
    "raises",
    "nonfinite",
    "hidden",
    "disagrees",
    "none",
    "underflow",
    "zero",
    "undecided",
    "rounding",
    "overwritten",
    "deliberate",
]

_CAUSES = ("nonfinite", "raises", "wrong", "underflow", "undecided", "zero", "deliberate", "none")

# JAX gives these a gradient of zeros, where TensorFlow gives None.
_FLAT = frozenset({"floor", "ceil", "round", "rint", "sign", "floordiv", "floor_divide"})


@dataclass(eq=False, kw_only=True)
class Incident:
    kind: IncidentKind
    op: str
    origin: Origin
    detail: str
    fix: str = ""
    sources: int = 0
    """A bit for each source whose gradient passes through here."""
    script: OpScript | None = None
    error: float = 0.0
    numbers: tuple[str, str] = ("", "")
    """What was observed, and what is true."""
    how: str = ""
    is_harmless: bool = False
    """It is listed, though its kind would fail."""

    @property
    def precedence(self) -> int:
        """Of the causes on several paths to a weight, the one that the user most needs is least."""
        return _CAUSES.index(self.kind)


def bits(indices: Iterable[int]) -> int:
    return reduce(or_, (1 << i for i in indices), 0)


def at(op: Operation, kind: IncidentKind, detail: str, fix: str = "") -> Incident:
    return Incident(kind=kind, op=op.name, origin=op.origin, detail=detail, fix=fix)


def wrong(op: Operation, slot: Slot, gap: Gap) -> Incident:
    error = gap.miss / max(abs(gap.true.value), abs(gap.observed))
    numbers = f"{gap.observed:.8g}", f"{gap.true.value + 0.0:.8g}"
    return replace(_worded(op, slot, gap), error=error, numbers=numbers, how=gap.how)


def _worded(op: Operation, slot: Slot, gap: Gap) -> Incident:
    operand, true = _operand(op, slot), gap.true.value + 0.0
    found = f"{gap.observed:.6g} along one direction, where its own values give {true:.6g}"
    ratio = f" ({gap.observed / true:.4g} times)" if true and gap.observed else ""
    detail = f"Its gradient for {operand} is {found}{ratio}."
    if gap.how == "random":
        detail += " The backward pass gives another result each time: it draws new random numbers."
        return at(op, "wrong", detail, "Let the backward pass use the numbers of the forward pass.")
    if gap.how == "precision":
        detail += " The same gradient is right in float64."
        return at(op, "wrong", detail, "Compute this op in a wider dtype.")
    if op.name.startswith(CUSTOM):
        fix = "Mend its backward pass. If it is meant, name the function or the layer in `ignore`."
    else:
        fix = "The fault is the framework's. Compute this with other ops, and report the script."
    return at(op, "wrong", detail, fix)


def misshapen(op: Operation, slot: Slot, form: str) -> Incident:
    detail = f"Its gradient for {_operand(op, slot)} is {form}."
    return at(op, "wrong", detail, "A gradient has the shape and dtype of its input (TARGET-04).")


def not_finite(op: Operation, slot: Slot, value: float, entry: str, *, unweighed: bool) -> Incident:
    what = "NaN" if value != value else "infinite"
    detail = f"Its gradient for {_operand(op, slot)} is {what}{entry}."
    if unweighed:
        detail += " The loss does not depend on that entry, but 0 times infinity is NaN."
        fix = "Give the op a safe input there: masking its result is not enough (KINK-09)."
    else:
        fix = "Keep its input away from that value, or compute it in a wider dtype."
    return at(op, "nonfinite", detail, fix)


def not_finite_forward(op: Operation) -> Incident:
    detail = "Its inputs are finite, and its value in the forward pass is not."
    return at(op, "nonfinite", detail, "Keep its input inside its domain and its dtype's range.")


def underflow(op: Operation, slot: Slot, share: float) -> Incident:
    lost = "All" if share >= 1 else f"{share:.0%}"
    detail = f"{lost} of its gradient for {_operand(op, slot)} underflows: it is too small to hold."
    fix = "Scale the loss, as keras.optimizers.LossScaleOptimizer does, and audit the scaled loss."
    return replace(at(op, "underflow", detail, fix), is_harmless=True)  # Unless a weight gets none.


def vanished(op: Operation, slot: Slot, *, is_none: bool) -> Incident:
    if is_none or op.name.lower() in _FLAT:
        fix = "Use a smooth stand-in, or pass the gradient straight through."
        return at(op, "none", "The path goes through this op, which has no slope.", fix)
    detail = f"A gradient arrives, and this op gives {_operand(op, slot)} all zeros on this batch."
    return at(op, "zero", detail, "If it lasts beyond the first steps, these weights never learn.")


def leaves_the_floats(op: Operation) -> Incident:
    fix = "Stay in floats: use a smooth stand-in, such as softmax for argmax or sigmoid for `>`."
    return at(op, "none", "The path goes through this op, whose result is no float.", fix)


def _operand(op: Operation, slot: Slot) -> str:
    floats = [x for x in dict.fromkeys(op.inputs) if x.dtype is not None]
    which = "its input" if len(floats) == 1 else f"input {op.inputs.index(slot)}"
    return f"{which} ({slot.dtype}{list(slot.array.shape)})"
