"""What the bound says of one run."""

from dataclasses import dataclass
from typing import Any, Literal

from tapecheck.core.verdict import Kind

Path = tuple[Any, ...]
Difference = Literal["structure", "none", "sparsity", "dtype", "shape", "value", "exception"]
# In order of precedence. `unbounded`: an op or dtype has no rule. `branch`: rounding could have
# changed the script's own path. `undefined`: the reference has NaN or inf. `range`: a sound
# implementation could overflow or meet a pole. `wide`: the tolerance is too large to mean much.
Reason = Literal["unbounded", "branch", "undefined", "range", "wide"]


@dataclass(frozen=True, kw_only=True)
class BoundMismatch:
    """The first thing in an outcome that a sound implementation could not have given."""

    kind: Kind = "wrong"
    what: Difference
    expected: str
    observed: str
    path: Path = ()
    """The keys and indices that lead to it in the result."""
    note: tuple[str, int] | None = None
    """For a forward value, its name and how many notes of that name came before."""
    raises: str | None = None
    """The exception that the reference raised, if it did."""
    condition: str = ""
    """What should hold, as Python with `{}` for the value at `path`."""

    def assertion(self, subject: str = "result") -> str:
        """Python that fails on what was observed, given the result, or else the noted value."""
        if not self.condition:
            return ""
        place = subject + "".join(f"[{key!r}]" for key in self.path)
        return f"found = {place}\nassert {self.condition.replace('{}', 'found')}, found"


@dataclass(frozen=True, kw_only=True)
class BoundResult:
    status: Literal["pass", "fail", "inconclusive"]
    reason: Reason | Literal[""] = ""
    mismatch: BoundMismatch | None = None
    ops_run: int = 0
    """Forward ops in the run."""
