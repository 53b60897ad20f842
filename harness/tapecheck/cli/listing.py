"""`tapecheck list`: the names that other options take."""

from itertools import groupby
from textwrap import fill
from typing import Annotated

import typer

from tapecheck.cli import options
from tapecheck.core.errors import UsageError


def list_names(
    what: Annotated[str, typer.Argument(metavar="WHAT", help="ops, families or rules.")] = "ops",
    subject: options.Subjects = None,
) -> None:
    """List the names that --ops, --family or --rule take: `tapecheck list ops -s jax`."""
    from tapecheck.frameworks import parse_subject
    from tapecheck.ops.table import OPS
    from tapecheck.probes.printer import applies
    from tapecheck.run.suite import shipped_checks

    subjects = list(map(parse_subject, subject or []))
    checks = [c for c in shipped_checks() if not subjects or any(map(c.applies_to, subjects))]
    match what.lower():
        case "ops":
            ops = [x for x in OPS.values() if not subjects or any(applies(x, s) for s in subjects)]
            for family, rows in groupby(ops, lambda op: op.family):
                names = ", ".join(op.name for op in rows)
                print(
                    f"{family}:",
                    fill(names, 100, initial_indent="  ", subsequent_indent="  "),
                    sep="\n",
                )
        case "families":
            print(*dict.fromkeys(check.family for check in checks), sep="\n")
        case "rules":
            cases = (check.case for check in reversed(checks) if check.case)
            for rule, sentence in sorted({case.rule: case.sentence for case in cases}.items()):
                print(rule, sentence)
        case _:
            raise UsageError(f"cannot list `{what}`: use ops, families or rules")
