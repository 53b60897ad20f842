"""What the user asked of a run, as plain data, and the same once it has been checked."""

import math
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import get_args

import msgspec

from tapecheck.core.budget import Scope
from tapecheck.core.errors import UsageError
from tapecheck.core.records import unknown
from tapecheck.core.results import Standing
from tapecheck.core.usage import Usage
from tapecheck.frameworks import parse_subjects
from tapecheck.run.corpus import KEPT
from tapecheck.run.expectations import Expectations, read_expectations
from tapecheck.run.for_step import bearing_on, scope_for, subjects_for
from tapecheck.run.gate import Gate
from tapecheck.run.policy import Policy, Tolerance
from tapecheck.run.suite import DTYPES, KINDS, StoredCheck, ops_named, own_checks, shipped_checks
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Limits

Names = list[str] | None
"""One item may hold several, with commas between."""


class Settings(msgspec.Struct, kw_only=True):
    subjects: list[str] | None = None
    ops: Names = None
    dtypes: Names = None
    fail_on: Names = None
    expect: Path | None = None
    updates: bool = False
    """Whether the run is to write its subjects into that file, which need not exist yet."""
    known: bool = True
    limits: Limits = Limits()
    only: str | None = None
    usage: Usage | None = None
    """Of the step to which the run keeps."""
    shard: str | None = None
    # Which stored checks to run.
    paths: list[Path] | None = None
    shipped: bool = True
    families: Names = None
    rules: Names = None
    standings: Names = None
    # Fuzzing ends at whichever comes first. `examples` are programs for each subject.
    seconds: float = math.inf
    examples: int | None = None


class RunConfig:
    """The subjects of a run, and what is asked of them. Bad settings are refused here."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        usage = settings.usage
        self.subjects = parse_subjects(settings.subjects or (subjects_for(usage) if usage else []))
        self.asked = {one: ops_named(_names(settings.ops), one) for one in self.subjects}
        """The ops that were asked for by name, on each subject."""
        dtypes = frozenset(map(str.lower, _names(settings.dtypes)))
        for dtype in dtypes.difference(DTYPES):
            raise UsageError(f"unknown dtype `{dtype}`: use {', '.join(DTYPES)}")
        self.scope = Scope(frozenset(chain(*self.asked.values())), dtypes)
        tolerance = Tolerance.failing_on(_names(settings.fail_on))
        own = Expectations()
        if settings.expect and (settings.expect.exists() or not settings.updates):
            own = read_expectations(settings.expect)
        self.policy = Policy(own, settings.known, tolerance)
        self.remarks = [] if settings.updates else own.strangers(self.subjects)
        if settings.only not in (None, *KINDS):
            raise UsageError(f"--only {settings.only}: use tapes, probes or networks")
        self.gate = cache(partial(Gate, self.policy))

    @cached_property
    def drawn(self) -> Scope:
        """What `fuzz` draws from."""
        if not self.settings.usage:
            return self.scope
        step = scope_for(self.settings.usage)
        ops, dtypes = step.ops & (self.scope.ops or step.ops), self.scope.dtypes or step.dtypes
        if not ops:
            raise UsageError("nothing was checked: the step uses no op of the selection")
        return Scope(ops, dtypes, step.shapes)

    def runs(self, check: StoredCheck, subject: Subject) -> bool:
        is_asked = self.scope.ops or self.settings.usage
        return check.applies_to(subject) if is_asked else check.is_due(subject)

    def stored_checks(self) -> list[StoredCheck]:
        own, shipped = own_checks(self.settings.paths or []), shipped_checks()
        if self.settings.shipped:
            for name in {c.id.lower() for c in own} & {c.id.lower() for c in shipped}:
                raise UsageError(f"`{name}` is the name of a shipped check: give yours another")
        # One file of expectations may serve this run and another, of a corpus that `keep` wrote.
        ids = [check.id for check in (*shipped, *own)]
        try:
            self.policy.own.require_cases(ids, lambda id: not id.startswith(KEPT))
        except UsageError as error:
            hint = "If it is one of yours, add its file to this run."
            raise UsageError(f"{error} ({hint})") from None
        if self.settings.usage:
            shipped = tuple(bearing_on(self.settings.usage, shipped))
        return self._select([*shipped, *own] if self.settings.shipped else own)

    def _select(self, checks: list[StoredCheck]) -> list[StoredCheck]:
        """The checks that match one of the names given, for each kind of name that is given."""
        settings, scope, only = self.settings, self.scope, self.settings.only
        families = _named("family", settings.families, {check.family for check in checks})
        rules = _named("rule", settings.rules, {c.case.rule for c in checks if c.case})
        standings = _named("standing", settings.standings, set(get_args(Standing)))
        chosen = [
            check
            for check in checks
            if only in (None, check.kind)
            and (not families or check.family in families)
            and (not rules or (check.case and check.case.rule in rules))
            and (not standings or (check.case and check.case.standing in standings))
            and (not scope.ops or scope.ops & check.ops)
            and (not scope.dtypes or scope.dtypes & check.dtypes)
        ]
        if not chosen:
            raise UsageError("nothing was checked: no check matches the whole selection")
        return chosen


def _names(items: Names) -> list[str]:
    return [name.strip() for item in items or () for name in item.split(",") if name.strip()]


def _named(what: str, wanted: Names, names: set[str]) -> set[str]:
    by_lower_case = {name.lower(): name for name in names}
    for name in _names(wanted):
        if name.lower() not in by_lower_case:
            raise UsageError(unknown(what, name.upper() if what == "rule" else name, names))
    return {by_lower_case[name.lower()] for name in _names(wanted)}
