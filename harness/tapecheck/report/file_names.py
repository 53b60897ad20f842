"""Names for the files and links of a site."""

import hashlib
import re

_LONGEST_FILE_NAME = 100


def file_name(text: str) -> str:
    """A name that is safe in a URL and on any file system, and that no other text has."""
    safe = re.sub(r"[^a-z0-9._-]+", "-", text.lower()).strip(".-")[:_LONGEST_FILE_NAME]
    if safe and safe == text:
        return safe
    return f"{safe or 'x'}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"
