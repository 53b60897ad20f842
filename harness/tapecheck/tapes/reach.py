"""Replaying a failing tape program in the other float dtypes."""

from tapecheck.core.arrays import Array, Frozen, numpy_dtype
from tapecheck.core.causes import Cause
from tapecheck.core.reach import Reach, Sighting, are_ordinary, reach_of
from tapecheck.core.verdict import Failure
from tapecheck.ops.row import COMPLEX
from tapecheck.subject.supervisor import Host
from tapecheck.tapes.program.syntax import TapeCheck
from tapecheck.tapes.runs import printed

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_GRAVE = ("value", "nonfinite", "shape", "crash", "timeout")


def reach_of_tape(check: TapeCheck, failure: Failure, host: Host) -> Reach:
    """A program's calls are its point, so they stay: its cause has named the way that fails."""
    own = failure.dtype or "float32"
    cause = Cause.parse(failure.cause)
    live = [own]
    others = (*COMPLEX, *_FLOATS) if own in COMPLEX else _FLOATS
    for dtype in others if failure.kind != "timeout" else ():
        program = printed(_recast(check, own, dtype), host) if dtype != own else None
        if program and program.attempt().cause(*cause.within) == cause:
            live.append(dtype)
    is_ordinary = all(x.values and are_ordinary(x.values) for x in check.inputs)
    way = _way(cause, failure.order or 1)
    return reach_of(Sighting(way, dtype, is_ordinary, cause.symptom in _GRAVE) for dtype in live)


def _recast(check: TapeCheck, old: str, new: str) -> TapeCheck:
    def cast(x: Array) -> Frozen:
        return Frozen.of((x if new in COMPLEX else x.real).astype(numpy_dtype(new)))

    inputs = (cast(x.thaw()) if x.dtype == old else x for x in check.inputs)
    return TapeCheck(check.program, tuple(inputs))


def _way(cause: Cause, order: int) -> str:
    """An exception names no call, but its words may."""
    words = " ".join([*cause.within, cause.what])
    if "jvp" in words:
        return "forward"
    if "jacobian" in words:
        return "jacobian"
    return "second" if order > 1 else "gradient"
