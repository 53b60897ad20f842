"""The data that the page's script reads. Lists with an item a subject follow `subjects`."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from tapecheck.core.causes import Cause
from tapecheck.core.defects import catalogue
from tapecheck.core.exposure import Met, exposures
from tapecheck.core.results import CaseRecord, Finding, Results, Status, judged_in
from tapecheck.core.strength import strength
from tapecheck.core.verdict import Curve
from tapecheck.ops.table import OPS
from tapecheck.report import changes, upstream
from tapecheck.report.causes import CauseSightings
from tapecheck.report.columns import WORST_FIRST, Column, OpCell, advice
from tapecheck.report.defects import defect_key, defects_of

Json = dict[str, Any]

# Enough for a plot, and less than half the bytes.
_PLOTTED_DIGITS = 7


def payload(
    runs: Sequence[Results],
    columns: Sequence[Column],
    causes: Sequence[CauseSightings],
    badges: Mapping[Column, str],
    scripts: Mapping[tuple[str, Column], str],
) -> Json:
    # An op that no run reached is in no results, so only the table can tell that it is missing.
    every_op = sorted({*OPS, *(op for column in columns for op, _, _ in column.ops)})
    return {
        "subjects": [_subject(column, badges[column], every_op) for column in columns],
        "runs": [_run(results) for results in runs],
        "cases": _cases(runs),
        **_checks(columns),
        "ops": _ops(columns),
        "findings": [_finding(cause, columns, scripts) for cause in causes],
        "defects": _defects(causes),
        "aliases": {op: names for op in every_op if (names := _aliases(op))},
        "strength": list(strength().values()),
        "releases": _comparisons(changes.consecutive_releases(columns), columns),
        "variants": _comparisons(changes.variants(columns), columns),
    }


def _fields(record: object, *names: str) -> Json:
    return {name: getattr(record, name) for name in names}


def _aliases(op: str) -> list[str]:
    """What JAX calls it, if that is another word."""
    row = OPS.get(op)
    spelling = row and (row.jax(row.calls[0].args) if callable(row.jax) else row.jax)
    called = re.match(r"(?:jnp|jax)[\w.]*\.(\w+)\(", spelling or "")
    return [called[1]] if called and called[1] != op.rpartition(".")[2] else []


def _subject(column: Column, badge: str, every_op: Sequence[str]) -> Json:
    record = column.record
    return {
        **_fields(column, "id", "label", "title", "variant", "runs"),
        "library": column.identity.library,
        "engine": column.engine,
        **_fields(record, "name", "version", "mode", "device", "hardware", "python", "numpy"),
        "notRun": record.not_run,
        "judged": bool(judged_in(column.stored + column.fuzzed)),
        "fuzzed": dict(column.fuzzed),
        "features": dict(column.features),
        "pairs": sorted(column.pairs),
        "ops": _ops_reached(column, every_op),
        "unconfirmed": sorted(column.unconfirmed - column.findings.keys()),
        "tracker": column.profile.tracker,
        "badge": badge,
    }


def _ops_reached(column: Column, every_op: Sequence[str]) -> Json:
    """How many ops had a probe that was judged, and the names of the others."""
    totals: dict[str, Counter[Status]] = defaultdict(Counter)
    for (op, _, _), counts in column.ops.items():
        totals[op] += counts
    every_op = [op for op in every_op if op in totals or column.takes(op)]
    unjudged: dict[str, list[str]] = {"inconclusive": [], "unsupported": [], "absent": []}
    for op in every_op:
        if not judged_in(totals[op]):
            status = min(totals[op], key=WORST_FIRST.index) if totals[op] else "absent"
            unjudged[status].append(op)
    return {"judged": len(every_op) - sum(map(len, unjudged.values())), **unjudged}


def _run(results: Results) -> Json:
    problems = [*results.problems, *(line for one in results.subjects for line in one.lost)]
    notes = {"problems": problems, "remarks": results.remarks}
    return {**msgspec.to_builtins(results.run), "work": results.work, **notes}


def _cases(runs: Sequence[Results]) -> list[CaseRecord]:
    """In the order of the fullest run, since the first case of a rule states the rule."""
    cases: dict[str, CaseRecord] = {}
    for results in sorted(runs, key=lambda results: -len(results.cases)):
        for case in results.cases:
            cases.setdefault(case.id, case)
    return list(cases.values())


def _checks(columns: Sequence[Column]) -> Json:
    """Most checks end alike, so each holds indices into one list of outcomes."""
    outcomes: dict[tuple[str | None, ...], int] = {
        (status, "", "", None, ""): number for number, status in enumerate(["absent", "moot"])
    }
    rows: dict[str, Json] = {}
    for place, column in enumerate(columns):
        for name, (record, finding) in column.checks.items():
            if name not in rows:
                unrun = [int(not other.takes(record.op)) for other in columns]
                rows[name] = {"id": name, "outcomes": unrun}
            row = rows[name]
            facts = _fields(record, "rule", "op", "dtype", "order")
            row.update({key: fact for key, fact in facts.items() if fact})
            cause = finding.cause if finding else None
            outcome = (record.status, record.reason, record.observed, cause, record.problem)
            row["outcomes"][place] = outcomes.setdefault(outcome, len(outcomes))
    fields = ("status", "reason", "observed", "cause", "problem")
    return {
        "checks": [rows[name] for name in sorted(rows)],
        "outcomes": [dict(zip(fields, outcome, strict=True)) for outcome in outcomes],
    }


def _ops(columns: Sequence[Column]) -> list[Json]:
    cells: dict[OpCell, list[Mapping[Any, int]]] = {}
    for place, column in enumerate(columns):
        for cell, counts in column.ops.items():
            if cell not in cells:
                cells[cell] = [{} if other.takes(cell[0]) else {"moot": 1} for other in columns]
            cells[cell][place] = counts
    return [
        {"op": op, "dtype": dtype, "order": order, "counts": cells[op, dtype, order]}
        for op, dtype, order in sorted(cells, key=lambda c: (c[0], c[1] or "", c[2] or 0))
    ]


def _finding(
    cause: CauseSightings, columns: Sequence[Column], scripts: Mapping[tuple[str, Column], str]
) -> Json:
    affected = [column for column in columns if column in cause.sightings]
    passing = [column for column in columns if cause.presence[column] == "pass"]
    curves: dict[Curve, int] = {}
    # Its scripts differ little by subject, and a large input is too long for zlib to see that.
    lines: dict[str, int] = {}
    sightings = [
        {
            "subject": columns.index(column),
            **_fields(finding, "status", "kind", "op", "rule", "dtype", "order", "severity"),
            **_fields(finding, "summary", "expected", "observed", "basis", "reason", "reach"),
            "source": [lines.setdefault(line, len(lines)) for line in finding.source.split("\n")],
            "defect": defect_key(finding),
            "workaround": _workaround(finding, column),
            "advice": _advice(finding, column),
            "curve": finding.curve and curves.setdefault(_rounded(finding.curve), len(curves)),
            "file": scripts.get((cause.name, column)),
            "issue": upstream.around_script(finding, column, affected, passing),
        }
        for column, finding in cause.sightings.items()
    ]
    return {
        "cause": cause.name,
        "needsValues": Cause.parse(cause.name).needs_values,
        "presence": [cause.presence[column] for column in columns],
        "checks": cause.checks,
        "sightings": sightings,
        "curves": list(curves),
        "lines": list(lines),
    }


def _defects(causes: Sequence[CauseSightings]) -> list[Json]:
    return [
        {
            **(msgspec.to_builtins(group.record) or {}),
            "key": group.key,
            "title": group.title,
            "severity": group.severity,
            "exposure": exposures().get(group.key, Met()),
            "causes": list(dict.fromkeys(one.cause for one in group.findings)),
        }
        for group in defects_of(one for cause in causes for one in cause.sightings.values())
    ]


def _workaround(finding: Finding, column: Column) -> str | None:
    defect = catalogue().get(finding.defect or "")
    return defect.way_round(column.identity.release) if defect else None


def _advice(finding: Finding, column: Column) -> str:
    check = column.checks.get(finding.case or "")
    return advice(finding, check.record) if check else ""


def _rounded(curve: Curve) -> Curve:
    def short(ys: tuple[float | None, ...]) -> tuple[float | None, ...]:
        return tuple(None if y is None else float(f"{y:.{_PLOTTED_DIGITS}g}") for y in ys)

    return Curve(curve.at, curve.xs, short(curve.observed), short(curve.true))


def _comparisons(pairs: list[tuple[Column, Column]], columns: Sequence[Column]) -> list[Json]:
    return [
        {
            **msgspec.to_builtins(changes.compare(old, new)),
            "old": columns.index(old),
            "new": columns.index(new),
        }
        for old, new in pairs
    ]
