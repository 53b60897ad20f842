"""The stored checks, their judges and the gate, against one break after another in one host."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np

from tapecheck.core.showing import show_outcome
from tapecheck.frameworks import parse_subject
from tapecheck.ops.table import OPS
from tapecheck.probes.data import Probe
from tapecheck.probes.printer import applies, inputs_for, script_for
from tapecheck.probes.values import freeze, plain
from tapecheck.run.findings import finding_of
from tapecheck.run.gate import Gate
from tapecheck.run.policy import Policy
from tapecheck.run.suite import shipped_by_id, shipped_checks
from tapecheck.script import Raised
from tapecheck.subject.supervisor import Host
from tapecheck.tests.breaks import planting


class BreakableHost(Host):
    """Each script ends by planting the break, which so outlives a restart of the process."""

    def __init__(self, subject="tf"):
        super().__init__(parse_subject(subject))
        self.planting = ""

    def run(self, script, *arguments, **options):
        # A text that the host has run before is not executed again, so no two are the same.
        source = f"{script.source}\n{self.planting}\n# {self.runs}\n"
        return super().run(replace(script, source=source), *arguments, **options)

    def set_break(self, op=None, how=None):
        """A row without a definition may be no one function, so its whole spelling is broken."""
        self.planting = f"from {planting.__name__} import plant, spoiled\n"
        if op and not OPS[op].exact:
            self.planting += f"plant(tf)\nop = spoiled(tf, op, {how!r}, is_value_alone=True)"
        else:
            self.planting += f"plant(tf, {op!r}, {how!r})"


def breakable_ops():
    gated = (op for op in OPS.values() if not op.is_minor)
    return [op.name for op in gated if applies(op, parse_subject("tf"))]


def red_check(host, op, how, among=None):
    """The record of a check of `op` that the gate lets pass, and stops once `op` is broken."""
    checks = among or sorted(
        _checks_by_op()[op], key=lambda x: (not x.id.endswith("/plain"), x.family != "probes")
    )
    for check in checks:
        record = _through_gate(host, check, (op, how))
        if record.problem and _is_green(host, check.id):
            return record
    return None


@cache
def _is_green(host, name):
    return not _through_gate(host, shipped_by_id()[name.lower()], ()).problem


@cache
def _checks_by_op():
    checks = defaultdict(list)
    for check in shipped_checks():
        for op in check.ops:
            checks[op].append(check)
    return checks


@cache
def _gate(subject, about):
    return Gate(Policy(), subject, about)


def _through_gate(host, check, broken):
    host.set_break(*broken)
    runs = host.runs
    verdict = check.attempt(host)
    # Without the check, the finding is not replayed to rank it. Every rank fails the gate.
    finding = verdict.failure and finding_of(verdict.failure, host, None, check.id)
    gate = _gate(host.subject, host.about)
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
    host.set_break(*broken)
    script = script_for(probe, probe.way, host.subject)
    (outcome,) = host.run(script, [inputs_for(probe, probe.way)])
    if isinstance(outcome, Raised):
        return show_outcome(outcome)
    arrays = [x for part in outcome.value for x in part]
    return [x.tobytes() if np.any(x) else None for x in arrays]
