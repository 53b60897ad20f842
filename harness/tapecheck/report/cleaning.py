"""The door through which results pass before any of their text is shown."""

import re
from functools import cache
from typing import Any

import msgspec

from tapecheck.core.privacy import scrub
from tapecheck.core.results import Results

# What XML or UTF-8 cannot hold, what a terminal would obey, and what reorders the text around it.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def cleaned(results: Results) -> Results:
    """A copy without private paths or host names, and with control characters spelled out.

    This comes before any escaping, which would hide a path from `scrub`.
    """

    @cache
    def clean_text(text: str) -> str:
        lines = scrub(text).replace("\r\n", "\n")
        return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], lines)

    def clean(value: Any) -> Any:
        if isinstance(value, str):
            return clean_text(value)
        if isinstance(value, dict):
            return {clean(key): clean(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [clean(item) for item in value]
        return value

    return msgspec.convert(clean(msgspec.to_builtins(results)), Results)
