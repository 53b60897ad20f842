"""Small phrases and names that every format spells alike."""

import hashlib
import re

_LONGEST_FILE_NAME = 100


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def cut(words: str, length: int) -> str:
    return words if len(words) <= length else words[:length] + "…"


def file_name(text: str) -> str:
    """A name that is safe in a URL and on any file system, and that no other text has."""
    safe = re.sub(r"[^a-z0-9._-]+", "-", text.lower()).strip(".-")[:_LONGEST_FILE_NAME]
    if safe and safe == text:
        return safe
    return f"{safe or 'x'}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"
