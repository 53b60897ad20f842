"""One run as JUnit XML: a suite a subject, a test a stored check or finding."""

from collections.abc import Iterator
from typing import Literal, NamedTuple
from xml.etree import ElementTree as ET

from tapecheck.core.reach import Severity, gravity
from tapecheck.core.results import CheckRecord, Finding, Results, SubjectRecord
from tapecheck.core.wording import counted, cut
from tapecheck.report.cleaning import cleaned
from tapecheck.report.defects import ranked

_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}

# Consumers put names and messages in lists and titles. The element's text holds the whole.
_LONGEST_NAME = 200
_LONGEST_MESSAGE = 500


class _Test(NamedTuple):
    group: str
    name: str
    ending: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    details: str = ""
    severity: Severity | None = None

    @property
    def place(self) -> tuple[bool, int]:
        """What fails comes first, and then the worst."""
        return self.ending not in ("failure", "error"), gravity(self.severity)


def render(results: Results) -> str:
    results = cleaned(results)
    root = ET.Element("testsuites", name="tapecheck", time=f"{results.run.seconds:.3f}")
    for subject in results.subjects:
        facts = {"version": subject.version, "mode": subject.mode, "device": subject.device}
        tests = sorted(_tests(subject, results), key=lambda test: test.place)
        root.append(_suite(subject.name, facts, tests))
    gate = [
        _Test("run", cut(" ".join(problem.split()), _LONGEST_NAME), "failure", problem)
        for problem in results.problems
    ]
    gate += [_Test("run", cut(one, _LONGEST_NAME), "skipped", one) for one in results.remarks]
    if not results.subjects:
        gate.append(_Test("run", "has a subject", "error", "nothing was checked"))
    if gate:
        root.append(_suite("tapecheck", {}, gate))
    if results.run.started:
        for suite in root:
            suite.set("timestamp", results.run.started)
    # The common schema allows `skipped` on a suite only.
    for total in ("tests", "failures", "errors"):
        root.set(total, str(sum(int(suite.attrib[total]) for suite in root)))
    ET.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ET.tostring(root, encoding="unicode")}\n'


def _suite(name: str, facts: dict[str, str], tests: list[_Test]) -> ET.Element:
    """Only a whole run is timed, but some consumers require a time on every element."""
    suite = ET.Element("testsuite", name=name, tests=str(len(tests)), time="0")
    for total, ending in _TOTALS.items():
        suite.set(total, str(sum(test.ending == ending for test in tests)))
    if facts:
        properties = ET.SubElement(suite, "properties")
        for key, value in facts.items():
            ET.SubElement(properties, "property", name=key, value=value)
    for test in tests:
        # Consumers split a class name at its dots, and a release has some.
        classname = ".".join(part.replace(".", "_") for part in (name, test.group))
        case = ET.SubElement(suite, "testcase", classname=classname, name=test.name, time="0")
        if test.ending:
            message = cut(ranked(test.message, test.severity), _LONGEST_MESSAGE)
            element = ET.SubElement(case, test.ending, message=message)
            element.text = test.details or test.message
    return suite


def _tests(subject: SubjectRecord, results: Results) -> Iterator[_Test]:
    findings = {each.id: each for each in results.findings if each.subject == subject.name}
    records = [record for record in results.checks if record.subject == subject.name]
    if subject.not_run is not None:
        yield _Test("run", "starts", "error", f"not run: {subject.not_run}")
    elif not subject.judged:
        yield _Test("run", "checks something", "error", "nothing was checked")
    elif not records:
        yield from _fuzz_tests(subject)
    for line in subject.lost:
        yield _Test("lost", cut(line.partition(": ")[0], _LONGEST_NAME), "failure", line)
    for record in records:
        yield _check_test(record, findings.get(record.finding or ""))
    told = {record.finding for record in records}
    failed = {record.finding for record in records if record.problem or record.status == "fail"}
    for finding in findings.values():
        if finding.id not in (failed if finding.status == "fail" else told):
            yield _finding_test(finding)


def _fuzz_tests(subject: SubjectRecord) -> Iterator[_Test]:
    """Fresh programs have no lasting names, so those that end alike make one test."""
    if subject.counts.get("pass"):
        yield _Test("fuzz", "programs that pass")
    for status in ("inconclusive", "unsupported"):
        if number := subject.counts.get(status):
            message = f"{status}: {counted(number, 'check')}"
            yield _Test("fuzz", f"programs that are {status}", "skipped", message)
    for cause in subject.unconfirmed:
        yield _Test("findings", cause, "skipped", "inconclusive: seen, but not confirmed")


def _check_test(record: CheckRecord, finding: Finding | None) -> _Test:
    family, severity = record.case.partition("/")[0], finding.severity if finding else None
    if record.problem or record.status == "fail":
        message = record.problem or (finding and finding.summary) or f"observed {record.observed}"
        details = [message]
        if record.observed and not (finding and finding.case == record.case):
            details.append(f"observed: {record.observed}")
        if finding:
            details.append(_details(finding))
        return _Test(family, record.case, "failure", message, "\n\n".join(details), severity)
    if record.status == "pass":
        return _Test(family, record.case)
    reason = record.reason or (finding and (finding.reason or finding.summary)) or record.observed
    message = f"{record.status}: {reason}" if reason else record.status
    return _Test(family, record.case, "skipped", message, severity=severity)


def _finding_test(finding: Finding) -> _Test:
    test = _Test("findings", finding.cause, severity=finding.severity)
    if finding.status == "fail":
        return test._replace(ending="failure", message=finding.summary, details=_details(finding))
    message = f"{finding.status}: {finding.reason or finding.summary}"
    return test._replace(ending="skipped", message=message)


def _details(finding: Finding) -> str:
    names = ("expected", "observed", "basis", "defect", "reason", "reach", "script")
    facts = [f"{name}: {fact}" for name in names if (fact := getattr(finding, name))]
    return "\n".join([finding.summary, *facts, "", finding.source])
