"""Reading the files that users hand us, and writing ours so that none is ever half-written."""

import gzip
import os
import re
import sys
import zlib
from contextlib import suppress
from pathlib import Path

from tapecheck.core.errors import UsageError

_SIGNED_BYTES = 4096


def read_text(path: Path, *, most_megabytes: int) -> str:
    """UTF-8 text, less any byte-order mark, with line ends as `\\n`. A `*.gz` is unpacked."""
    limit = most_megabytes * 1024 * 1024
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text = "" if (too_long := path.stat().st_size > limit) else file.read(limit + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{path}: not a whole gzip file: {error}") from None
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None
    if too_long or len(text) > limit:
        raise UsageError(f"{path}: larger than the limit of {most_megabytes} MB")
    return text


def refuse_foreign(path: Path, signature: bytes) -> None:
    """Stop unless the file is absent, empty, or begins as the pattern says that ours do."""
    try:
        with path.open("rb") as file:
            start = file.read(_SIGNED_BYTES) if path.is_file() else b""
    except OSError:  # If that matters, writing will say so.
        return
    if start and not re.match(signature, start, re.DOTALL | re.IGNORECASE):
        raise UsageError(f"{path} is not tapecheck's, and would be lost: move it, or change --out")


def write_atomically(path: Path, text: str) -> None:
    """Replace the file whole, or leave it as it was. A `*.gz` is packed."""
    data = text.encode(errors="backslashreplace")
    if path.suffix == ".gz":
        data = gzip.compress(data, mtime=0)
    target = path.resolve()
    draft = target.with_name(f".{target.name}.draft")
    try:
        if target.exists() and not target.is_file():
            raise UsageError(f"cannot write {path}: it is not a plain file")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            _create(draft, data)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _create(path: Path, data: bytes) -> None:
    """Where the system can, a file gets its name only once it is whole: `kill -9` leaves none."""
    path.unlink(missing_ok=True)
    if sys.platform == "linux":
        with (
            suppress(OSError),
            os.fdopen(os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb") as nameless,
        ):
            nameless.write(data)
            nameless.flush()
            # The absolute path ignores `src_dir_fd`, without which Python would not follow it.
            number = nameless.fileno()
            os.link(f"/proc/self/fd/{number}", path, src_dir_fd=number)
            return
    path.write_bytes(data)
