"""A failure as the record that results keep: named, ranked, and with its script."""

import hashlib
import re
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from tapecheck.cases.reach import reach_as_written
from tapecheck.core.causes import Cause
from tapecheck.core.defects import defect_of, measurements
from tapecheck.core.flaws import is_slight, is_within
from tapecheck.core.privacy import scrub
from tapecheck.core.reach import Reach
from tapecheck.core.results import Finding
from tapecheck.core.verdict import MILD_KINDS, Failure
from tapecheck.networks.data import Network
from tapecheck.networks.trial import reach_of_network
from tapecheck.probes.data import Probe
from tapecheck.probes.reach import reach_of_probe
from tapecheck.subject.reproducer import standalone
from tapecheck.subject.supervisor import Host, OutOfTime
from tapecheck.tapes.program.syntax import TapeCheck
from tapecheck.tapes.reach import reach_of_tape

_LONGEST_STEM = 70


def finding_of(failure: Failure, host: Host, check: object, case: str | None = None) -> Finding:
    """`check` is what showed it, if that is known. It is unexpected until the gate accepts it."""
    name = _identifier(host.subject.name, failure.cause)
    framework = host.about.engine or host.subject.library
    defect = defect_of(framework, failure.cause)
    reach = _reach(failure, host, check, framework)
    witness = check if isinstance(check, msgspec.Struct) else None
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
        severity=reach.severity if reach else "low",
        defect=defect.id if defect else None,
        reach=reach,
    )


def passing_errors(host: Host) -> list[Finding]:
    """Those that the host has met since it was last asked. No script is sure to repeat one."""
    failures = [host.passing_errors.pop(cause) for cause in sorted(host.passing_errors)]
    return [replace(finding_of(one, host, None), severity="medium", reach=None) for one in failures]


def _reach(failure: Failure, host: Host, check: object, framework: str) -> Reach | None:
    """A catalogued cause was measured when it was shipped, unless a wrapper has made it worse."""
    if failure.kind in MILD_KINDS:
        return None
    shipped, flaw = measurements().get((framework, failure.cause)), failure.flaw
    if shipped and (not host.subject.is_own or is_within(flaw, shipped.flaw)):
        return shipped.reach
    return measure(failure, host, check)


def measure(failure: Failure, host: Host, check: object) -> Reach:
    replayed = None
    with suppress(OutOfTime):  # A finding that was confirmed is not lost for want of a rank.
        if isinstance(check, TapeCheck):
            replayed = reach_of_tape(check, failure, host)
        elif isinstance(check, Probe):
            replayed = reach_of_probe(check, host)
        elif isinstance(check, Network):
            replayed = reach_of_network(check, failure)
    reach = replayed or reach_as_written(failure)
    # At an extreme input the witness shows where a defect begins, and not how bad it gets.
    is_accuracy = (
        is_slight(failure.expected, failure.observed)
        and not Cause.parse(failure.cause).needs_values
    )
    return replace(reach, severity="low") if is_accuracy else reach


def _identifier(subject: str, cause: str) -> str:
    """Readable, safe as a file name, and the same in every run."""
    stem = re.sub(r"[^a-z0-9_]+", "-", cause.lower())[:_LONGEST_STEM].strip("-")
    return f"{stem}-{hashlib.sha256(f'{subject} {cause}'.encode()).hexdigest()[:6]}"
