"""One layout for every result, as plain text for a terminal and as HTML for a notebook."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from tapecheck.core.wording import printable

_WIDTH = 100
_MOST_NAMES_SHOWN = 12


@dataclass(frozen=True)
class Section:
    heading: str
    details: Sequence[tuple[str, str]] = ()
    """Pairs of a label and its text."""


class Displayed(ABC):
    """A result that prints itself. Dataclasses that inherit this need `repr=False`."""

    @abstractmethod
    def _headline(self) -> str: ...

    @abstractmethod
    def _sections(self) -> Sequence[Section]: ...

    def __repr__(self) -> str:
        lines = [printable(self._headline())]
        for section in self._sections():
            lines += _wrapped(section.heading, "  ")
            column = max((len(label) for label, _ in section.details), default=0) + 2
            for label, text in section.details:
                lines += _wrapped(text, f"    {label:<{column}}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        left = 'style="text-align:left;vertical-align:top"'
        rows = []
        for section in self._sections():
            rows.append(f'<tr><th colspan="2" {left}>{escape(section.heading)}</th></tr>')
            rows += [
                f"<tr><td {left}>{escape(label)}</td><td {left}>{escape(text)}</td></tr>"
                for label, text in section.details
            ]
        # These classes stop MathJax from reading a user's dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{escape(self._headline())}</strong></p><table>{''.join(rows)}</table></div>"
        )


def _wrapped(text: str, lead: str) -> list[str]:
    """Paths are kept whole, so that a terminal can link them."""
    return textwrap.wrap(
        printable(text),
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def listed(names: Sequence[str], most: int = _MOST_NAMES_SHOWN) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")
