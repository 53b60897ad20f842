"""What changed between two subjects' results."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Literal

import msgspec

from tapecheck.core.errors import UsageError
from tapecheck.core.observation import same_observation
from tapecheck.core.results import Finding, Results, Status
from tapecheck.core.verdict import Kind
from tapecheck.core.wording import counted
from tapecheck.report.cleaning import cleaned
from tapecheck.report.columns import (
    FAILING,
    Column,
    ColumnCheck,
    Identity,
    columns_of,
    witness_of,
)

Category = Literal["regression", "fix", "changed", "lost", "gained"]

HEADINGS: dict[Category, str] = {
    "regression": "Regressions",
    "fix": "Fixes",
    "changed": "Changed observations",
    "lost": "No longer judged (not known to be fixed)",
    "gained": "Newly judged",
}
_MOST_CHECKS_NAMED = 3


class Side(msgspec.Struct, frozen=True):
    """How something ended on one subject. Fuzzing that did not meet a cause leaves it `unseen`."""

    status: Status | Literal["absent", "unseen"]
    kind: Kind | None = None
    observed: str = ""
    reason: str = ""

    @property
    def judged(self) -> bool:
        return self.status == "pass" or self.status in FAILING

    def __str__(self) -> str:
        if self.status in FAILING:
            return f"{self.kind or 'fails'}: {self.observed}"
        word = {"pass": "passes", "absent": "not run", "unseen": "not seen"}.get(self.status)
        return (word or self.status) + (f": {self.reason}" if self.reason else "")


class Change(msgspec.Struct, kw_only=True):
    """Checks that changed alike. The observations are those of the first."""

    category: Category
    checks: list[str]
    """Empty for what only fuzzing found."""
    before: Side
    after: Side
    cause: str | None = None
    op: str | None = None
    rule: str | None = None
    expected: str = ""


class SubjectChanges(msgspec.Struct, frozen=True):
    old: str
    new: str
    compared: int
    """How many stored checks were judged on both."""
    changes: list[Change]

    def of(self, category: Category) -> list[Change]:
        return [change for change in self.changes if change.category == category]

    @property
    def lost_passes(self) -> int:
        """How many stored checks passed, and are now inconclusive, unsupported or not run."""
        return sum(len(one.checks) for one in self.of("lost") if one.before.status == "pass")


class Diff(msgspec.Struct, frozen=True):
    comparisons: list[SubjectChanges]
    unpaired: list[str]
    """A sentence for each subject that was compared with none."""
    is_telling: bool = True
    """Whether anything was judged on both sides. If not, no regression could have shown."""

    @property
    def regressions(self) -> list[Change]:
        return [change for pair in self.comparisons for change in pair.of("regression")]

    @property
    def lost_passes(self) -> int:
        return sum(comparison.lost_passes for comparison in self.comparisons)

    def render(self) -> str:
        parts = ["\n".join(_comparison_lines(comparison)) for comparison in self.comparisons]
        return "\n\n".join([*parts, *self.unpaired]) + "\n"


def diff(old: Results, new: Results) -> Diff:
    """Compare one subject with one whatever they are, and several by library and mode."""
    olds, news = columns_of([cleaned(old)]), columns_of([cleaned(new)])
    pairs = [pair for pair in _pairs(olds, news) if _comparable(*pair)]
    if not pairs:
        raise UsageError(
            f"nothing to compare: the old results hold {_contents(olds)}; the new ones hold "
            f"{_contents(news)}. Give two runs of the same checks, or two fuzz runs, each with "
            "one subject or with subjects of the same library and mode."
        )
    paired = {column for pair in pairs for column in pair}
    unpaired = [
        f"Not compared: {column.label}, of the {side} results, "
        + ("has no counterpart." if column.ran else f"did not run: {column.record.not_run}")
        for side, columns in (("old", olds), ("new", news))
        for column in columns
        if column not in paired
    ]
    comparisons = [compare(before, after) for before, after in pairs]
    is_fuzzed = any(before.fuzzed or after.fuzzed for before, after in pairs)
    return Diff(comparisons, unpaired, is_fuzzed or any(each.compared for each in comparisons))


def _pairs(olds: list[Column], news: list[Column]) -> Iterator[tuple[Column, Column]]:
    """Give each new subject its closest kin: on its device, then of its release, then newest."""
    # A subject that is left alone because the others did not run was not meant as a match.
    are_alone = len(olds) == len(news) == 1
    for new in (column for column in news if column.ran):
        library, version, mode, device, _ = new.identity
        closeness = {
            x: (x.identity.device == device, x.identity.version == version, x.identity.release)
            for x in olds
            if x.ran and (are_alone or (x.identity.library, x.identity.mode) == (library, mode))
        }
        if closeness:
            yield max(closeness, key=closeness.__getitem__), new


def _comparable(old: Column, new: Column) -> bool:
    if old.checks.keys() & new.checks.keys() or (old.fuzzed and new.fuzzed):
        return True
    return any(
        witness_of(cause) in other.checks
        for one, other in ((old, new), (new, old))
        for cause in one.findings
    )


def _contents(columns: list[Column]) -> str:
    def work(column: Column) -> str:
        if not column.ran:
            return "not run"
        return "fuzzed" if column.fuzzed else counted(len(column.checks), "check")

    return ", ".join(f"{column.label} ({work(column)})" for column in columns) or "no subject"


def consecutive_releases(columns: Sequence[Column]) -> list[tuple[Column, Column]]:
    """Each series with the next, in the same mode and on the same device; the newest first.

    A series is at its last patch. The steps between its patches, which change less, come after.
    """
    lines: dict[Identity, list[Column]] = defaultdict(list)
    for column in columns:
        if column.ran:
            lines[column.identity._replace(version="")].append(column)
    steps: list[tuple[Column, Column]] = []
    patches: list[tuple[Column, Column]] = []
    for line in lines.values():
        series = [list(same) for _, same in groupby(line, lambda x: x.identity.release.release[:2])]
        steps += reversed(list(pairwise(same[-1] for same in series)))
        patches += (pair for same in series for pair in pairwise(same))
    return [pair for pair in (*steps, *patches) if _comparable(*pair)]


def variants(columns: Sequence[Column]) -> list[tuple[Column, Column]]:
    """Each other mode with eager execution, and each other device with the CPU."""
    by_identity = {column.identity: column for column in columns if column.ran}
    pairs = []
    for identity, column in by_identity.items():
        on_cpu = identity.device == "cpu"
        usual = identity._replace(mode="eager") if on_cpu else identity._replace(device="cpu")
        if usual != identity and usual in by_identity:
            pairs.append((by_identity[usual], column))
    return [pair for pair in pairs if _comparable(*pair)]


def compare(old: Column, new: Column) -> SubjectChanges:
    groups: dict[object, Change] = {}
    compared = 0
    # The check that a finding quotes leads its group, so that what was expected can be shown.
    quoted = {finding.case for column in (old, new) for finding in column.findings.values()}
    for name in sorted(old.checks.keys() | new.checks.keys(), key=lambda n: (n not in quoted, n)):
        before, after = _side(old.checks.get(name)), _side(new.checks.get(name))
        compared += before.judged and after.judged
        if category := _categorise(before, after):
            checks = [column.checks[name] for column in (new, old) if name in column.checks]
            change = _check_change(category, before, after, checks)
            group = groups.setdefault(_likeness(change), change)
            if group is not change:
                _join(group, change)
    changes = list(groups.values())
    told = {change.cause for change in changes}
    for cause in sorted((old.findings.keys() | new.findings.keys()) - told):
        changes.extend(_fuzzed_change(cause, old, new))
    order = list(HEADINGS)
    changes.sort(key=lambda c: (order.index(c.category), c.cause is None, c.cause or "", c.checks))
    return SubjectChanges(old.label, new.label, compared, changes)


def _side(check: ColumnCheck | None) -> Side:
    if check is None:
        return Side("absent")
    record = check.record
    if record.status in FAILING:
        return Side(record.status, record.kind, record.observed)
    return Side(record.status, reason="" if record.status == "pass" else record.reason)


def _categorise(before: Side, after: Side) -> Category | None:
    if before.judged != after.judged:
        return "lost" if before.judged else "gained"
    # Two passes are both within the judge's bound, so all that lies between them is rounding.
    if not before.judged or before.status == after.status == "pass":
        return None
    if after.status == "pass":
        return "fix"
    alike = before.kind == after.kind and same_observation(before.observed, after.observed)
    if before.status != "pass" and alike:
        return None
    # A failure that an expectation accepts is a failure still. What is only noted fails no run.
    worse = before.status in ("pass", "noted") and after.status != "noted"
    return "regression" if worse else "changed"


def _check_change(
    category: Category, before: Side, after: Side, checks: list[ColumnCheck]
) -> Change:
    record = checks[0].record
    finding = next((check.finding for check in checks if check.finding), None)
    return Change(
        category=category,
        checks=[record.case],
        before=before,
        after=after,
        cause=finding.cause if finding else None,
        op=(finding and finding.op) or record.op,
        rule=record.rule or (finding and finding.rule) or None,
        expected=finding.expected if finding and finding.case == record.case else "",
    )


def _likeness(change: Change) -> object:
    before, after = change.before, change.after
    fails = before.status in FAILING or after.status in FAILING
    culprit = change.cause or (change.checks[0] if fails else None)
    return change.category, culprit, before.status, before.reason, after.status, after.reason


def _join(group: Change, change: Change) -> None:
    group.checks += change.checks
    if group.cause is None:
        group.op = group.op if group.op == change.op else None
        group.rule = group.rule if group.rule == change.rule else None


def _fuzzed_change(cause: str, old: Column, new: Column) -> Iterator[Change]:
    """Two fuzz runs draw different programs, so only a stored witness proves a cause gone."""
    was, now = old.findings.get(cause), new.findings.get(cause)
    finding = now or was
    assert finding is not None
    is_other_program = was and now and (was.witness is None or was.witness != now.witness)
    if finding.case is not None or is_other_program:
        return
    before, after = _sighting(old, cause, was), _sighting(new, cause, now)
    if category := _categorise(before, after):
        yield Change(
            category=category,
            checks=[],
            before=before,
            after=after,
            cause=cause,
            op=finding.op,
            rule=finding.rule,
            expected=finding.expected,
        )


def _sighting(column: Column, cause: str, finding: Finding | None) -> Side:
    if finding:
        return Side(finding.status, finding.kind, finding.observed)
    witness = column.checks.get(witness_of(cause))
    return Side("unseen") if witness is None and column.fuzzed else _side(witness)


def _comparison_lines(comparison: SubjectChanges) -> Iterator[str]:
    yield f"{comparison.old} -> {comparison.new}"
    lost = comparison.lost_passes
    losses = f"{counted(lost, 'lost pass', 'lost passes')}, " if lost else ""
    yield (
        f"{counted(len(comparison.of('regression')), 'regression')}, "
        f"{losses}{counted(len(comparison.of('fix')), 'fix', 'fixes')}, "
        f"{counted(len(comparison.of('changed')), 'changed observation')}; "
        f"{counted(comparison.compared, 'stored check')} judged on both."
    )
    for category, heading in HEADINGS.items():
        if changes := comparison.of(category):
            yield f"\n{heading}:"
            for change in changes:
                yield from _change_lines(change)


def _change_lines(change: Change) -> Iterator[str]:
    where = ", ".join(change.checks[:_MOST_CHECKS_NAMED]) or f"{change.cause} (fuzzed)"
    if (more := len(change.checks) - _MOST_CHECKS_NAMED) > 0:
        where += f" and {more:,} more"
    topic = ", ".join(filter(None, (change.op, change.rule)))
    yield f"  {topic}: {where}" if topic else f"  {where}"
    for name, text in (("old", change.before), ("new", change.after), ("right", change.expected)):
        if text:
            yield f"    {name:<6}{' '.join(str(text).splitlines())}"
