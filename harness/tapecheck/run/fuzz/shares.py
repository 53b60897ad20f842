"""How the subjects of one run share its time: by what each still yields."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

from tapecheck.run.totals import SubjectTotals
from tapecheck.subject.naming import Subject

_OPS_PRESUMED_FAULTY = 10
"""Added to those that a subject has shown, so that a few findings decide little."""
_BESIDE_EAGER, _IF_TWIN = 3 / 4, 1 / 2
"""For a compiled mode whose derivative rules another subject runs, and its kernels too."""


def is_twin(subject: Subject, subjects: Collection[Subject]) -> bool:
    """Whether it only traces the very kernels that its eager mode, among these, runs."""
    eager = replace(subject, mode="eager")
    return eager != subject and eager in subjects and subject.compiles == eager.compiles


def weight(totals: SubjectTotals, run: Iterable[SubjectTotals], seconds: float) -> float:
    """By the faulty ops that it has first shown in the later half of the run so far.

    A compiled mode gains nothing by a cause that its eager mode has too.
    """
    subject = totals.subject
    others = {other.subject: other for other in run if other is not totals}
    eager = others.get(replace(subject, mode="eager"))
    first_shown: dict[str, float] = {}
    for cause, finding in totals.findings.items():
        if not (eager and cause in eager.findings):
            first_shown.setdefault(finding.op or cause, finding.found_after or 0)
    lately = sum(time >= seconds / 2 for time in first_shown.values())
    share = _IF_TWIN if is_twin(subject, others) else _BESIDE_EAGER if eager else 1
    return share * math.sqrt(_OPS_PRESUMED_FAULTY + lately)
