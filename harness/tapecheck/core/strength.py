"""How much a green check is worth: what the benchmarks measured of the shipped suite."""

import msgspec

from tapecheck.core.defects import SHIPPED, SUITE
from tapecheck.core.files import write_atomically

STRENGTH = SHIPPED / "strength.json"


class Share(msgspec.Struct, frozen=True):
    what: str
    part: int
    whole: int
    rest: dict[str, list[str]] = {}
    """For each reason, those that are not in the part. Some are not in the whole either."""
    suite: int = 2
    """The edition of the shipped checks that was measured."""

    def __str__(self) -> str:
        return f"{self.part:,} of {self.whole:,} {self.what} ({self.part / self.whole:.0%})"


class _Strength(msgspec.Struct):
    format: int = 1
    shares: dict[str, Share] = {}


def strength() -> dict[str, Share]:
    """By the name of the measure."""
    return msgspec.json.decode(STRENGTH.read_bytes(), type=_Strength).shares


def record(name: str, share: Share) -> None:
    share = msgspec.structs.replace(share, suite=SUITE)
    shares = dict(sorted((strength() | {name: share}).items()))
    text = msgspec.json.format(msgspec.json.encode(_Strength(shares=shares)), indent=1)
    write_atomically(STRENGTH, f"{text.decode()}\n")
