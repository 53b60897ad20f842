"""A failure as the record that results keep."""

import hashlib
import re

import msgspec

from tapecheck.core.privacy import scrub
from tapecheck.core.results import Finding
from tapecheck.core.verdict import Failure
from tapecheck.subject.reproducer import standalone
from tapecheck.subject.supervisor import Host

_LONGEST_STEM = 70


def finding_of(
    failure: Failure, host: Host, witness: msgspec.Struct | None, case: str | None = None
) -> Finding:
    """It counts as unexpected until the gate says otherwise."""
    name = _identifier(host.subject.name, failure.cause)
    return Finding(
        id=name,
        subject=host.subject.name,
        kind=failure.kind,
        op=failure.op,
        rule=failure.rule,
        dtype=failure.dtype,
        order=failure.order,
        known=False,
        script=f"findings/{name}.py",
        cause=failure.cause,
        summary=scrub(failure.summary),
        expected=failure.expected,
        observed=scrub(failure.observed),
        basis=failure.basis,
        oddness=failure.oddness,
        curve=failure.curve,
        source=standalone(failure, host),
        case=case,
        witness=msgspec.json.decode(msgspec.json.encode(witness)),
    )


def _identifier(subject: str, cause: str) -> str:
    """Readable, safe as a file name, and the same in every run."""
    stem = re.sub(r"[^a-z0-9_]+", "-", cause.lower())[:_LONGEST_STEM].strip("-")
    return f"{stem}-{hashlib.sha256(f'{subject} {cause}'.encode()).hexdigest()[:6]}"
