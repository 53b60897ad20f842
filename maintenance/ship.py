"""Ship an op, a defect or a release: run the checks that changed, and refresh all that follows.

Stop it at any time, and give the same command to go on. Use a processor with AVX-512: it can stand
in for one without, and no result may be pinned closer than the two agree.

Exit status: 0 shipped, 1 a failure is not in the catalogue, 2 bad usage or a run that was not made.
"""

import argparse
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import changed
import freeze
import publish
import releases
from filelock import FileLock, Timeout
from known import known_text
from msgspec.structs import replace
from packaging.version import Version
from reach import measure_catalogue
from runs import Job, finish, variants

from tapecheck.cli.options import workers_of
from tapecheck.core.defects import CATALOGUE, SHIPPED, catalogue, measurements
from tapecheck.core.errors import UsageError
from tapecheck.core.files import write_atomically
from tapecheck.core.results import Results
from tapecheck.run.expectations import KNOWN, shipped_expectations
from tapecheck.run.output import read_results
from tapecheck.run.suite import ops_named, shipped_checks
from tapecheck.subject.environments import PYTHONS
from tapecheck.subject.naming import Subject

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "tapecheck-out" / "ship"
"""What has been done so far. It is removed once all is shipped."""


def fill_corpus(fuzzed: Sequence[Results]) -> None:
    freeze.add_basic_checks()
    for results in fuzzed:
        names = sorted(finding.id for finding in results.findings)
        mark = WORK / f"witnesses {changed.digest(CATALOGUE.read_bytes() + str(names).encode())}"
        if not mark.exists():
            freeze.add_witnesses(results)
            mark.touch()


def jobs_for(subjects: Sequence[Subject], now: changed.Digests, again: set[str]) -> Iterator[Job]:
    """Of one framework. The checks in `again` are run though they have not changed."""
    library = subjects[0].library
    before, published = changed.shipped_digests().get(library, {}), publish.published(library)
    names = again | {name for name in now if before.get(name) != now[name]}
    for subject in subjects:
        if checks := changed.due(subject, names, published):
            yield Job(subject.text, {check.id: now[check.id] for check in checks}, WORK)


def asked_again(options: argparse.Namespace, subject: Subject) -> set[str]:
    ops = ops_named(options.ops.replace(",", " ").split(), subject)
    return {check.id for check in shipped_checks() if options.all or (ops and ops & check.ops)}


def other_patches(runs: Sequence[Results]) -> Iterator[Results]:
    """An entry covers a whole series, so it must still suit the patches that were not run."""

    def series(library: str, mode: str, version: str) -> tuple[object, ...]:
        return library, mode, Version(version).release[:2]

    ran = {(one.subject, one.case) for run in runs for one in run.checks}
    touched = {
        (series(subject.library, subject.mode, subject.version), check.case)
        for run in runs
        for subject in run.subjects
        for check in run.checks
    }
    for results in map(publish.published, {run.subjects[0].library for run in runs}):
        of = {one.name: series(one.library, one.mode, one.version) for one in results.subjects}
        kept = (x for x in results.checks if (x.subject, x.case) not in ran)
        yield replace(results, checks=[x for x in kept if (of[x.subject], x.case) in touched])


def show_uncatalogued(runs: Sequence[Results], unread: set[str]) -> None:
    findings = {
        f"{run.subjects[0].library} {finding.cause}": finding
        for run in reversed(runs)
        for finding in run.findings
    }
    print(f"Nothing was shipped. Add these to {CATALOGUE}, and give the same command again:")
    for name in sorted(unread):
        print(name)
        if finding := findings.get(name):
            write_atomically(WORK / finding.script, finding.source)
            print(f"    {finding.summary}\n    {WORK / finding.script}")


def ship(options: argparse.Namespace) -> int:
    new = [one for name in options.what if "==" in name for one in releases.subjects_named(name)]
    fuzzed = [read_results(Path(name)) for name in options.what if "==" not in name]
    subjects = list(dict.fromkeys([*releases.shipped_subjects(), *new]))
    workers = workers_of(options.workers)
    fill_corpus(fuzzed)

    digests, usual = {}, {}
    for library in dict.fromkeys(subject.library for subject in subjects):
        own = [subject for subject in subjects if subject.library == library]
        digests[library] = changed.digests_now(library)
        usual[library] = list(jobs_for(own, digests[library], asked_again(options, own[0])))
    jobs = [job for some in usual.values() for job in some]
    print(f"{sum(len(job.checks) for job in jobs)} checks on {len(jobs)} subjects", flush=True)
    finish(jobs, workers)
    others = [variant for job in jobs for variant in variants(job, options.python or PYTHONS)]
    finish(others, workers)

    runs = [job.results(known=False) for job in (*jobs, *others)]
    text, unread = known_text([*runs, *other_patches(runs)], shipped_expectations())
    if unread:
        show_uncatalogued(runs, unread)
        return 1
    write_atomically(KNOWN, text)
    shipped_expectations.cache_clear()
    releases.add(new)
    write_atomically(releases.MANUAL, releases.with_table(releases.MANUAL.read_text("utf-8")))
    measure_catalogue([*runs[: len(jobs)], *fuzzed, *runs[len(jobs) :]])
    measurements.cache_clear()
    catalogue.cache_clear()

    for library, some in usual.items():
        fresh = [job.results(known=True) for job in some]
        publish.publish(library, publish.merged(publish.published(library), fresh))
        changed.record(library, digests[library])
    publish.make_site()
    shutil.rmtree(WORK)
    print("Shipped. Review the changes with git.")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("what", nargs="*", metavar="RELEASE|FUZZ_RESULTS", help="Such as jax==0.12.2, or a folder.")
    add("--ops", default="", metavar="A,B", help="Run these ops' checks though none has changed.")
    add("--all", action="store_true", help="Run every check, as after a change to a judge.")
    add("--python", action="append", metavar="3.N", help=f"By default, {' and '.join(PYTHONS)}.")
    add("-n", "--workers", default="auto", metavar="N", help="Processes; auto is one a core.")
    options = parser.parse_intermixed_args()
    try:
        if not SHIPPED.resolve().is_relative_to(ROOT):
            raise UsageError(f"tapecheck is installed from elsewhere: run `pip install -e {ROOT}`")
        WORK.mkdir(parents=True, exist_ok=True)
        with FileLock(WORK.with_suffix(".lock"), timeout=0):
            return ship(options)
    except Timeout:
        print("ship: another is running in this checkout", file=sys.stderr)
    except UsageError as error:
        print(f"ship: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("ship: stopped. The same command goes on from here.", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
