"""The stored checks, their judges and the gate, against one break after another in one host."""

from dataclasses import replace

import numpy as np

from tapecheck.core.script import Raised, show_outcome
from tapecheck.frameworks import parse_subject
from tapecheck.ops.table import OPS
from tapecheck.probes import Probe
from tapecheck.probes.printer import inputs_for, script_for
from tapecheck.probes.values import freeze, plain
from tapecheck.run.findings import finding_of
from tapecheck.run.gate import Gate
from tapecheck.run.policy import Policy
from tapecheck.run.suite import shipped_checks
from tapecheck.subject.supervisor import Host
from tapecheck.tests.breaks import planting


class BreakableHost(Host):
    """Each script begins by planting the break, which so outlives a restart of the process."""

    def __init__(self):
        super().__init__(parse_subject("tf"))
        self.broken = ()

    def run(self, script, *arguments):
        switch = f"from {planting.__name__} import plant\nplant(tf, *{self.broken!r})\n"
        # A text that the host has run before is not executed again, so no two are the same.
        source = f"# {self.runs}\n{switch}{script.source}"
        return super().run(replace(script, source=source), *arguments)


def red_check(host, op, how):
    """The record of a check of `op` that the gate lets pass, and stops once `op` is broken."""
    checks = [check for check in shipped_checks() if op in check.ops]
    for check in sorted(checks, key=lambda check: (check.family != "probes", check.id)):
        record = _through_gate(host, check, (op, how))
        if record.problem and not _through_gate(host, check, ()).problem:
            return record
    return None


def _through_gate(host, check, broken):
    host.broken = broken
    runs = host.runs
    verdict = check.attempt(host)
    # Without the check, the finding is not replayed to rank it. Every rank fails the gate.
    finding = verdict.failure and finding_of(verdict.failure, host, None, check.id)
    gate = Gate(Policy(), host.subject, host.about)
    return gate.checked(check, verdict, finding, was_run=host.runs > runs)[0]


def changes_nothing(host, op, how):
    """Whether each call of the op gives what it gave, in each dtype, with None taken for zeros."""
    row = OPS[op]
    probes = [
        Probe(op, call.key, dtype, "gradient", (source,), freeze(row, dtype, operands), seed=1)
        for call in row.calls
        for dtype in row.dtypes
        for operands in [plain(row, call, dtype)]
        for source in row.names
    ]
    return all(_seen(host, probe, (op, how)) == _seen(host, probe, ()) for probe in probes)


def _seen(host, probe, broken):
    host.broken = broken
    script = script_for(probe, probe.way, host.subject)
    (outcome,) = host.run(script, [inputs_for(probe, probe.way)])
    if isinstance(outcome, Raised):
        return show_outcome(outcome)
    arrays = [x for part in outcome.value for x in part]
    return [x.tobytes() if np.any(x) else None for x in arrays]
