"""Writing the shipped expectations, from results that were held to none.

Only what can differ between two runs of a release becomes `noisy`. Checks and releases that the
results lack keep their entries. A failure is accepted only if the catalogue has its cause, so
nothing is listed unread.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.version import Version

from tapecheck.core.causes import Cause
from tapecheck.core.defects import SUITE, Defect, catalogue, defect_of
from tapecheck.core.flaws import error_of, is_within
from tapecheck.core.results import CheckRecord, Results
from tapecheck.frameworks import parse_subject
from tapecheck.run.expectations import (
    FORMAT,
    Expectations,
    Unsupported,
)
from tapecheck.run.updating import entry_text
from tapecheck.subject.naming import Subject

HEADER = f"""\
# How each release that tapecheck knows fails, and what is not judged on it. defects.toml says why.
# maintenance/known.py writes this file.
format = {FORMAT}
"""

UNJUDGED = ("unsupported", "inconclusive")
CANCELLING = ("tiny", "huge", "ill-conditioned")
Fields = dict[str, object]


@dataclass(frozen=True)
class Pin:
    """What an entry holds a check to: the way in which it is wrong, and never its digits."""

    cause: str
    flaw: str
    noise: str | None = None
    """How the runs differed, if no flaw covers them all."""

    @property
    def fields(self) -> Fields:
        noise = self.noise
        if (Cause.parse(self.cause).what, self.flaw) == ("degenerate", "nonfinite"):
            noise = "Whether a pivot or a gap is exactly zero depends on the processor."
        return {"flaw": self.flaw, **({"noisy": True, "reason": noise} if noise else {})}


def unstable_pin(defect: Defect) -> Pin:
    """What an unstable defect is held to, however alike its runs happened to be."""
    causes = list(map(Cause.parse, defect.causes))
    ends = {f"raises {x.error}" for x in causes if x.error}
    if ends := ends | {"crashes" for x in causes if x.symptom == "crash"}:
        return Pin("", " or ".join(sorted(ends)), noise="How it ends varies from run to run.")
    return Pin("", "wrong", noise="It reads memory that was never written.")


@dataclass
class Runs:
    """Each time that one check ran on one release."""

    records: list[CheckRecord] = field(default_factory=list)
    causes: list[str] = field(default_factory=list)

    def pin(self) -> Pin | None:
        """The strictest that every run meets."""
        failures = [record for record in self.records if record.status in ("fail", "known")]
        if not failures:
            return None
        first = failures[0]
        cause = next((x for x in self.causes if first.case == f"found/{x}"), self.causes[0])
        endings = sorted({r.flaw if r in failures else r.status for r in self.records})
        worst = max(endings, key=lambda flaw: error_of(flaw) or 0)
        if len(failures) < len(self.records) or not all(is_within(one, worst) for one in endings):
            flaws = " or ".join(sorted({failure.flaw for failure in failures}))
            return Pin(cause, flaws, noise=f"Its runs ended as: {', '.join(endings)}.")
        # What cancellation leaves is rounding, and another processor leaves more or less.
        if Cause.parse(cause).what in CANCELLING and error_of(worst):
            return Pin(cause, "wrong")
        return Pin(cause, worst)


Series = tuple[int, ...]
"""The first two numbers of a release."""


class Ending(NamedTuple):
    """What is expected of one check on one series."""

    pin: Pin | None = None
    unjudged: frozenset[str] = frozenset()
    """The statuses `unsupported` and `inconclusive`, if any run left it so."""


History = dict[Series, dict[str, Ending]]
"""Of one subject."""


def earlier(shipped: Expectations) -> dict[Subject, History]:
    by_subject: dict[Subject, History] = defaultdict(lambda: defaultdict(dict))
    for subject in {one for listed in shipped.unsupported for one in listed.entry.subjects}:
        for first in shipped.series(subject):
            then, endings = shipped.about(subject, str(first)), by_subject[subject][first.release]
            for status in UNJUDGED:
                for case in (
                    x for listed in then.unsupported for x in _listed(listed.entry, status)
                ):
                    endings[case] = Ending(None, endings.get(case, Ending()).unjudged | {status})
            for x in (placed.entry for placed in then.divergences):
                if x.case and x.flaw:
                    pin = Pin(x.cause or x.case, x.flaw, x.reason if x.noisy else None)
                    endings[x.case] = endings.get(x.case, Ending())._replace(pin=pin)
    return by_subject


def _listed(entry: Unsupported, status: str) -> list[str]:
    return entry.cases if status == "unsupported" else entry.inconclusive or []


def histories(all_results: Iterable[Results], shipped: Expectations) -> dict[Subject, History]:
    all_runs: dict[tuple[Subject, Series, str], Runs] = defaultdict(Runs)
    for results in all_results:
        causes = {finding.id: finding.cause for finding in results.findings}
        subjects = {
            x.name: (parse_subject(f"{x.library},mode={x.mode}"), Version(x.version).release[:2])
            for x in results.subjects
        }
        for check in results.checks:
            runs = all_runs[*subjects[check.subject], check.case]
            runs.records.append(check)
            if check.status in ("fail", "known"):
                runs.causes.append(causes[check.finding or ""])
    by_subject = earlier(shipped)
    for (subject, release, case), runs in all_runs.items():
        statuses = frozenset(record.status for record in runs.records)
        by_subject[subject][release][case] = Ending(runs.pin(), statuses.intersection(UNJUDGED))
    return by_subject


def series(first: Series, last: Series) -> str:
    return f">={first[0]}.{first[1]},<{last[0]}.{last[1] + 1}"


def spans(case: str, history: History) -> Iterator[tuple[str, Pin]]:
    """Each range of consecutive releases that fail alike."""
    ranges: list[tuple[list[Series], Pin | None]] = []
    for release in sorted(history):
        pin = history[release].get(case, Ending()).pin
        if pin and ranges and pin == ranges[-1][1]:
            ranges[-1][0].append(release)
        else:
            ranges.append(([release], pin))
    yield from ((series(releases[0], releases[-1]), pin) for releases, pin in ranges if pin)


def named(subjects: Sequence[Subject]) -> str | list[str]:
    return subjects[0].name if len(subjects) == 1 else sorted(one.name for one in subjects)


def divergences(subjects: dict[Subject, History], unread: set[str]) -> Iterator[Fields]:
    """It adds to `unread` each failure that the catalogue does not explain."""
    groups: dict[tuple[str, str, str, Pin], list[Subject]] = defaultdict(list)
    for subject, history in subjects.items():
        for case in {case for checks in history.values() for case in checks}:
            for versions, pin in spans(case, history):
                groups[case, subject.library, versions, pin].append(subject)
    for case, library, versions, pin in sorted(groups, key=str):
        if defect := defect_of(library, pin.cause):
            place = {"subject": named(groups[case, library, versions, pin]), "versions": versions}
            fields = (unstable_pin(defect) if defect.unstable else pin).fields
            yield {"case": case, "cause": pin.cause, "defect": defect.id, **place, **fields}
        else:
            unread.add(f"{library} {pin.cause}")


def unstable(subjects: dict[Subject, History], shown: set[object]) -> Iterator[Fields]:
    """`fuzz` knows those that no stored check shows by their causes, on the newest release."""
    for defect in catalogue().values():
        affected = [subject for subject in subjects if subject.library == defect.framework]
        if defect.unstable and affected and defect.id not in shown:
            newest = max(release for subject in affected for release in subjects[subject])
            place = {"subject": named(affected), "versions": series(newest, newest)}
            fields = unstable_pin(defect).fields
            yield {"cause": defect.causes[0], "defect": defect.id, **place, **fields}


def unjudged(subjects: dict[Subject, History]) -> Iterator[Fields]:
    """A check is listed if any run left it so."""
    for subject in sorted(subjects, key=lambda subject: subject.name):
        for release, checks in sorted(subjects[subject].items()):
            ended = {(status, case) for case, one in checks.items() for status in one.unjudged}
            yield {
                "subject": subject.name,
                "versions": series(release, release),
                "suite": SUITE,
                "cases": sorted(case for status, case in ended if status == "unsupported"),
                "inconclusive": sorted(case for status, case in ended if status == "inconclusive"),
            }


def known_text(all_results: Iterable[Results], shipped: Expectations) -> tuple[str, set[str]]:
    """With the failures that were left out of it."""
    subjects, unread = histories(all_results, shipped), set[str]()
    by_case = list(divergences(subjects, unread))
    entries = [*unstable(subjects, {entry["defect"] for entry in by_case}), *by_case]
    tables = [entry_text("divergence", fields) for fields in entries]
    tables += [entry_text("unsupported", fields) for fields in unjudged(subjects)]
    return "\n".join([HEADER, *tables]), unread
