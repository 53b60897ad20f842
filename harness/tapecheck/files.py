"""Reading the files that users hand us, and writing ours so that none is ever half-written."""

import os
from pathlib import Path

from tapecheck.errors import UsageError


def read_text(path: Path, *, most_megabytes: int) -> str:
    """UTF-8 text, less any byte-order mark, with line ends as `\\n`."""
    limit = most_megabytes * 1024 * 1024
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = "" if (too_long := path.stat().st_size > limit) else file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None
    if too_long or len(text) > limit:
        raise UsageError(f"{path}: larger than the limit of {most_megabytes} MB")
    return text


def write_atomically(path: Path, text: str) -> None:
    """Replace the file whole, or leave it as it was."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.draft")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise UsageError(f"cannot write {path}: {cause}") from None
