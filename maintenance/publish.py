"""The published results, with new runs merged into them, and their site.

Any other results in `reports/results/`, such as a GPU's, are kept and shown.
"""

import shlex
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tapecheck.cases.trial import record_of
from tapecheck.core.defects import defect_of, measurements
from tapecheck.core.files import write_atomically
from tapecheck.core.results import (
    FORMAT,
    STATUSES,
    CheckRecord,
    Finding,
    OpRecord,
    Results,
    Status,
    SubjectRecord,
    Work,
)
from tapecheck.core.verdict import MILD_KINDS
from tapecheck.frameworks import parse_subject
from tapecheck.report.site import write_site
from tapecheck.run.expectations import shipped_expectations
from tapecheck.run.output import read_results
from tapecheck.run.suite import shipped_checks
from tapecheck.run.totals import rank

REPORTS = Path(__file__).resolve().parents[1] / "reports"


def _path(library: str) -> Path:
    return REPORTS / "results" / f"{library}.json.gz"


def published(library: str) -> Results:
    if _path(library).exists():
        return read_results(_path(library))
    return Results(format=FORMAT, subjects=[], work=Work(), findings=[])


def merged(old: Results, runs: Sequence[Results]) -> Results:
    """As if all had been one run, and that under today's catalogue and expectations."""
    parts = [old, *runs]
    subjects = {one.name: one for part in parts for one in part.subjects}
    records = {(one.subject, one.case): one for part in parts for one in part.checks}
    earlier = {(one.subject, one.case) for one in old.checks}
    again = {(one.subject, one.case) for run in runs for one in run.checks}
    candidates = [one for one in old.findings if (one.subject, one.case) not in again]
    candidates += [one for run in runs for one in run.findings]

    results = replace(old, subjects=[], checks=[], ops=[])
    by_id: dict[str, Finding] = {}
    for name, subject in subjects.items():
        ids = (check.id for check in shipped_checks())
        checks = _explained([records[name, x] for x in ids if (name, x) in records], subject)
        counts = Counter(one.status for one in checks)
        results.subjects.append(replace(subject, counts={x: counts[x] for x in STATUSES}))
        results.checks += checks
        results.ops += _op_records(name, checks)
        reasons = {one.case: one.reason for one in checks}
        own = (_catalogued(x, subject.library, reasons) for x in candidates if x.subject == name)
        by_id |= {finding.id: finding for finding in sorted(own, key=rank, reverse=True)}
    results.findings = sorted(by_id.values(), key=rank)
    results.cases = [record_of(check.case) for check in shipped_checks() if check.case]

    # A record does not say how many ops it ran, so only the new checks' share of a run is added.
    ops = old.work.ops
    for run in runs:
        added = sum((one.subject, one.case) not in earlier for one in run.checks)
        ops += run.work.ops * added // len(run.checks)
    supported = sum(one.status != "unsupported" for one in results.checks)
    results.work = Work(programs=supported, checks=supported, ops=ops)
    if runs:
        command = shlex.join(["tapecheck", "check", *(x for s in subjects for x in ("-s", s))])
        seconds = round(sum(part.run.seconds for part in parts), 1)
        results.run = replace(runs[-1].run, command=command, seconds=seconds)
    return results


def _explained(checks: list[CheckRecord], record: SubjectRecord) -> list[CheckRecord]:
    """With the words that the catalogue now has for each known failure."""
    entries = shipped_expectations().about(parse_subject(record.name), record.version).divergences
    why = {placed.entry.case: placed.entry.why for placed in entries}
    return [
        replace(one, reason=why.get(one.case, one.reason)) if one.status == "known" else one
        for one in checks
    ]


def _catalogued(finding: Finding, library: str, reasons: dict[str, str]) -> Finding:
    defect = defect_of(library, finding.cause)
    reason = reasons.get(finding.case or "", finding.reason)
    finding = replace(finding, reason=reason, defect=defect.id if defect else finding.defect)
    measured = measurements().get((library, finding.cause))
    if measured and finding.kind not in MILD_KINDS:
        return replace(finding, reach=measured.reach, severity=measured.reach.severity)
    return finding


def _op_records(subject: str, checks: list[CheckRecord]) -> list[OpRecord]:
    """Only a probe has a dtype. A tape program may have an op, if that is to blame."""
    cells: defaultdict[tuple[str, str, int | None], Counter[Status]] = defaultdict(Counter)
    for one in checks:
        if one.op and one.dtype:
            cells[one.op, one.dtype, one.order][one.status] += 1
    return [OpRecord(subject, *x, dict(sorted(cells[x].items()))) for x in sorted(cells, key=str)]


def publish(library: str, results: Results) -> None:
    if results != published(library):
        write_atomically(_path(library), msgspec.json.encode(results).decode() + "\n")


def make_site() -> None:
    runs = [read_results(path) for path in sorted((REPORTS / "results").glob("*.json*"))]
    shutil.rmtree(REPORTS / "badges", ignore_errors=True)
    write_site(runs, REPORTS, with_scripts=False)
