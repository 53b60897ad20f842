"""Which rows run each op of a framework, for `check --for`. Run it with those frameworks installed.

An op goes with the rows that run fewest others beside it, since a fault shows most plainly there.
"""

import json
from collections import defaultdict
from contextlib import suppress
from importlib import import_module

from tapecheck.core.files import write_atomically
from tapecheck.frameworks.registry import frameworks, lives
from tapecheck.live.seam import Live
from tapecheck.ops.table import OPS
from tapecheck.probes.data import Probe
from tapecheck.probes.printer import ProbePrinter, expression
from tapecheck.run.suite import shipped_checks
from tapecheck.user.auditing.usage import ROWS_BY_OP

MOST_ROWS = 2


def rows_by_op(live: Live) -> dict[str, list[str]]:
    printer = frameworks()[live.name].part(ProbePrinter)
    assert printer is not None
    counts: defaultdict[str, dict[str, int]] = defaultdict(dict)
    stored = (x.content for x in shipped_checks() if x.family == "probes")
    for probe in (x for x in stored if isinstance(x, Probe) and x.way == "gradient"):
        operands = dict(zip(probe.row.names, (x.thaw() for x in probe.operands), strict=True))
        with suppress(Exception), live.wide():  # It may lack the op.
            ops = live.ops_of(expression(printer, probe.row, probe.form) or "", operands)
            for op in ops:
                counts[op][probe.op] = min(len(ops), counts[op].get(probe.op, len(ops)))
    place = {name: k for k, name in enumerate(OPS)}
    return {
        op: sorted(rows, key=lambda row: (rows[row], place[row]))[:MOST_ROWS]
        for op, rows in counts.items()
    }


if __name__ == "__main__":
    own = [x.profile for x in frameworks().values() if x.profile.package and not x.profile.engine]
    for profile in own:
        with suppress(ImportError):
            import_module(str(profile.package))
    table = json.loads(ROWS_BY_OP.read_bytes())
    table |= {x.name: rows_by_op(x) for x in lives() if not x.is_a_front}
    lines = json.dumps(table, sort_keys=True).replace("], ", "],\n").replace("{", "{\n")
    write_atomically(ROWS_BY_OP, lines + "\n")
