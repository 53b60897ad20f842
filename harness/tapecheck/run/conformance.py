"""`assert_conforms`: one drawn example through the judge and the gate, inside a user's test."""

import atexit
import math
from functools import cache

import hypothesis

from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.core.errors import UsageError
from tapecheck.core.verdict import Failure
from tapecheck.frameworks import parse_subject
from tapecheck.probes.data import Probe
from tapecheck.probes.shrinking import Shrinker
from tapecheck.probes.trial import worst
from tapecheck.run.corpus import try_witness
from tapecheck.run.findings import finding_of
from tapecheck.run.gate import Gate
from tapecheck.run.policy import Policy
from tapecheck.subject.supervisor import Host
from tapecheck.tapes.program.syntax import TapeCheck


def assert_conforms(example: TapeCheck | Probe, subject: str) -> None:
    """Raise `AssertionError`, with a standalone script, if the subject gets the example wrong.

    Known defects and conventions pass. An example that cannot be judged does not: Hypothesis is
    told to draw another, and outside its tests that is a `UsageError`.

    Args:
        example: From `tapecheck.strategies`.
        subject: As on the command line: `tf`, `jax,mode=jit`, `my_tape:tf`.
    """
    __tracebackhide__ = True
    if not isinstance(example, TapeCheck | Probe):
        raise UsageError(f"an example comes from tapecheck.strategies, and is no {type(example)}")
    host = host_for(subject)
    verdict = try_witness(example, host)
    if verdict.status in ("unsupported", "inconclusive"):
        if hypothesis.currently_in_test_context():
            hypothesis.event(verdict.status)
            hypothesis.reject()
        raise UsageError(f"this example is {verdict.status} on {subject}: {verdict.reason}")
    for failure in _causes(example, verdict.failure, host) if verdict.failure else ():
        finding = _gate(host).fuzzed(finding_of(failure, host, None))
        if finding.status == "fail":
            raise AssertionError(f"{finding.summary}\n\n{finding.source}")


@cache
def host_for(subject: str) -> Host:
    """It lives as long as this process does."""
    host = Host(parse_subject(subject))
    atexit.register(host.close)
    return host


@cache
def _gate(host: Host) -> Gate:
    return Gate(Policy(), host.subject, host.about)


def _causes(example: TapeCheck | Probe, failure: Failure, host: Host) -> list[Failure]:
    """A probe's defect is known by what is left of it once it is shrunk."""
    if isinstance(example, Probe) and (judged := worst(example, host)).is_grave:
        budget = SearchBudget(seconds=math.inf, grace=0)
        Shrinker(host, Scope(), budget).settle(judged)
        return [found for _, found in budget.found]
    return [failure]
