"""A finding as an issue for the subject's own tracker, in Markdown."""

from collections.abc import Sequence

from tapecheck.core.defects import catalogue
from tapecheck.core.results import Finding
from tapecheck.report.columns import Column
from tapecheck.report.quoting import block, fence, text

_SYMPTOMS = {
    "nonfinite": "is NaN or infinite",
    "raises": "raises",
    "crash": "ends the process",
    "timeout": "hangs",
    "accuracy": "loses accuracy",
}
_ORDERS = {0: "value", 2: "second derivative", 3: "third derivative"}


def _title(finding: Finding) -> str:
    what = _ORDERS.get(1 if finding.order is None else finding.order, "gradient")
    dtype = f" in {finding.dtype}" if finding.dtype else ""
    symptom = _SYMPTOMS.get(finding.kind, "is wrong")
    return f"{finding.op or finding.cause}: the {what} {symptom}{dtype}"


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
    facts = [text(f"Environment: {'; '.join(filter(None, setting))}")]
    for heading, others in (("Also seen on", affected), ("The same check passes on", passing)):
        if labels := [text(other.label) for other in others if other is not column]:
            facts.append(f"{heading}: {'; '.join(labels)}")
    defect = catalogue().get(finding.defect or "")
    if finding.reach:
        facts.append(text(str(finding.reach)))
    if defect:
        facts += [text(f"Way round: {defect.way_round(column.identity.release)}")]
        facts += (text(f"See {report}") for report in defect.reports)
    before = [
        f"### {text(defect.title if defect else _title(finding))}",
        text(finding.summary),
        f"Likely cause: {text(defect.root_cause)}" if defect else "",
        block(f"observed: {finding.observed}\nexpected: {finding.expected}"),
        finding.basis and f"Basis of the expected value: {text(finding.basis)}",
        "\n".join(f"- {fact}" for fact in facts),
        "This script fails while the defect is there:",
        f"{fence(finding.source)}python\n",
    ]
    newline = "" if finding.source.endswith("\n") else "\n"
    after = f"{newline}{fence(finding.source)}\n\nFound by tapecheck.\n"
    return "\n\n".join(filter(None, before)), after
