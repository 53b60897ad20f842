"""What can befall a gradient at one op, and the words for it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Literal, TypeAlias

import numpy as np

from tapecheck.live.composite import CUSTOM, Composite
from tapecheck.live.places import Origin
from tapecheck.live.step import Operation, Slot
from tapecheck.numeric.floats import largest, widen
from tapecheck.numeric.outcomes import Gap
from tapecheck.numeric.tolerances import RUINED, band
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


def excused(op: Operation, incident: Incident) -> Incident:
    """With the true cause, if that lies in what the op was given."""
    if excuse := next(filter(None, (part.excuse() or _ties(part) for part in op.parts)), None):
        incident.detail, incident.fix = f"{incident.detail} {excuse[0]}", excuse[1]
    return incident


def _ties(op: Operation) -> tuple[str, str] | None:
    what = {"eig": "eigenvalues", "svd": "singular values"}
    for name in (name for name in what if name in op.name.lower()):
        values = np.sort(widen(min((y.array for y in op.outputs if y.dtype), key=np.ndim)), -1)
        if (np.abs(np.diff(values)) <= band(op.eps) * largest(values)).any():
            fix = "Use only the values, or add a small random diagonal so that they differ."
            return f"Two of its {what[name]} tie, and their vectors have no derivative.", fix
    return None


def unseen(op: Operation) -> Incident:
    detail = "The step's gradient leaves out the path through this op, which its tape did not see."
    fix = "Compute this inside what is differentiated. If it is meant, say so with stop_gradient."
    return at(op, "wrong", detail, fix)


def altered(name: str, origin: Origin, *, is_meant: bool) -> Incident:
    detail = "The step's backward pass hands its result another gradient than its users give."
    fix = (
        "Look for a hook that changes it, or a checkpoint whose second run differs from its first. "
        "If it is meant, name the layer in `ignore`."
    )
    kind: IncidentKind = "deliberate" if is_meant else "wrong"
    return Incident(kind=kind, op=name, origin=origin, detail=detail, fix=fix)


def kinks_cancel(span: Operation, gap: Gap) -> Incident:
    fault = wrong(span, span.inputs[0], gap)
    fault.detail = (
        "It sits exactly on a kink, which the ops around it cancel. Each takes a fair slope there, "
        f"but together they give {gap.observed:.6g} along one direction, where their values give "
        f"{gap.true.value + 0.0:.6g}."
    )
    fault.fix = "Use the library's own function for this, or one comparison for all its branches."
    return fault


def cancels(op: Operation, error: float) -> Incident:
    detail = (
        f"Its terms cancel, and the digits lost here leave the gradient {error:.0%} off from the "
        "same step's in float64."
    )
    fix = "Subtract before you square or sum, or compute this in a wider dtype."
    return replace(at(op, "wrong" if error > RUINED else "rounding", detail, fix), error=error)


def wrong(op: Operation, slot: Slot, gap: Gap) -> Incident:
    error = gap.miss / max(abs(gap.true.value), abs(gap.observed))
    numbers = f"{gap.observed:.8g}", f"{gap.true.value + 0.0:.8g}"
    return replace(excused(op, _worded(op, slot, gap)), error=error, numbers=numbers, how=gap.how)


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
    elif isinstance(op, Composite) and op.honours_stops:
        fix = "Audit the step without this wrapper, to tell its fault from one in what it wraps."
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
    return excused(op, at(op, "nonfinite", detail, fix))


def not_finite_forward(op: Operation) -> Incident:
    floats = [slot for slot in op.inputs if slot.dtype is not None]
    if not floats or not all(np.isfinite(slot.array).all() for slot in floats):
        detail = "The batch or a weight holds NaN or infinity, which enters the step here."
        fix = "Replace those values first. A mask does not stop them: 0 times NaN is NaN."
        return at(op, "nonfinite", detail, fix)
    detail = "Its inputs are finite, and its value in the forward pass is not."
    fix = "Keep its input inside its domain and its dtype's range."
    return excused(op, at(op, "nonfinite", detail, fix))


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
