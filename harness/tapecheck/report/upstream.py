"""A finding as an issue for the subject's own tracker, in Markdown."""

from collections.abc import Sequence

from tapecheck.core.results import Finding
from tapecheck.report.columns import Column
from tapecheck.report.quoting import block, fence, text


def around_script(
    finding: Finding, column: Column, affected: Sequence[Column], passing: Sequence[Column]
) -> tuple[str, str]:
    """The issue's text before and after the script, which the page holds already."""
    subject = column.record
    setting = [
        f"{column.title} {subject.version}, {subject.mode} mode, on {subject.device}",
        subject.hardware,
        subject.python and f"Python {subject.python}",
        subject.numpy and f"NumPy {subject.numpy}",
    ]
    facts = [f"Environment: {'; '.join(filter(None, setting))}"]
    for heading, others in (("Also seen on", affected), ("The same check passes on", passing)):
        if labels := [other.label for other in others if other is not column]:
            facts.append(f"{heading}: {'; '.join(labels)}")
    before = [
        f"### {text(finding.summary)}",
        block(f"observed: {finding.observed}\nexpected: {finding.expected}"),
        finding.basis and f"Basis of the expected value: {text(finding.basis)}",
        "\n".join(f"- {text(fact)}" for fact in facts),
        "This script fails while the defect is there:",
        f"{fence(finding.source)}python\n",
    ]
    newline = "" if finding.source.endswith("\n") else "\n"
    after = f"{newline}{fence(finding.source)}\n\nFound by tapecheck.\n"
    return "\n\n".join(filter(None, before)), after
