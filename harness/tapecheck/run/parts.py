"""`--shard`: one `check` split over several jobs, and their results joined again."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from tapecheck.core.errors import UsageError
from tapecheck.core.results import STATUSES, Finding, OpRecord, Part, Results, Status, Work
from tapecheck.run.for_step import left_out
from tapecheck.run.totals import rank

T = TypeVar("T")

# Neighbours share much of what is compiled, so they stay together.
_CHECKS_A_TURN = 5


def part_of(text: str, names: Sequence[str]) -> Part:
    """`names` tell the whole run from another."""
    match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard {text}: give this job's number and how many there are, as 2/4")
    whole = hashlib.sha256("\n".join(names).encode(errors="replace")).hexdigest()[:12]
    return Part(int(match[1]), int(match[2]), whole)


def share(items: Sequence[T], part: Part | None) -> list[T]:
    turns = enumerate(items)
    return [x for k, x in turns if not part or k // _CHECKS_A_TURN % part.count == part.number - 1]


def joined(runs: Sequence[Results]) -> list[Results]:
    """The same runs, with the parts of each made one. A part that is missing is refused."""
    wholes: defaultdict[tuple[str, int], dict[int, Results]] = defaultdict(dict)
    for results in runs:
        if part := results.run.part:
            wholes[part.whole, part.count][part.number] = results
    for (_, count), parts in wholes.items():
        if missing := [f"{k}/{count}" for k in range(1, count + 1) if k not in parts]:
            command = next(iter(parts.values())).run.command
            raise UsageError(f"shard {', '.join(missing[:10])} is missing, of the run `{command}`")
    whole = [_one([parts[k] for k in sorted(parts)]) for parts in wholes.values()]
    return [*(results for results in runs if not results.run.part), *whole]


def _one(parts: Sequence[Results]) -> Results:
    first, subjects = parts[0], []
    for same in zip(*(part.subjects for part in parts), strict=True):
        ran = [one for one in same if one.version]
        if len(versions := {one.version for one in ran}) > 1:
            raise UsageError(f"the shards ran {same[0].name} at {' and '.join(sorted(versions))}")
        counts = {status: sum(one.counts.get(status, 0) for one in same) for status in STATUSES}
        not_run = next((one.not_run for one in same if one.not_run), None)
        subjects.append(replace((ran or same)[0], counts=counts, not_run=not_run))
    findings: dict[str, Finding] = {}
    for finding in sorted((x for part in parts for x in part.findings), key=rank):
        findings.setdefault(finding.id, finding)
    cells: defaultdict[tuple[str, str, str | None, int | None], Counter[Status]]
    cells = defaultdict(Counter)
    for row in (row for part in parts for row in part.ops):
        cells[row.subject, row.op, row.dtype, row.order].update(row.counts)
    works = [(x.work.programs, x.work.checks, x.work.ops) for x in parts]
    command = re.sub(r" --shard[ =]\S+", "", first.run.command)
    whole = replace(
        first,
        subjects=subjects,
        work=Work(*map(sum, zip(*works, strict=True))),
        findings=[*findings.values()],
        run=replace(
            first.run, part=None, command=command, seconds=sum(x.run.seconds for x in parts)
        ),
        problems=sorted({line for part in parts for line in part.problems}),
        remarks=[*dict.fromkeys(line for part in parts for line in part.remarks)],
        checks=sorted(
            (x for part in parts for x in part.checks), key=lambda x: (x.subject, x.case)
        ),
        ops=[OpRecord(*key, dict(cells[key])) for key in sorted(cells, key=str)],
    )
    whole.remarks += left_out(whole)
    return whole
