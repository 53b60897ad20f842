"""How the subjects of one run share its time: by what each yields."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

from tapecheck.run.totals import SubjectTotals
from tapecheck.subject.naming import Subject

_OPS_PRESUMED_FAULTY = 25
"""Added to those that a subject has shown, so that the first few findings decide little."""
_SHARE_OF_A_TWIN = 1 / 3


def follows_eager(subject: Subject, subjects: Collection[Subject]) -> bool:
    """Whether it is a compiled mode of one of these."""
    return subject.mode != "eager" and replace(subject, mode="eager") in subjects


def is_twin(subject: Subject, subjects: Collection[Subject]) -> bool:
    """Whether it only traces the very kernels that its eager mode, among these, runs."""
    has_same_kernels = subject.compiles == replace(subject, mode="eager").compiles
    return follows_eager(subject, subjects) and has_same_kernels


def weight(totals: SubjectTotals, run: Iterable[SubjectTotals]) -> float:
    """By its faulty ops. A compiled mode gains nothing by a cause that its eager mode has too.

    It counts those of the whole run: weights that follow the latest findings swing too far.
    """
    others = {other.subject: other.findings for other in run if other is not totals}
    shared = others.get(replace(totals.subject, mode="eager"), {})
    own = {x.op or cause for cause, x in totals.findings.items() if cause not in shared}
    share = _SHARE_OF_A_TWIN if is_twin(totals.subject, others) else 1
    return share * math.sqrt(_OPS_PRESUMED_FAULTY + len(own))
