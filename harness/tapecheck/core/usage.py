"""What a training step uses, without its model or its data. An `audit.json` holds it."""

from pathlib import Path

import msgspec

from tapecheck.core.errors import UsageError
from tapecheck.core.files import read_text
from tapecheck.core.records import convert, fold_case, parse_json, require_format

FORMAT = 1
"""Of `audit.json`."""
_MOST_MEGABYTES = 50


class UsedOp(msgspec.Struct, frozen=True, omit_defaults=True):
    """An op that the step differentiates."""

    name: str
    """As its framework calls it."""
    rows: tuple[str, ...]
    """The ops of the table whose checks run it, or a function that it is a part of."""
    dtypes: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...] = ()
    """Some of those that its first operand had."""
    is_twice: bool = False


class Usage(msgspec.Struct, frozen=True):
    framework: str
    modes: tuple[str, ...]
    """Those in which it is compiled."""
    transformations: tuple[str, ...]
    ops: tuple[UsedOp, ...]

    @property
    def rows(self) -> frozenset[str]:
        return frozenset(row for op in self.ops for row in op.rows)


def read_usage(path: Path) -> Usage:
    """`path` is an `audit.json`, or the folder that holds one."""
    path = path / "audit.json" if path.is_dir() else path
    data = fold_case(parse_json(read_text(path, most_megabytes=_MOST_MEGABYTES), path), path)
    require_format(data, path, newest=FORMAT, of="an audit")
    if "tapecheck" not in data:
        raise UsageError(f"{path}: this is not an audit; `tapecheck audit --out` writes one")
    if not data.get("usage"):
        raise UsageError(f"{path} does not list the ops of its step: audit the step again")
    return convert(data["usage"], Usage, path)
