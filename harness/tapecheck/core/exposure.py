"""Which training steps of the zoo meet each defect, and the one order in which defects come."""

from functools import cache

import msgspec

from tapecheck.core.defects import SHIPPED
from tapecheck.core.reach import Severity, gravity

EXPOSURE = SHIPPED / "exposure.json"


class Met(msgspec.Struct, frozen=True, omit_defaults=True):
    steps: tuple[str, ...] = ()
    """Those that make a call that can meet the defect."""
    fires: tuple[str, ...] = ()
    """Those of them in which it spoils a gradient."""
    fields: tuple[str, ...] = ()
    """Their kinds of model, such as `vision`."""
    near: tuple[str, ...] = ()
    """Other steps that run one of its ops, in a dtype or a way that cannot meet it."""


class Exposures(msgspec.Struct):
    """`benchmarks/exposure.py` measures them."""

    format: int = 1
    defects: dict[str, Met] = {}


@cache
def exposures() -> dict[str, Met]:
    return msgspec.json.decode(EXPOSURE.read_bytes(), type=Exposures).defects


def importance(defect: str | None, severity: Severity | None) -> tuple[int, ...]:
    """A key that sorts first what fires in a model, then what one can meet, each by severity."""
    met = exposures().get(defect or "", Met())
    return not met.fires, not met.steps, gravity(severity), -len(met.steps), -len(met.near)
