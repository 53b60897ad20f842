"""A subject's badge. It gives counts, not a share, so that skipping checks cannot improve it."""

from dataclasses import dataclass

from tapecheck.report.columns import Column

_RED, _GREEN, _BLUE, _GREY = "#b4232c", "#1a7343", "#245fa8", "#666d76"


@dataclass(frozen=True)
class Badge:
    label: str
    message: str
    colour: str


def badge_of(column: Column, stored_checks: int) -> Badge:
    """`stored_checks` counts those of the whole site that apply to it, run or not."""
    counts = column.stored or column.fuzzed
    if not column.ran or not counts:
        return Badge(column.label, "not run", _GREY)
    total = stored_checks if column.checks else counts.total()
    message = f"{counts['pass']:,} of {total:,} {'pass' if column.checks else 'fuzzed pass'}"
    if surprises := column.surprises:
        return Badge(column.label, f"{message}, {surprises:,} unexpected", _RED)
    flawless = counts["pass"] == total and not column.findings
    return Badge(column.label, message, _GREEN if flawless else _BLUE)
