"""`--for`: the stored checks that bear on one training step, and what of it they leave out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tapecheck.core.budget import Scope
from tapecheck.core.display import listed
from tapecheck.core.results import JUDGED, Results
from tapecheck.core.usage import Usage
from tapecheck.frameworks.registry import modes_of
from tapecheck.networks.data import Network
from tapecheck.probes.data import Probe
from tapecheck.run.suite import DTYPES, StoredCheck, shipped_checks

_MOST_NAMED = 20


def subjects_for(usage: Usage) -> list[str]:
    """Its own framework, as the step compiles it."""
    modes = [mode for mode in usage.modes if mode in modes_of(usage.framework)]
    return [f"{usage.framework},mode={mode}" for mode in modes] or [usage.framework]


def scope_for(usage: Usage) -> Scope:
    dtypes = {dtype for op in usage.ops for dtype in op.dtypes if dtype in DTYPES}
    shapes = {(row, shape) for op in usage.ops for row in op.rows for shape in op.shapes}
    return Scope(usage.rows, frozenset(dtypes), tuple(sorted(shapes)))


def bearing_on(usage: Usage, checks: Sequence[StoredCheck]) -> list[StoredCheck]:
    """The tape's rules, and what uses only the step's ops, in the ways in which the step does."""
    dtypes, twice = defaultdict[str, set[str]](set), set[str]()
    for op in usage.ops:
        twice.update(op.rows if op.is_twice else ())
        for row in op.rows:
            dtypes[row].update(op.dtypes)
    every_dtype = {dtype for own in dtypes.values() for dtype in own}

    def bears(check: StoredCheck) -> bool:
        match content := check.content:
            case Probe():
                # A rule that is wrong in wide floats is wrong in all. Each call is stored in one.
                is_basic = "/call-" in check.id or check.id.endswith("/plain")
                is_widest = content.dtype == "float64" or is_basic
                ways = ("gradient", "second") if content.op in twice else ("gradient",)
                is_own = content.op in dtypes and content.way in ways
                return is_own and (is_widest or content.dtype in dtypes[content.op])
            case Network():
                used = {*usage.transformations, *usage.modes, *every_dtype}
                return content.transformations <= used
        if check.case:
            return check.family != "kink" or not check.ops.isdisjoint(dtypes)
        return check.ops <= dtypes.keys() and check.dtypes <= every_dtype

    return list(filter(bears, checks))


def kept_to(usage: Usage, results: Results) -> Results:
    """Only the checks that bear on the step, and the findings of its ops."""
    ids = {check.id for check in bearing_on(usage, shipped_checks())}
    checks = [check for check in results.checks if check.case in ids]
    shown = {check.finding for check in checks}
    findings = [x for x in results.findings if x.id in shown or (not x.case and x.op in usage.rows)]
    ops = [record for record in results.ops if record.op in usage.rows]
    return replace(results, checks=checks, findings=findings, ops=ops, usage=usage)


def left_out(results: Results) -> Iterator[str]:
    """Remarks on what the step uses and the run did not judge."""
    if not (usage := results.usage):
        return
    if modes := [x for x in usage.modes if all(x != one.mode for one in results.subjects)]:
        yield f"The step is compiled, but no subject has mode={' or mode='.join(modes)}."
    for subject in (x for x in results.subjects if x.judged):
        judged = {
            (record.op, record.dtype)
            for record in results.ops
            if record.subject == subject.name and any(x in record.counts for x in JUDGED)
        }
        rows = {row for row, _ in judged}
        if missed := [op.name for op in usage.ops if rows.isdisjoint(op.rows)]:
            yield f"Used by the step, and covered by no check on {subject.name}: {_all(missed)}."
        for dtype in DTYPES:
            covered = (op for op in usage.ops if dtype in op.dtypes and op.name not in missed)
            if names := [x.name for x in covered if all((r, dtype) not in judged for r in x.rows)]:
                yield f"Checked on {subject.name}, but not in the step's {dtype}: {_all(names)}."


def _all(names: Sequence[str]) -> str:
    return listed(names, _MOST_NAMED)
