"""`audit` on the zoo: false alarms, finding power and cost.

    python benchmarks/audit_zoo.py sound [PATTERN] [SEED]
    python benchmarks/audit_zoo.py faults [PATTERN] [SEED]
    python benchmarks/audit_zoo.py cost [PATTERN] [SEED]

It takes the small entries that match the regular expression and that this interpreter can run.

`sound` audits each as it is, against its plain loss if it has one, and fails unless all are OK.

`faults` plants 200, of the kinds in zoo/faults.py in turn, each in an entry drawn at random. A
gradient is made from 2% to 3 times wrong, or from 20% in half precision. A fault is caught if the
audit fails, and placed if its first finding is at the fault's own lines. In a step that has a plain
loss, a fault of wiring is a wrong share of that loss, whose place is the path `against`.

`cost` gives each entry two processes. It sets the audit's CPU time against a first call of the step
as it is written, and their peak memory against each other, both above what building needed.
"""

import json
import os
import re
import resource
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict

import numpy as np
from zoo import ZOO, faults

import tapecheck

PLANTED = 200


def in_children(job, tasks, *, alone=False):
    """Each task begins with an entry's name. Those with one environment share a process."""
    groups = defaultdict(list)
    for task in tasks:
        entry = ZOO[task[0]]
        is_apart = alone or entry.module == "tf_mirrored"
        groups[json.dumps(entry.env), is_apart and (task[0] if alone else True)].append(task)
    for (env, _), group in groups.items():
        command = [sys.executable, __file__, "child", job, json.dumps(group)]
        variables = os.environ | json.loads(env)
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as child:
            for line in child.stdout:
                if line.startswith("{"):
                    yield json.loads(line)
        if child.returncode:
            sys.exit(f"The process for {group[0][0]} ended with {child.returncode}.")


def child(job, tasks):
    for task in json.loads(tasks):
        print(json.dumps({"name": task[0], **globals()[job](*task)}), flush=True)


def outcome(step, seed, against=None):
    try:
        report = tapecheck.audit(step.fn, *step.args, against=against, seed=seed)
    except tapecheck.UsageError as error:
        return {"verdict": "REFUSED", "text": str(error), "first": None}
    first = next(((x.file, x.inside, x.detail) for x in report.failures), None)
    return {"verdict": report.verdict, "text": str(report), "first": first}


def audit_sound(name, seed):
    step = ZOO[name].build(seed)
    return outcome(step, seed, step.against)


def exposed(name, seed):
    step = ZOO[name].build(seed)
    report, uses = tapecheck.audit(step.fn, *step.args), defaultdict(list)
    for op in report.usage.ops if report.usage else ():
        for row in op.rows:
            uses[row] += op.dtypes
    return {"defects": {defect.id: defect.fires for defect in report.defects}, "uses": uses}


def sound(names, seed):
    verdicts = Counter()
    for found in in_children("audit_sound", [(name, seed) for name in names]):
        verdicts[found["verdict"]] += 1
        lines = found["text"].splitlines()
        shown = f"{lines[0]} {lines[-1].strip()}" if found["verdict"] == "OK" else found["text"]
        print(f"{found['name']}: {shown}", flush=True)
    print(dict(verdicts))
    sys.exit(set(verdicts) != {"OK"})


def audit_faulty(name, seed, kind, factor):
    step = ZOO[name].build(seed) if kind == "wiring" else None
    if step and step.against:
        found = outcome(step, seed, lambda *args: step.against(*args) * factor)
        is_placed = found["first"] and "`against`" in found["first"][2]
    else:
        found = outcome(
            ZOO[name].build(seed, faults.planted(kind, ZOO[name].framework, factor)), seed
        )
        is_placed = found["first"] and found["first"][0] == faults.__file__
    return {**found, "kind": kind, "factor": factor, "placed": bool(is_placed)}


def can_hold(name, kind):
    """Float64 has no wider floats to be held to, and JAX lets no array out to NumPy."""
    if name == "torch_vae" and kind in ("inner", "compiled", "wiring"):
        return False  # Its tap is inside a compiled module.
    if kind == "compiled":
        return name != "tf_accumulation"  # That step is never compiled.
    if (kind, name) == ("wiring", "tf_vae"):
        return False  # XLA compiles it, and cannot call NumPy.
    if (kind, name) == ("inner", "tf_recompute"):
        return False  # The step would not run: a tape inside a checkpoint sees nothing.
    if kind == "wiring" and ZOO[name].framework == "jax":
        return re.search("accumulation|remat|^jax_(?!pmap_)", name)  # These have a plain loss.
    return kind != "precision" or ZOO[name].precision != "float64"


def planted(names, seed):
    rng, tasks, totals = np.random.default_rng(seed), [], defaultdict(Counter)
    for k in range(PLANTED):
        kind = faults.KINDS[k % len(faults.KINDS)]
        name = str(rng.choice([name for name in names if can_hold(name, kind)]))
        least = 0.2 if ZOO[name].precision.startswith("mixed") else 0.02
        error = float(np.exp(rng.uniform(np.log(least), np.log(3))))
        tasks.append((name, int(rng.integers(2**31)), kind, 1 + error))
    for found in in_children("audit_faulty", sorted(tasks)):
        is_caught = found["verdict"] == "FAILED"
        print(found["name"], found["kind"], found["verdict"], file=sys.stderr, flush=True)
        for key in (found["kind"], "all"):
            totals[key].update(planted=1, caught=is_caught, placed=is_caught and found["placed"])
        if not (is_caught and found["placed"]):
            print(
                f"{found['name']}, {found['kind']}, {found['factor']:.3}: {found['text']}",
                flush=True,
            )
    for kind, counts in totals.items():
        print(f"{kind}: {dict(counts)}")


def measured(name, seed, is_audited):
    step, audit = ZOO[name].build(seed), tapecheck.audit
    megabytes = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # noqa: E731
    idle, start = megabytes(), time.process_time()
    audit(step.fn, *step.args) if is_audited else step.train()
    return {"seconds": time.process_time() - start, "memory": megabytes() - idle}


def cost(names, seed):
    ratios = defaultdict(list)
    for name in names:
        step, audit = (next(in_children("measured", [(name, seed, x)], alone=True)) for x in (0, 1))
        for key in ("seconds", "memory"):
            ratios[key].append(audit[key] / max(step[key], 1e-9))
        print(name, *(f"{audit[key]:.1f} for {step[key]:.1f} {key}" for key in ratios), flush=True)
    print(
        {key: f"median {statistics.median(x):.1f}, most {max(x):.1f}" for key, x in ratios.items()}
    )


def main(job, pattern="", seed="0"):
    if job == "child":
        return child(pattern, seed)
    small = (name for name, entry in ZOO.items() if entry.is_small and not entry.missing())
    names = [name for name in small if re.search(pattern, name)]
    return {"sound": sound, "faults": planted, "cost": cost}[job](names, int(seed))


if __name__ == "__main__":
    main(*sys.argv[1:])
