"""Text that stays text in GitHub's Markdown."""

import re
from functools import lru_cache

# Sentences mark code with backticks, which are kept where they cannot run into anything else.
_PART = re.compile(
    r"""(?P<code> (?<!\S) `[^`|\s] (?:[^`|]*[^`|\s])? ` (?=[,.;:]?(?:\s|$)) )
        | [\w./:#@-]+
        | [\\`*\[\]<>&|~$+]""",
    re.VERBOSE,
)
# GitHub makes links, mentions and emoji of these even when they are escaped, but not in code.
_LIVE = re.compile(r"@\w|://|www\.|#\d|:[\w-]+:|gh-\d", re.IGNORECASE)
_MARK = re.compile(r"[\\`*\[\]<>&|~$+#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=-))")


@lru_cache(2**14)  # A site says the same of each release.
def text(words: str) -> str:
    """One line that shows `words` as they are, in a paragraph, a heading or a table."""

    def quote(match: re.Match[str]) -> str:
        if match["code"]:
            return match[0]
        return f"`{match[0]}`" if _LIVE.search(match[0]) else _MARK.sub(r"\\\g<0>", match[0])

    return _LIST_MARKER.sub(r"\1\\", _PART.sub(quote, " ".join(words.split())))


def fence(content: str) -> str:
    """A fence that nothing in `content` can close."""
    longest = max(map(len, re.findall("```+", content)), default=0)
    return "`" * max(3, longest + 1)


def block(content: str, language: str = "text") -> str:
    return f"{fence(content)}{language}\n{content.rstrip()}\n{fence(content)}"
