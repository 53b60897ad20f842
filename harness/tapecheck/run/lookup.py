"""The finding that a user means, by its script's path, or by its id, cause or case."""

from collections.abc import Iterable
from pathlib import Path

from tapecheck.core.errors import UsageError
from tapecheck.core.records import unknown
from tapecheck.core.results import Finding, SubjectRecord
from tapecheck.run.fuzz.journal import Journal
from tapecheck.run.output import read_results


def in_results(name: str, out: Path) -> tuple[Finding, SubjectRecord]:
    """With the subject on which the folder's last run saw it."""
    name, out = _located(name, out)
    results = read_results(out)
    finding = _among(results.findings, name, out)
    return finding, next(one for one in results.subjects if one.name == finding.subject)


def in_folder(name: str, out: Path) -> Finding:
    """The journal still has what fuzzing found, once a later run has replaced the results."""
    name, out = _located(name, out)
    return _among([*read_results(out).findings, *Journal(out).all_findings], name, out)


def _located(name: str, out: Path) -> tuple[str, Path]:
    script = Path(name)
    if script.suffix != ".py":
        return name, out
    if not script.is_file():
        raise UsageError(f"{script}: there is no such file")
    return script.stem, script.resolve().parent.parent


def _among(findings: Iterable[Finding], name: str, out: Path) -> Finding:
    by_name: dict[str, Finding] = {}
    for finding in findings:
        for each in filter(None, (finding.id, finding.cause, finding.case)):
            by_name.setdefault(each, finding)
    if name not in by_name:
        raise UsageError(f"{out}: {unknown('finding', name, by_name)}")
    return by_name[name]
