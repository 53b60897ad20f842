"""What the user asked of a run, as plain data, and the same once it has been checked."""

from collections.abc import Iterable
from functools import cache, partial
from itertools import chain
from pathlib import Path

import msgspec

from tapecheck.core.errors import UsageError
from tapecheck.frameworks import parse_subjects
from tapecheck.run.corpus import KEPT
from tapecheck.run.expectations import Expectations, read_expectations
from tapecheck.run.gate import Gate
from tapecheck.run.policy import Policy, Tolerance
from tapecheck.run.suite import (
    StoredCheck,
    only_of,
    ops_named,
    own_checks,
    scope_of,
    select,
    shipped_checks,
)
from tapecheck.subject.supervisor import Limits


class Settings(msgspec.Struct, kw_only=True):
    """Each list of names may hold several in one item, with commas between."""

    subjects: list[str] = []
    ops: list[str] = []
    dtypes: list[str] = []
    fail_on: list[str] = []
    expect: str | None = None
    updates: bool = False
    """Whether the run is to write its subjects into that file."""
    known: bool = True
    limits: Limits = Limits()


class Selection(msgspec.Struct, kw_only=True):
    """Which stored checks to run, beside what `Settings` says of ops and dtypes."""

    paths: list[str] = []
    shipped: bool = True
    families: list[str] = []
    rules: list[str] = []
    standings: list[str] = []
    only: str | None = None


class RunConfig:
    """The subjects of a run, and what is asked of them. Bad settings are refused here."""

    def __init__(self, settings: Settings) -> None:
        self.subjects = parse_subjects(settings.subjects)
        self.asked = {one: ops_named(_names(settings.ops), one) for one in self.subjects}
        """The ops that were asked for by name, on each subject."""
        self.scope = scope_of(chain(*self.asked.values()), _names(settings.dtypes))
        self.limits = settings.limits
        tolerance = Tolerance.failing_on(_names(settings.fail_on))
        own = read_expectations(Path(settings.expect)) if settings.expect else Expectations()
        self.policy = Policy(own, settings.known, tolerance)
        self.remarks = [] if settings.updates else own.strangers(self.subjects)
        self.gate = cache(partial(Gate, self.policy))


def checks_of(selection: Selection, config: RunConfig) -> list[StoredCheck]:
    own, shipped = own_checks(map(Path, selection.paths)), shipped_checks()
    if selection.shipped:
        for name in {c.id.lower() for c in own} & {c.id.lower() for c in shipped}:
            raise UsageError(f"`{name}` is the name of a shipped check: give yours another")
    # One file of expectations may serve this run and another, of a corpus that `keep` wrote.
    ids = [check.id for check in (*shipped, *own)]
    try:
        config.policy.own.require_cases(ids, lambda id: not id.startswith(KEPT))
    except UsageError as error:
        raise UsageError(f"{error} (If it is one of yours, add its file to this run.)") from None
    return select(
        [*(shipped if selection.shipped else ()), *own],
        scope=config.scope,
        families=_names(selection.families),
        rules=_names(selection.rules),
        standings=_names(selection.standings),
        only=only_of(selection.only),
    )


def _names(items: Iterable[str]) -> list[str]:
    return [name.strip() for item in items for name in item.split(",") if name.strip()]
