"""The triage in `reasons.toml`: why each shipped divergence is a real defect."""

from fnmatch import fnmatchcase
from pathlib import Path

import msgspec


class Defect(msgspec.Struct, forbid_unknown_fields=True):
    libraries: list[str] = msgspec.field(name="in")
    causes: list[str]
    reason: str
    confirmed: str
    unstable: bool = False
    """What it gives varies from run to run, so no stored check can be held to it."""


DEFECTS = msgspec.toml.decode(
    Path(__file__).with_suffix(".toml").read_bytes(), type=dict[str, list[Defect]]
)["defect"]


def defect_of(library: str, cause: str) -> Defect | None:
    for defect in DEFECTS:
        if library in defect.libraries and any(fnmatchcase(cause, c) for c in defect.causes):
            return defect
    return None
