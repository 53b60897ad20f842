"""What a judge can say of one check."""

from dataclasses import dataclass
from typing import Literal

import msgspec

from tapecheck.core.flaws import flaw_of
from tapecheck.script import Inputs

Kind = Literal["wrong", "nonfinite", "raises", "crash", "timeout", "accuracy", "convention"]

# These are listed apart, and fail a run only when asked to.
MILD_KINDS: frozenset[Kind] = frozenset({"accuracy", "convention"})


class Curve(msgspec.Struct, frozen=True):
    """The observed and the true derivative around the point `at`. None is a gap, NaN or inf."""

    at: float
    xs: tuple[float, ...]
    observed: tuple[float | None, ...]
    true: tuple[float | None, ...]


@dataclass(frozen=True)
class Reproducer:
    """The parts of a standalone script that fails while a defect is there.

    `source` is a script without notes. `assertion` is lines of Python about `result`, which is
    what `program` returned. They read tensors with `np.asarray`, fail by `AssertionError` alone,
    and may use `nan`, `inf` and `bfloat16`. When `raises` names an exception, the right behaviour
    is to raise it, and there is no result.
    """

    source: str
    inputs: Inputs = ()
    assertion: str = ""
    raises: str | None = None
    repeats: int = 1
    """How often to run it, for a fault that shows only in a process that has done some work."""


@dataclass(frozen=True, kw_only=True)
class Failure:
    kind: Kind
    cause: str
    """The same for every input that shows this defect, and for no other defect. It is made of
    letters, digits and `._-/`, and holds no subject, version or seed."""
    summary: str
    """One sentence: where, and what was found."""
    expected: str
    observed: str
    """The same on every run but for rounding: expectations pin it."""
    basis: str
    """How the expected value was established."""
    reproducer: Reproducer
    op: str | None = None
    rule: str | None = None
    dtype: str | None = None
    order: int | None = None
    oddness: float = 0.0
    """How unusual the input is: 0 for 0, 1 and the like, about 20 for 1e20. Reports sort by it."""
    curve: Curve | None = None

    @property
    def flaw(self) -> str:
        return flaw_of(self.expected, self.observed)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """One judged run of one program on one input. A probe gives its `op`, `dtype` and `order`."""

    status: Literal["pass", "fail", "inconclusive", "unsupported"]
    reason: str = ""
    """Why it is inconclusive or unsupported."""
    failure: Failure | None = None
    op: str | None = None
    dtype: str | None = None
    order: int | None = None
    ops_run: int = 0
    """Forward ops in the run."""
