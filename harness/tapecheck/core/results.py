"""The records of `results.json`. Every list is sorted, so equal runs give equal files."""

from typing import Any, Literal

import msgspec

from tapecheck.core.flaws import flaw_of
from tapecheck.core.reach import Reach, Severity
from tapecheck.core.usage import Usage
from tapecheck.core.verdict import Curve, Kind
from tapecheck.script import Mode

FORMAT = 1

# `known` is a failure that an expectation accepts. `noted` is one that does not fail a run unless
# asked: a mild kind, or an accidental rule.
Status = Literal["pass", "fail", "known", "noted", "inconclusive", "unsupported"]
STATUSES: tuple[Status, ...] = ("pass", "fail", "known", "noted", "inconclusive", "unsupported")
JUDGED: tuple[Status, ...] = ("pass", "fail", "known", "noted")
Standing = Literal["documented", "observed", "accidental"]
Counts = dict[Status, int]


def judged_in(counts: Counts) -> int:
    return sum(counts.get(status, 0) for status in JUDGED)


class SubjectRecord(msgspec.Struct, kw_only=True):
    name: str
    """As on the command line, less any path. Other records refer to the subject by it."""
    version: str
    device: str
    counts: Counts
    library: str = ""
    """`tf`, `jax`, `reference` or `module:attribute`."""
    dialect: str = "tf"
    """What its scripts call it."""
    mode: Mode = "eager"
    hardware: str = ""
    emulated: str = ""
    """The kind of processor, such as `aarch64`, that `hardware` only emulated."""
    python: str = ""
    numpy: str = ""
    not_run: str | None = None
    """Why the subject did not run, if it did not."""
    features: dict[str, int] = {}
    """For each feature that a tape program can have, how many of those judged had it."""
    pairs: dict[str, int] = {}
    """The same for each pair that was reached, keyed `a+b`."""
    unconfirmed: list[str] = []
    """Causes that a fuzzing run saw but did not confirm. Their checks count as inconclusive."""
    lost: list[str] = []
    """Ops that a fuzzing run could not judge, though they were judged before. Each fails it."""
    slips: dict[str, int] = {}
    """Faults of tapecheck's own that cost a fuzzing run some work, and how often each came."""

    @property
    def judged(self) -> int:
        return judged_in(self.counts)


class Work(msgspec.Struct):
    programs: int = 0
    checks: int = 0
    ops: int = 0


class Finding(msgspec.Struct, kw_only=True):
    """One cause of failure on one subject. The fields it shares with `Failure` mean the same."""

    id: str
    subject: str
    kind: Kind
    op: str | None
    rule: str | None
    dtype: str | None
    order: int | None
    known: bool
    script: str
    """The reproducer's path, relative to the results file."""
    status: Literal["fail", "known", "noted"] = "fail"
    cause: str = ""
    summary: str = ""
    expected: str = ""
    observed: str = ""
    basis: str = ""
    reason: str = ""
    """The expectation's reason, for a known finding."""
    oddness: float = 0.0
    curve: Curve | None = None
    source: str = ""
    """The reproducer's text, so that a results file can travel alone."""
    case: str | None = None
    """The check that showed it, for a finding of `tapecheck check`."""
    found_after: float | None = None
    """Seconds from the start of the fuzzing run that found it."""
    witness: dict[str, Any] | None = None
    """The generated program and its inputs, for replay."""
    severity: Severity | None = None
    """None only in the results of releases that did not rank their findings."""
    defect: str | None = None
    """Its id in the catalogue, if its cause is there."""
    reach: Reach | None = None
    presumed: bool = False
    """Whether it is known only from a neighbouring release, since the shipped data lacks this."""

    def __post_init__(self) -> None:
        self.cause = self.cause or self.id  # A results file need name no causes.

    @property
    def flaw(self) -> str:
        return flaw_of(self.expected, self.observed)


class CheckRecord(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One stored check on one subject. The part of `case` before its first `/` is its family."""

    case: str
    subject: str
    status: Status
    rule: str | None = None
    op: str | None = None
    dtype: str | None = None
    order: int | None = None
    reason: str = ""
    kind: Kind | None = None
    observed: str = ""
    flaw: str = ""
    finding: str | None = None
    problem: str = ""
    """Why this check fails the gate, and what to do; a pass has one if its entry is stale."""


class Spelling(msgspec.Struct, omit_defaults=True):
    source: str
    expected: str
    remark: str = ""
    differs: bool = False
    """Whether a twin's answer differs in a way that matters to a port."""


class CaseRecord(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A spec case as it was run. The first case of a rule states the rule."""

    id: str
    rule: str
    sentence: str
    standing: Standing
    tf: Spelling
    jax: Spelling | None = None
    torch: Spelling | None = None
    differs: bool = False
    """That of JAX's twin."""


class OpRecord(msgspec.Struct, array_like=True):
    """How the probes of one op, dtype and order ended on one subject. Zero counts are left out."""

    subject: str
    op: str
    dtype: str | None
    order: int | None
    counts: Counts


class Part(msgspec.Struct, frozen=True):
    """One shard of a run."""

    number: int
    count: int
    whole: str
    """A digest of the whole run's subjects and checks."""


class Run(msgspec.Struct, kw_only=True):
    """How to repeat a run."""

    command: str = ""
    tapecheck: str = ""
    seed: int | None = None
    started: str = ""
    seconds: float = 0.0
    platform: str = ""
    cores: int | None = None
    commit: str = ""
    """Of tapecheck, if it ran from a clone."""
    stopped: bool = False
    """Whether a signal ended a fuzzing run before its time or examples were spent."""
    part: Part | None = None


class Results(msgspec.Struct, kw_only=True):
    format: int
    subjects: list[SubjectRecord]
    work: Work
    findings: list[Finding]
    run: Run = msgspec.field(default_factory=Run)
    problems: list[str] = []
    """Reasons that the run fails, beyond those of single checks and findings."""
    remarks: list[str] = []
    """What a reader must know of the run, though it fails nothing: above all, what it left out."""
    cases: list[CaseRecord] = []
    checks: list[CheckRecord] = []
    ops: list[OpRecord] = []
    usage: Usage | None = None
    """Of the step to which the run kept."""
