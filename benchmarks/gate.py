"""What a gate costs: whole, in shards and for one model. And whether that last misses a fault.

    python benchmarks/gate.py [--bare] [--shards] SUBJECT [ENTRY...]

Each cost is the CPU time of all processes, with one worker and an empty cache.

`--bare` sets the whole `check` against the framework alone, running the same scripts (bare.py).
`--shards` runs it again in four parts, and compares the joined verdicts with its own. Each entry of
the zoo is audited and given to `check --for`. Then each gradient rule that it uses is made 1% too
large in turn (steeper.py), and one of the chosen checks must turn from green to red.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from usage import spent
from zoo import ZOO

from tapecheck.core.usage import read_usage
from tapecheck.run.for_step import bearing_on
from tapecheck.run.output import read_results
from tapecheck.run.parts import joined
from tapecheck.run.suite import shipped_checks
from tapecheck.tests.breaks.judging import BreakableHost, red_check

HERE = Path(__file__).resolve().parent
SHARDS = 4
AUDIT = """
import sys, tapecheck, zoo
step = zoo.ZOO[sys.argv[1]].build(0)
tapecheck.audit(step.fn, *step.args).save(sys.argv[1])
"""


def python(*words, **variables):
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"TAPECHECK_CACHE": cache, **variables}
        status, seconds, _ = spent([sys.executable, *words], env=environment)
    if status:
        print("Exit status", status, "from", *words, flush=True)
    return seconds


def check(subject, *words, through=("-m", "tapecheck")):
    return python(*through, "check", "-s", subject, "-n", "1", *words)


def shards(subject, whole):
    numbers = [str(k + 1) for k in range(SHARDS)]
    shares = [check(subject, "--shard", f"{k}/{SHARDS}", "--out", k) / whole for k in numbers]
    [together] = joined([read_results(Path(k)) for k in numbers])
    one, other = (
        {(x.case, x.status, x.kind, x.finding, x.problem) for x in results.checks}
        for results in (read_results(Path("whole")), together)
    )
    print("Shards:", *(f"{x:.2f}" for x in shares), f"of it. Verdicts that differ: {one ^ other}")


class SteeperHost(BreakableHost):
    def set_break(self, op=None, how=None):
        self.planting = f"import steeper\nsteeper.plant({self.subject.library!r}, {op!r})"


def for_one_model(subject, name, whole):
    python("-c", AUDIT, name, **ZOO[name].env)
    seconds, usage = check(subject, "--for", name, "--out", "own"), read_usage(Path(name))
    with SteeperHost(subject) as host:
        chosen = [x for x in bearing_on(usage, shipped_checks()) if x.is_due(host.subject)]
        missed = [
            op.name
            for op in usage.ops
            if not red_check(
                host, op.name, "", sorted(chosen, key=lambda x: x.ops.isdisjoint(op.rows))
            )
        ]
    print(
        f"{name}: {len(chosen)} checks, {seconds / whole:.2f} of it."
        f" Red for {len(usage.ops) - len(missed)} of {len(usage.ops)} ops.",
        *missed,
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("subject")
    parser.add_argument("entries", nargs="*")
    parser.add_argument("--bare", action="store_true")
    parser.add_argument("--shards", action="store_true")
    options = parser.parse_intermixed_args()
    os.environ["PYTHONPATH"] = os.pathsep.join([str(HERE), os.environ.get("PYTHONPATH", "")])
    subject, bare = options.subject, HERE / "bare.py"
    whole = check(subject, "--out", "whole", through=(bare, "record", "sent"))
    count = len(read_results(Path("whole")).checks)
    print(f"{subject}: {count:,} checks in {whole:.0f} CPU seconds", flush=True)
    if options.bare:
        floor = python(bare, "replay", "sent", subject)
        print(f"Bare: {floor:.0f}, so it costs {whole / floor:.2f} times that", flush=True)
    if options.shards:
        shards(subject, whole)
    for name in options.entries:
        for_one_model(subject, name, whole)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
