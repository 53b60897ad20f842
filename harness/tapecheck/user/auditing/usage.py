"""From the ops of a recorded step to the rows of the table that check them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from tapecheck.core.defects import SHIPPED
from tapecheck.core.usage import Usage, UsedOp
from tapecheck.frameworks.registry import frameworks
from tapecheck.live.composite import CUSTOM, Composite
from tapecheck.live.seam import Live
from tapecheck.live.step import Operation, RecordedStep, downstream, upstream
from tapecheck.networks.words import NetworkWords
from tapecheck.ops.table import OPS
from tapecheck.user.auditing.known import plain_name

ROWS_BY_OP = SHIPPED / "rows_by_op.json"
"""By framework and op: the simplest rows that run it. `maintenance/op_rows.py` writes it."""
_MOST_SHAPES = 4


def usage_of(live: Live, step: RecordedStep) -> Usage:
    moving = downstream(step.operations, [x for taken in step.taken for x in taken.sources])
    behind = upstream(step.operations, [y for taken in step.taken for y in taken.targets])
    wholes = [op for op in step.operations if not (moving & behind).isdisjoint(op.outputs)]
    by_name: defaultdict[str, list[Operation]] = defaultdict(list)
    for op in _opened(live, wholes):
        if op.role not in ("wire", "stop") and any(x.dtype is not None for x in op.outputs):
            by_name[op.name].append(op)
    derived = {op.origin.derives for op in step.operations}
    has_inner = any(None in taken.weights for taken in step.taken)
    ops = [
        _used(live, name, some, is_twice=name in derived or (has_inner and not any(derived)))
        for name, some in sorted(by_name.items())
    ]
    called = {plain_name(x) for op in wholes for x in (op.name, *op.origin.within)}
    words = frameworks()[live.name].part(NetworkWords)
    found = [x for x in (words.transformations if words else ()) if plain_name(x) in called]
    return Usage(live.name, tuple(sorted(step.modes)), tuple(found), tuple(ops))


def _opened(live: Live, ops: Sequence[Operation]) -> Iterator[Operation]:
    """A library's rule is an op of its own. The user's own is theirs to check, with `audit`."""
    for op in ops:
        if not isinstance(op, Composite):
            yield op
        elif not op.name.startswith(CUSTOM):
            moving = downstream(op.body, op.inputs)
            yield from _opened(live, [x for x in op.body if not moving.isdisjoint(x.outputs)])
            if any(
                OPS[row].home in (None, live.name) for row in _rows_by_name()[plain_name(op.name)]
            ):
                yield op


def _used(live: Live, name: str, ops: Sequence[Operation], *, is_twice: bool) -> UsedOp:
    floats = [[x.array for x in op.inputs if x.dtype is not None] for op in ops]
    layers = {re.sub(r"_\d+$", "", (op.origin.layer or "").rpartition("/")[2]) for op in ops}
    functions = {plain_name(x) for op in ops for x in (name, *op.origin.within)}
    named = (row for x in {*functions, *map(plain_name, layers)} for row in _rows_by_name()[x])
    homes = (None, live.name, *(x.profile.name for x in frameworks().values() if x.profile.engine))
    rows = {*_rows_by_op().get(live.name, {}).get(name, ())}
    rows |= {row for row in named if OPS[row].home in homes}
    return UsedOp(
        name=name,
        rows=tuple(sorted(rows & OPS.keys())),
        dtypes=tuple(sorted({x.dtype.name for arrays in floats for x in arrays})),
        shapes=tuple(dict.fromkeys(arrays[0].shape for arrays in floats if arrays))[:_MOST_SHAPES],
        is_twice=is_twice,
    )


@cache
def _rows_by_op() -> dict[str, dict[str, list[str]]]:
    table: dict[str, dict[str, list[str]]] = json.loads(ROWS_BY_OP.read_bytes())
    return table


@cache
def _rows_by_name() -> defaultdict[str, list[str]]:
    rows = defaultdict(list)
    for op in (op for op in OPS.values() if not op.is_minor):
        rows[plain_name(op.function.rpartition(".")[2])].append(op.name)
    return rows
