"""Generated checks kept as data: JSON lines, a header and then one check a line."""

import re
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from tapecheck.core.errors import UsageError
from tapecheck.core.files import read_text, write_atomically
from tapecheck.core.records import convert, parse_json, require_format
from tapecheck.core.verdict import Verdict
from tapecheck.networks.data import Network
from tapecheck.networks.trial import try_network
from tapecheck.probes.data import Probe
from tapecheck.probes.trial import try_probe
from tapecheck.subject.supervisor import Host
from tapecheck.tapes.program.syntax import TapeCheck
from tapecheck.tapes.trial import try_tape

FORMAT = 1
MOST_MEGABYTES = 50
KEPT = "kept/"
"""How the id of a kept finding begins."""

Witness: TypeAlias = TapeCheck | Probe | Network

_ID = re.compile(r"[\w.-]+(/[\w.-]+)+", re.ASCII)


class Stored(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    id: str
    check: Witness
    since: int = 1
    """The first `SUITE` that had it, if it is shipped."""

    def __post_init__(self) -> None:
        if not _ID.fullmatch(self.id):
            raise ValueError(
                f"an id is `family/name` in letters, digits and `._-`, not {self.id!r}"
            )


def try_witness(witness: Witness, host: Host) -> Verdict:
    if isinstance(witness, Network):
        return try_network(witness, host)
    return try_tape(witness, host) if isinstance(witness, TapeCheck) else try_probe(witness, host)


def witness_from(data: dict[str, Any], place: object) -> Witness:
    return convert({"id": "a/witness", "check": data}, Stored, place).check


def read_corpus(path: Path) -> list[Stored]:
    """Corpora that were joined end to end are one, with each part's header where it was."""
    lines = read_text(path, most_megabytes=MOST_MEGABYTES).replace("\n\ufeff", "\n").split("\n")
    records = [
        (f"{path}:{number}", parse_json(line, path, first_line=number))
        for number, line in enumerate(lines, 1)
        if line.strip() and not line.lstrip().startswith(("#", "//"))
    ]
    require_format(records[0][1] if records else None, path, newest=FORMAT, of="a corpus")
    checks = []
    for place, data in records[1:]:
        if isinstance(data, dict) and data.keys() == {"format"}:
            require_format(data, place, newest=FORMAT, of="a corpus")
        else:
            checks.append(convert(data, Stored, place))
    return checks


def write_corpus(path: Path, checks: list[Stored]) -> None:
    write_atomically(path, "".join(map(_line, [{"format": FORMAT}, *checks])))


def keep(witness: Witness, cause: str, path: Path) -> str:
    """Add a finding's witness to a corpus unless it is there, and give its id."""
    if path.suffix != ".jsonl":
        raise UsageError(f"{path}: a corpus is named *.jsonl")
    if not path.exists():
        write_corpus(path, [])
    checks = read_corpus(path)
    for stored in checks:
        if stored.check == witness:
            return stored.id
    taken = {stored.id for stored in checks}
    names = (f"{KEPT}{cause}" + (f"/{n}" if n > 1 else "") for n in range(1, len(taken) + 2))
    new = Stored(next(name for name in names if name not in taken), witness)
    text = read_text(path, most_megabytes=MOST_MEGABYTES)  # With the user's comments.
    write_atomically(path, text.rstrip("\n") + "\n" + _line(new))
    return new.id


def _line(record: object) -> str:
    return msgspec.json.encode(record).decode() + "\n"
