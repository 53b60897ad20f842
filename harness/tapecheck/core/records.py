"""Decoding stored records as people really save them, with errors that name the place."""

import difflib
import json
import re
from collections.abc import Collection, Iterable
from typing import Any, TypeVar

import msgspec

from tapecheck.core.errors import UsageError

T = TypeVar("T")

_COMMENT_LINE = re.compile(r"^[ \t]*(//|#).*$", re.MULTILINE)


def parse_json(text: str, place: object, *, first_line: int = 1) -> Any:
    """JSON in which a whole line may be a comment."""
    try:
        return json.loads(_COMMENT_LINE.sub("", text))
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        fault = re.sub(r" at$", " here", error.msg)
        raise UsageError(f"{place}:{line}:{error.colno}: not valid JSON: {fault}") from None
    except (RecursionError, ValueError) as error:
        raise UsageError(f"{place}: not valid JSON: {error}") from None


def fold_case(
    data: Any, place: object, *, words: Collection[str] = (), verbatim: Collection[str] = ()
) -> Any:
    """Put keys in lower case, and the values of the keys in `words`, but not within `verbatim`."""
    if isinstance(data, list):
        return [fold_case(item, place, words=words, verbatim=verbatim) for item in data]
    if not isinstance(data, dict):
        return data
    folded: dict[str, Any] = {}
    for written, value in data.items():
        key = written.lower()
        if isinstance(value, str):
            value = value.strip().lower() if key in words else value
        elif key not in verbatim:
            value = fold_case(value, place, words=words, verbatim=verbatim)
        if key not in folded:
            folded[key] = value
        elif isinstance(value, list) and isinstance(folded[key], list):
            folded[key] += value
        else:
            raise UsageError(f"{place}: `{key}` is given twice")
    return folded


def require_format(data: Any, place: object, *, newest: int, of: str) -> None:
    """Checked before anything else, since a newer file may differ in any other way."""
    number = data.get("format") if isinstance(data, dict) else None
    if type(number) is not int or number < 1:
        raise UsageError(f"{place}: this is not {of}: it needs a `format` of {newest} at its top")
    if number > newest:
        raise UsageError(
            f"{place}: format {number} is newer than this tapecheck reads ({newest}); upgrade it"
        )


def convert(data: Any, kind: type[T], place: object) -> T:
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"{place}: {error}") from None


def unknown(what: str, name: str, names: Iterable[str]) -> str:
    """A message for a name that is none of `names`, with the nearest that is."""
    close = difflib.get_close_matches(name, list(names), n=1)
    return f"no {what} is named `{name}`" + (f"; did you mean `{close[0]}`?" if close else "")
