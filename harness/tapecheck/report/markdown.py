"""One run as a GitHub step summary."""

from collections.abc import Iterable, Iterator

from tapecheck.core.results import STATUSES, CheckRecord, Finding, Results, SubjectRecord
from tapecheck.core.wording import counted, cut
from tapecheck.report.cleaning import cleaned
from tapecheck.report.columns import advice
from tapecheck.report.defects import DefectGroup, defects_of, known_headline, ranked, worst_first
from tapecheck.report.quoting import block, text

# GitHub drops a summary of more than 1 MiB. These limits keep it under that in any alphabet.
_MOST_FINDINGS = 20
_MOST_LINES = 50
_LONGEST_LINE = 400
_LONGEST_SCRIPT = 4000


def render(results: Results) -> str:
    return "\n\n".join(_blocks(cleaned(results))) + "\n"


def _blocks(results: Results) -> Iterator[str]:
    unexpected = worst_first(finding for finding in results.findings if finding.status == "fail")
    problems = list(_problems(results, {(each.subject, each.id) for each in unexpected}))
    verdict = [
        counted(len(items), noun)
        for items, noun in ((unexpected, "unexpected finding"), (problems, "problem"))
        if items
    ]
    yield f"## tapecheck: {', '.join(verdict) or 'as expected'}"
    yield "\n".join(_table(results.subjects))
    if results.run.stopped:
        yield f"The run was stopped early, after {results.run.seconds:.0f} s."
    if results.remarks:
        yield _bullets(results.remarks)
    if problems:
        yield "### Problems"
        yield _bullets(problems)
    if unexpected:
        yield "### Unexpected findings"
        records = {(record.subject, record.case): record for record in results.checks}
        for finding in unexpected[:_MOST_FINDINGS]:
            yield from _finding(finding, records.get((finding.subject, finding.case or "")))
        if rest := unexpected[_MOST_FINDINGS:]:
            yield _bullets(map(_heading, rest))
    if headline := known_headline(results):
        yield from _folded(headline, _bullets(map(_known, defects_of(results.findings))))
    if noted := worst_first(finding for finding in results.findings if finding.status == "noted"):
        yield from _folded(counted(len(noted), "noted finding"), _bullets(map(_heading, noted)))
    if unconfirmed := [f"{s.name}: {cause}" for s in results.subjects for cause in s.unconfirmed]:
        yield "### Seen, but not confirmed"
        yield _bullets(unconfirmed)
    if results.run.command:
        seed = "" if results.run.seed is None else f" (seed {results.run.seed})"
        yield f"To repeat this run{seed}:"
        yield block(cut(results.run.command, _LONGEST_SCRIPT), "sh")


def _folded(heading: str, body: str) -> list[str]:
    return [f"<details><summary>{heading}</summary>", body, "</details>"]


def _problems(results: Results, shown: set[tuple[str, str]]) -> Iterator[str]:
    yield from results.problems
    if not results.subjects:
        yield "Nothing was checked."
    for subject in results.subjects:
        yield from (f"{subject.name}: {line}" for line in subject.lost)
        if subject.not_run is not None:
            yield f"{subject.name} did not run: {subject.not_run}"
        elif not subject.judged:
            yield f"Nothing was checked on {subject.name}."
    for record in results.checks:
        fails = record.problem or record.status == "fail"
        if fails and (record.subject, record.finding) not in shown:
            yield f"{record.case} on {record.subject}: {record.problem or record.observed}"


def _table(subjects: list[SubjectRecord]) -> Iterator[str]:
    yield _row(["Subject", "Version", "Device", *(status.capitalize() for status in STATUSES)])
    yield _row(["---"] * 3 + ["--:"] * len(STATUSES))
    for subject in subjects:
        counts = [f"{subject.counts.get(status, 0):,}" for status in STATUSES]
        if subject.not_run is not None:
            counts = ["not run"] + [""] * (len(STATUSES) - 1)
        yield _row([*map(_line, (subject.name, subject.version, subject.device)), *counts])


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _heading(finding: Finding) -> str:
    return ranked(f"{finding.subject}: {finding.summary}", finding.severity)


def _known(defect: DefectGroup) -> str:
    subjects = ", ".join(dict.fromkeys(finding.subject for finding in defect.findings))
    if defect.record:
        words = f"{defect.title} ({defect.key}). Way round: {defect.record.workaround}"
    else:
        words = f"{defect.findings[0].summary} {defect.findings[0].reason}"
    return ranked(f"{subjects}: {words}", defect.severity)


def _finding(finding: Finding, record: CheckRecord | None) -> Iterator[str]:
    yield f"#### {_line(_heading(finding))}"
    if record and record.problem:
        yield _line(f"{record.case}: {advice(finding, record)}")
    if account := f"{finding.reason} {finding.reach or ''}".strip():
        yield _line(account)
    facts = {"expected": finding.expected, "observed": finding.observed, "script": finding.script}
    yield block("\n".join(f"{key}: {cut(fact, _LONGEST_LINE)}" for key, fact in facts.items()))
    if 0 < len(finding.source) <= _LONGEST_SCRIPT:
        yield from _folded("Script", block(finding.source, "python"))


def _bullets(items: Iterable[str]) -> str:
    lines = list(items)
    shown = [f"- {_line(line)}" for line in lines[:_MOST_LINES]]
    if rest := lines[_MOST_LINES:]:
        shown.append(f"- and {len(rest):,} more, in `index.html`")
    return "\n".join(shown)


def _line(words: str) -> str:
    return text(cut(words, _LONGEST_LINE))
