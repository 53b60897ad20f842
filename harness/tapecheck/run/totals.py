"""What one subject did in a run, and the totals of all subjects as results."""

import os
import platform
import shutil
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

from tapecheck.core.budget import Cell, Tally
from tapecheck.core.privacy import scrub
from tapecheck.core.results import (
    FORMAT,
    STATUSES,
    Finding,
    OpRecord,
    Results,
    Run,
    Status,
    SubjectRecord,
    Work,
)
from tapecheck.core.verdict import Verdict
from tapecheck.core.wording import counted, cut
from tapecheck.report.defects import importance_of
from tapecheck.run.for_step import left_out
from tapecheck.run.settings import RunConfig
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import About

_LONGEST_LIST = 400


@dataclass
class SubjectTotals:
    subject: Subject
    about: About | None = None
    not_run: str | None = None
    tally: Tally = field(default_factory=Tally)
    findings: dict[str, Finding] = field(default_factory=dict)
    """By cause."""
    lost: dict[str, str] = field(default_factory=dict)
    """By op."""
    slips: Counter[str] = field(default_factory=Counter)
    mended: set[str] = field(default_factory=set)
    """The presumed defects whose checks all pass."""

    def enter(self, verdict: Verdict, status: Status, findings: Iterable[Finding]) -> None:
        """Count a stored check. Of those with one cause, the most telling is the finding."""
        self.tally.checks[Cell(verdict.op, verdict.dtype, verdict.order, status, None)] += 1
        if status != "unsupported":
            self.tally.programs += 1
            self.tally.ops_run += verdict.ops_run
        for finding in findings:
            rival = self.findings.get(finding.cause, finding)
            self.findings[finding.cause] = min(finding, rival, key=rank)

    def status_of(self, cell: Cell) -> Status:
        """A failure counts as its finding does. One that no finding came of decides nothing."""
        if cell.cause is None:
            return cell.status
        finding = self.findings.get(cell.cause)
        return finding.status if finding else "inconclusive"

    def counts(self) -> dict[Status, int]:
        counts = dict.fromkeys(STATUSES, 0)
        for cell, number in self.tally.checks.items():
            counts[self.status_of(cell)] += number
        return counts

    def record(self) -> SubjectRecord:
        subject, about = self.subject, self.about
        causes = {cell.cause for cell in self.tally.checks if cell.cause}
        return SubjectRecord(
            name=subject.name,
            version=about.version if about else subject.release or "",
            device=subject.device,
            counts=self.counts(),
            library=subject.library,
            dialect=subject.framework.root,
            mode=subject.mode,
            hardware=about.hardware if about else "",
            emulated=about.emulated if about else "",
            python=about.python if about else "",
            numpy=about.numpy if about else "",
            not_run=scrub(self.not_run) if self.not_run else None,
            features=dict(sorted(self.tally.features.items())),
            pairs=dict(sorted(self.tally.pairs.items())),
            unconfirmed=sorted(causes - self.findings.keys()),
            lost=[scrub(self.lost[op]) for op in sorted(self.lost)],
            slips=dict(sorted(self.slips.items())),
        )

    def remarks(self, asked: frozenset[str]) -> Iterator[str]:
        name = self.subject.name
        if (unjudged := sorted(asked - self.tally.ops)) and not self.not_run:
            yield f"Asked for by name, but never judged on {name}: {', '.join(unjudged)}."
        if presumed := sum(finding.presumed for finding in self.findings.values()):
            yield (
                f"The shipped data lacks this release of {name}, so the nearest one's defects"
                f" carry over: {counted(presumed, 'known finding')} presumed."
            )
        if self.mended:
            names = cut(", ".join(sorted(self.mended)), _LONGEST_LIST)
            yield f"Good news: {counted(len(self.mended), 'defect')} gone on {name}: {names}"
        for slip, times in sorted(self.slips.items()):
            yield f"tapecheck itself slipped {counted(times, 'time')} on {name}: {slip}"

    def op_records(self) -> list[OpRecord]:
        cells: defaultdict[tuple[str, str | None, int | None], Counter[Status]]
        cells = defaultdict(Counter)
        for cell, number in self.tally.checks.items():
            if cell.op:
                cells[cell.op, cell.dtype, cell.order][self.status_of(cell)] += number
        return [
            OpRecord(self.subject.name, *key, dict(sorted(cells[key].items())))
            for key in sorted(cells, key=str)
        ]


@dataclass(frozen=True)
class RunInfo:
    """When and how a run began."""

    command: str
    seed: int | None = None
    began: float = field(default_factory=time.monotonic)
    date: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    def record(self) -> Run:
        return Run(
            command=scrub(self.command),
            tapecheck=version("tapecheck"),
            seed=self.seed,
            started=self.date.isoformat(timespec="seconds"),
            seconds=round(self.seconds, 1),
            platform=f"{platform.system()} {platform.machine()}",
            cores=os.cpu_count(),
            commit=_commit(),
        )


@cache
def _commit() -> str:
    """Nothing, if the package is installed: the repository around it is then someone else's."""
    root = Path(__file__).resolve().parents[3]
    if not (root / "harness").is_dir() or not (git := shutil.which("git")):
        return ""
    done = subprocess.run([git, "describe", "--always", "--dirty"], cwd=root, capture_output=True)
    return done.stdout.decode().strip()


def results_of(
    all_totals: Sequence[SubjectTotals], config: RunConfig, info: RunInfo, problems: list[str]
) -> Results:
    subjects = [totals.record() for totals in all_totals]
    findings = [finding for totals in all_totals for finding in totals.findings.values()]
    # A shard has only some of the ops.
    asked = {x: frozenset() if config.settings.shard else ops for x, ops in config.asked.items()}
    results = Results(
        format=FORMAT,
        subjects=subjects,
        work=Work(
            programs=sum(totals.tally.programs for totals in all_totals),
            checks=sum(sum(s.counts.values()) - s.counts["unsupported"] for s in subjects),
            ops=sum(totals.tally.ops_run for totals in all_totals),
        ),
        findings=sorted(findings, key=rank),
        run=info.record(),
        problems=sorted(set(map(scrub, problems))),
        remarks=[
            *map(scrub, config.remarks),
            *(line for one in all_totals for line in one.remarks(asked[one.subject])),
        ],
        ops=[record for totals in all_totals for record in totals.op_records()],
        usage=config.settings.usage,
    )
    if not config.settings.shard:
        results.remarks += left_out(results)
    return results


def rank(finding: Finding) -> tuple[int, tuple[int, ...], float, str, str]:
    """The unexpected first, then what matters most, then the one with the most ordinary input."""
    status, severity = STATUSES.index(finding.status), importance_of(finding)
    return status, severity, finding.oddness, finding.id, finding.case or ""
