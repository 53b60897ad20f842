"""What a run shows when it ends: what failed, the worst first, and then the totals."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tapecheck.cli.terminal import MOST_LINES, STYLES, Output, table_of
from tapecheck.core.defects import catalogue
from tapecheck.core.exposure import exposures
from tapecheck.core.reach import gravity
from tapecheck.core.results import STATUSES, Finding, Results
from tapecheck.core.wording import counted, cut, printable
from tapecheck.report.defects import defects_of, known_headline, ranked
from tapecheck.run.gate import exit_status, obstacles
from tapecheck.run.policy import BELOW_FAIL_ON
from tapecheck.subject.naming import with_version

_LONGEST_SUMMARY = 400
_MOST_DEFECTS = 10


def conclude(results: Results, out: Path) -> int:
    """Sum a run up, and give its exit status."""
    status, output = exit_status(results), Output()
    has_work = any(sum(subject.counts.values()) for subject in results.subjects)
    if has_work:
        _list_failures(results, out, output)
        _list_known(results, output)
        _count(results, status, output)
    for line in results.remarks:
        output.say(line)
    if has_work:
        output.say(f"Report: {out / 'index.html'}")
    for line in obstacles(results)[:MOST_LINES]:
        print(f"tapecheck: {printable(line)}", file=sys.stderr)
    return status


def _failures(results: Results) -> Iterator[tuple[str, Finding | None]]:
    """Each thing that fails the run, with its finding if it has one."""
    findings = {finding.id: finding for finding in results.findings}
    problems = [check for check in results.checks if check.problem]
    for check in problems:
        yield f"{check.case} on {check.subject}: {check.problem}", findings.get(check.finding or "")
    told = {check.finding for check in problems}
    for finding in results.findings:
        if finding.status == "fail" and finding.id not in told:
            words = f"{cut(finding.summary, _LONGEST_SUMMARY)} {finding.reason}".strip()
            yield f"{finding.cause} on {finding.subject}: {words}", finding
    for subject in results.subjects:
        yield from ((f"on {subject.name}, {line}", None) for line in subject.lost)


def _list_failures(results: Results, out: Path, output: Output) -> None:
    failures = sorted(_failures(results), key=lambda f: gravity(f[1].severity if f[1] else None))
    for line, finding in failures[:MOST_LINES]:
        output.say(ranked(f"FAIL {line}", finding.severity if finding else None), STYLES["fail"])
        if finding and (defect := catalogue().get(finding.defect or "")):
            output.say(f"    Its cause is catalogued as {defect.id}: {defect.title}.")
        if finding:
            output.say(f"    {out / finding.script}")
    if len(failures) > MOST_LINES:
        output.say(f"... and {len(failures) - MOST_LINES:,} more in the report.")


def _list_known(results: Results, output: Output) -> None:
    """A run that is as expected may still have met defects that spoil training."""
    if headline := known_headline(results):
        output.say(f"{headline}.", STYLES["known"])
    defects = [
        x for x in defects_of(results.findings) if x.severity == "high" or x.key in exposures()
    ]
    for defect in defects[:_MOST_DEFECTS]:
        title = cut(defect.title, _LONGEST_SUMMARY)
        output.say(f"  {ranked(f'{defect.findings[0].subject}: {title}', defect.severity)}")
    if len(defects) > _MOST_DEFECTS:
        output.say(
            f"  ... and {len(defects) - _MOST_DEFECTS:,} more that are high, or that models meet."
        )


def _count(results: Results, status: int, output: Output) -> None:
    table = table_of("", *STATUSES)
    for subject in results.subjects:
        counts = ["not run"] if subject.not_run else [f"{subject.counts[s]:,}" for s in STATUSES]
        table.add_row(with_version(subject.name, subject.version), *counts)
    if not output.is_live:
        output.console.width = 200
    output.console.print(table)

    findings = Counter(finding.status for finding in results.findings)
    verdict = ("As expected", "Failed", "Incomplete")[status]
    output.say(
        f"{verdict}: {counted(results.work.checks, 'check')} in {results.run.seconds:.0f} s."
        f" Findings: {findings['fail']} unexpected, {findings['known']} known,"
        f" {findings['noted']} noted.",
        "bold red" if status else "bold green",
    )
    if below := sum(finding.reason == BELOW_FAIL_ON for finding in results.findings):
        output.say(f"Of the noted, {below:,} are new defects below the severity in --fail-on.")
    if results.run.stopped:
        output.say("The run was stopped early.")
    if unconfirmed := sum(len(subject.unconfirmed) for subject in results.subjects):
        causes = counted(unconfirmed, "cause")
        output.say(f"Failures with {causes} were not confirmed, and count as inconclusive.")
