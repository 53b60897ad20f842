"""Trying a spec case on a subject."""

import textwrap
from dataclasses import dataclass, replace

from tapecheck.cases.compare import assertion, compare
from tapecheck.core.process_failure import process_failure
from tapecheck.core.results import CaseRecord, Spelling
from tapecheck.core.showing import show, show_outcome
from tapecheck.core.verdict import Failure, Kind, Reproducer, Verdict
from tapecheck.script import Misplaced, Raised, Returned, Script, Sparse, Value
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Host
from tapecheck_cases import Case
from tapecheck_cases.case import Example
from tapecheck_cases.expected import Raises, Slices
from tapecheck_cases.source import eager_program

_BASES = {
    "documented": "which is documented",
    "observed": "which is observed but not promised",
    "accidental": "which is observed, and looks accidental",
}


class CaseReader:
    """A framework's part in the cases."""

    def example(self, case: Case) -> Example | str:
        """The case in the framework's words, or why it has none."""
        raise NotImplementedError


@dataclass
class TwinReader(CaseReader):
    """For a framework with no tape, which runs a case's twin."""

    library: str
    title: str

    def example(self, case: Case) -> Example | str:
        twin = case.twins.get(self.library)
        return twin.example if twin else f"has no {self.title} twin"


def example_for(case: Case, subject: Subject) -> Example | str:
    reader = subject.framework.part(CaseReader)
    return reader.example(case) if reader else "has no tape"


def try_case(case: Case, host: Host) -> Verdict:
    """Run a case, or its twin, in the subject's mode. A failure's cause is the case's id."""
    subject = host.subject
    if isinstance(example := example_for(case, subject), str):
        return _unsupported(example)
    source = example.source(subject.mode)
    if source is None:
        return _unsupported(f"is not a behaviour of {subject.mode} mode")
    if lacking := host.lacks(example.needs):
        return _unsupported("needs " + ", ".join(sorted(lacking)))

    if case.fresh:
        host.restart()
    [outcome] = host.run(Script(source, example.needs), [()])
    if isinstance(outcome, Returned | Raised):
        fault = _fault(example, outcome)
        if fault is None:
            return Verdict(status="pass")
        kind, what = fault
        if example.later and _fault(example.later, outcome) is None:
            kind, what = "convention", f"has changed in this release: {what}"
        failure = Failure(
            kind=kind,
            cause=case.id,
            summary=f"{case.id}: {what} ({case.rule}).",
            expected=_show_expected(example),
            observed=show_outcome(outcome),
            basis=f"Derived from {case.rule}, {_BASES[case.standing]}: {case.sentence}",
            reproducer=_reproducer(example, source),
            rule=case.rule,
        )
        return Verdict(status="fail", failure=failure)
    if isinstance(outcome, Misplaced):
        return _unsupported(outcome.why)
    failure = process_failure(outcome, _reproducer(example, source), case.id)
    return Verdict(status="fail", failure=replace(failure, rule=case.rule))


def record_of(case: Case) -> CaseRecord:
    twins = {name: _spelling(x.example, x.remark, x.differs) for name, x in case.twins.items()}
    return CaseRecord(
        id=case.id,
        rule=case.rule,
        sentence=case.sentence,
        standing=case.standing,
        tf=_spelling(case.tf),
        differs=bool(case.jax and case.jax.differs),
        **twins,
    )


def _spelling(example: Example, remark: str = "", differs: bool = False) -> Spelling:
    source = eager_program(example.body, example.library)
    return Spelling(source, _show_expected(example), remark, differs)


def _unsupported(reason: str) -> Verdict:
    return Verdict(status="unsupported", reason=reason)


def _fault(example: Example, outcome: Returned | Raised) -> tuple[Kind, str] | None:
    expected = example.expected
    if isinstance(outcome, Raised):
        if isinstance(expected, Raises) and expected.name in outcome.types:
            return None
        wanted = expected.name if isinstance(expected, Raises) else _show_expected(example)
        message = textwrap.shorten(outcome.message, 160, placeholder=" ...") or "no message"
        return "raises", f"raises {outcome.types[0]} ({message}), expected {wanted}"
    if isinstance(expected, Raises):
        return "wrong", f"returns {show(outcome.value)}, expected {expected.name}"
    difference = compare(_value(expected), outcome.value)
    return None if difference is None else (difference.kind, str(difference))


def _value(expected: Value) -> Value:
    """An expected value in the terms in which outcomes arrive."""
    match expected:
        case Slices(values, indices, shape):
            return Sparse(values, indices, shape)
        case list() | tuple():
            return type(expected)(map(_value, expected))
        case dict():
            return {key: _value(item) for key, item in expected.items()}
    return expected


def _show_expected(example: Example) -> str:
    if isinstance(example.expected, Raises):
        return f"raises {example.expected.name}"
    return show(_value(example.expected))


def _reproducer(example: Example, source: str) -> Reproducer:
    if isinstance(example.expected, Raises):
        return Reproducer(source, raises=example.expected.name)
    return Reproducer(source, assertion=assertion(_value(example.expected)))
