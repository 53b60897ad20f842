"""What the commands cost and get done, beside those of the released commit.

    python benchmarks/commands.py check
    python benchmarks/commands.py fuzz SUBJECT TIME SEED

Both commits run at once, with one worker each and empty caches. `check` takes the CPU time of all
processes for TensorFlow and JAX, and then that of today's second run. `fuzz` counts checks, and the
ops judged among those that the published `check` judges on that subject.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

from tapecheck.core.results import JUDGED
from tapecheck.frameworks import parse_subject
from tapecheck.run.output import read_results

RELEASED = "6fe3166"
ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("harness", "reference_impl", "spec_cases")
PR_SET_CHILD_SUBREAPER = 36


def run(tree, *arguments):
    """Its CPU seconds and its results. Call it in a process of its own, on Linux."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(tree / package) for package in PACKAGES),
        "TAPECHECK_CACHE": str(tree / "cache"),
    }
    command = [sys.executable, "-m", "tapecheck", *arguments, "-n", "1", "--out", "out"]
    # A host that is killed leaves its worker an orphan, whose time would be charged to nobody.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    subprocess.run(command, cwd=tree, env=environment, stdout=subprocess.DEVNULL)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    spent = os.times()
    return spent.children_user + spent.children_system, read_results(tree / "out")


def side_by_side(trees, *arguments):
    with ProcessPoolExecutor(len(trees), max_tasks_per_child=1) as pool:
        started = [pool.submit(run, tree, *arguments) for tree in trees]
        return [one.result() for one in started]


def check(trees):
    arguments = ("check", "-s", "tf", "-s", "jax")
    runs = [*side_by_side(trees, *arguments), *side_by_side(trees[-1:], *arguments)]
    for name, (seconds, results) in zip((RELEASED, "today", "today, again"), runs, strict=True):
        ratio = seconds / runs[0][0]
        print(f"{name}: {len(results.checks):,} checks in {seconds:.0f} CPU seconds ({ratio:.2f})")


def judged_ops(results, subject):
    names = {
        record.name
        for record in results.subjects
        if (record.library, record.mode) == (subject.library, subject.mode)
    }
    return {
        cell.op for cell in results.ops if cell.subject in names and set(cell.counts) & {*JUDGED}
    }


def fuzz(trees, name, duration, seed):
    subject = parse_subject(name)
    runs = side_by_side(trees, "fuzz", "-s", name, "--time", duration, "--seed", seed)
    for title, tree, (_, results) in zip((RELEASED, "today"), trees, runs, strict=True):
        published = map(read_results, (tree / "reports" / "results").iterdir())
        every = {op for one in published for op in judged_ops(one, subject)}
        reached = judged_ops(results, subject) & every
        print(f"{title}: {results.work.checks:,} checks, on {len(reached)} of {len(every)} ops")


def main(command, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        trees = [Path(folder, commit) for commit in (RELEASED, "HEAD")]
        for tree in trees:
            tree.mkdir()
            archive = subprocess.check_output(["git", "archive", tree.name], cwd=ROOT)
            subprocess.run(["tar", "-x"], input=archive, cwd=tree, check=True)
        {"check": check, "fuzz": fuzz}[command](trees, *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
