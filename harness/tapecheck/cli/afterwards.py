"""The commands that work from results: `report`, `diff`, `bisect` and `keep`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from tapecheck.cli.audit import usage_named
from tapecheck.cli.options import OUT, FindingName, RunFolder, Step
from tapecheck.core.errors import UsageError


def report(
    results: Annotated[
        list[Path],
        typer.Argument(metavar="RESULTS...", help="results.json files, or their folders."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the site goes.")] = OUT / "site",
    scripts: Annotated[
        bool, typer.Option(help="Write scripts as files too. The page holds them anyway.")
    ] = True,
) -> None:
    """Make one site from any number of results. The shards of a run are joined.

    Example: tapecheck report old new --out site
    """
    from tapecheck.report.site import write_site
    from tapecheck.run.output import prepare, read_results, write_all
    from tapecheck.run.parts import joined

    runs = joined(parts := [read_results(path) for path in results])
    if len(runs) == 1 and parts[0].run.part:
        from tapecheck.cli.summary import conclude

        prepare(out)
        write_all(runs[0], out)
        raise typer.Exit(conclude(runs[0], out))
    prepare(out, ["index.html"])
    write_site(runs, out, with_scripts=scripts)
    print(f"Report: {out / 'index.html'}")


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A results.json, or its folder.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Another.")],
    fail_on_lost: Annotated[
        bool,
        typer.Option(
            "--fail-on-lost", help="Also exit 1 if a check that passed is not judged now."
        ),
    ] = False,
    step: Step = None,
) -> None:
    """List what changed between two results. Exit 1 if something regressed.

    Example: tapecheck diff old new --fail-on-lost
    """
    from tapecheck.report import changes
    from tapecheck.run.for_step import kept_to, left_out
    from tapecheck.run.output import read_results

    sides = [read_results(old), read_results(new)]
    if usage := usage_named(step):
        sides = [kept_to(usage, side) for side in sides]
    difference = changes.diff(*sides)
    print(difference.render(), end="")
    for line in left_out(sides[1]) if usage else ():
        print(line)
    if not difference.is_telling:
        raise UsageError("nothing was compared: no check was judged in both results")
    raise typer.Exit(
        1 if difference.regressions or (fail_on_lost and difference.lost_passes) else 0
    )


def bisect(
    finding: FindingName,
    out: RunFolder = OUT,
    releases: Annotated[
        str,
        typer.Option(metavar="A,B", help="The releases to search. By default, all that we know."),
    ] = "",
) -> None:
    """Name the release in which a finding began or ended.

    Example: tapecheck bisect --out old kink/cumprod_with_one_zero
    """
    from tapecheck.run import bisect as bisecting
    from tapecheck.run import lookup

    found, seen_on = lookup.in_results(finding, out)
    chosen = releases.replace(",", " ").split()
    conclusions = bisecting.bisect(found, seen_on, chosen, lambda line: print(line, flush=True))
    print("\n".join(conclusions))


def keep(
    finding: FindingName,
    out: RunFolder = OUT,
    to: Annotated[Path, typer.Option(metavar="FILE", help="The corpus to add it to.")] = Path(
        "regressions.jsonl"
    ),
) -> None:
    """Make a finding a regression check.

    Example: tapecheck keep math.xdivy/wrong/gradient/d_x/zero
    """
    from tapecheck.run import corpus, lookup

    found = lookup.in_folder(finding, out)
    if found.witness is None:
        raise UsageError(f"{found.id} has no generated program to keep; its case is {found.case}")
    name = corpus.keep(corpus.witness_from(found.witness, found.id), found.cause, to)
    command = shlex.join(["tapecheck", "check", str(to), "-s", found.subject])
    print(f"Kept as {name}. Run it with: {command}")
