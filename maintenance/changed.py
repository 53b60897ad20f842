"""Which stored checks have changed since they were shipped.

`digests.json` has a digest of each check as each framework last ran it: its data, its scripts in
every mode, and for a spec case its answer.
"""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from tapecheck.cases.trial import example_for, record_of
from tapecheck.core.defects import defect_of, measurements
from tapecheck.core.files import write_atomically
from tapecheck.core.results import Finding, Results
from tapecheck.frameworks import parse_subject
from tapecheck.frameworks.registry import modes_of
from tapecheck.networks.data import Network
from tapecheck.networks.printer import PrintedNetwork
from tapecheck.networks.writer import Unspellable
from tapecheck.probes.data import Probe
from tapecheck.probes.printer import script_for
from tapecheck.run.suite import StoredCheck, shipped_checks
from tapecheck.subject.naming import Subject
from tapecheck.tapes.program.printer import Inexpressible
from tapecheck.tapes.program.reference_run import run_on_reference
from tapecheck.tapes.runs import TapePrinter
from tapecheck_cases import Case

DIGESTS = Path(__file__).with_name("digests.json")

Digests = dict[str, str]
"""Of one framework, by the check's id."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:10]


def _script(check: StoredCheck, subject: Subject) -> str | None:
    match content := check.content:
        case Case():
            example = example_for(content, subject)
            return None if isinstance(example, str) else example.source(subject.mode)
        case Probe():
            script = script_for(content, content.way, subject)
            return script.source if script else None
        case Network():
            with suppress(Unspellable):
                return PrintedNetwork(content, subject).standalone("shadow", "transformed")
            return None
    printer = subject.framework.part(TapePrinter)
    assert printer is not None
    with suppress(Inexpressible):
        run = printer.kept(run_on_reference(content), subject.mode)
        return printer.scripts(run, subject.mode, notes=False)[0].source
    return None


def digests_now(library: str) -> Digests:
    """Of the checks that apply to it."""
    subjects = [parse_subject(f"{library},mode={mode}") for mode in modes_of(library)]
    digests = {}
    for check in shipped_checks():
        if scripts := [_script(check, one) for one in subjects if check.applies_to(one)]:
            data = record_of(check.case) if check.case else check.content
            digests[check.id] = digest(msgspec.json.encode([data, scripts]))
    return digests


def shipped_digests() -> dict[str, Digests]:
    """By framework."""
    return msgspec.json.decode(DIGESTS.read_bytes(), type=dict[str, Digests])


def record(library: str, digests: Digests) -> None:
    text = json.dumps(shipped_digests() | {library: digests}, indent=0, sort_keys=True)
    write_atomically(DIGESTS, f"{text}\n")


def _awaits_data(finding: Finding, library: str) -> bool:
    """Whether its cause is catalogued, but has no entry or no reach. A convention needs neither."""
    if finding.kind == "convention" or not defect_of(library, finding.cause):
        return False
    return finding.status == "fail" or (library, finding.cause) not in measurements()


def due(subject: Subject, changed: Collection[str], published: Results) -> list[StoredCheck]:
    """Those that changed, or that the subject never ran, or whose cause is newly catalogued."""
    records = {one.case: one for one in published.checks if one.subject == subject.name}
    # A finding is told by one of its checks. If that one changes, another may have to tell it.
    unsettled = {
        finding.id
        for finding in published.findings
        if finding.case in changed or _awaits_data(finding, subject.library)
    }
    settled = {name for name, one in records.items() if one.finding not in unsettled}
    own = (check for check in shipped_checks() if check.is_due(subject))
    return [check for check in own if check.id in changed or check.id not in settled]
