"""The referee's alarms, blind spots and speed, on inputs drawn at random.

    python benchmarks/referee.py [--subject reference] [--inputs 200] [--seed 0] [OP...]

Each input is judged at orders 1 and 2; each of those is a probe. On the reference every grave alarm
is a false one or a bug of ours. On a framework, read the causes that are listed. The targets: no
false `wrong`, under 2 false alarms in 10,000 probes, under 3% inconclusive, 5 ms an input.
"""

import argparse
import random
import time
from collections import Counter
from dataclasses import replace

from tapecheck.core.verdict import MILD_KINDS
from tapecheck.frameworks import parse_subject
from tapecheck.ops.table import OPS, resolve
from tapecheck.probes.data import Probe
from tapecheck.probes.methods import METHODS
from tapecheck.probes.plan import survey
from tapecheck.probes.printer import inputs_for, script_for
from tapecheck.probes.referee.result import NO_DERIVATIVE, Differs
from tapecheck.probes.referee.rule import Referee
from tapecheck.probes.traits import input_class
from tapecheck.probes.trial import examine
from tapecheck.subject.supervisor import Host

DTYPES = ("float64", "float32", "complex128")
BATCH = 20


def batches(name: str, inputs: int, rng: random.Random) -> list[list[Probe]]:
    op = OPS[name]
    dtypes = [dtype for dtype in DTYPES if dtype in op.dtypes]
    drawn: list[list[Probe]] = []
    while sum(map(len, drawn)) < inputs:
        call, dtype = rng.choice([op.calls[0], *op.calls]), rng.choice(dtypes)
        batch = replace(survey(op, dtypes)[0], call=call, dtype=dtype, way="second")
        batch = replace(batch, points="drawn", effort=BATCH, exponents=())
        drawn.append(batch.probes(rng))
    return drawn


def catches_planted_error(probe: Probe, host: Host) -> bool | None:
    """Whether a gradient that is 1% too large is called wrong. None if it is zero."""
    script = script_for(probe, "gradient", host.subject)
    (outcome,) = host.run(script, [inputs_for(probe, "gradient")])
    outputs, gradients = outcome.value
    if not any(g is not None and g.any() for g in gradients):
        return None
    spoiled = [None if g is None else (g * 1.01).astype(g.dtype) for g in gradients]
    ruling = Referee(probe, outputs).judge(METHODS["gradient"], spoiled)
    return isinstance(ruling, Differs) and ruling.symptom == "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ops", nargs="*")
    parser.add_argument("--subject", default="reference")
    parser.add_argument("--inputs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    counts, undecided, planted, alarms = Counter(), Counter(), Counter(), {}
    ops, inputs, seconds = set(), 0, 0.0
    with Host(parse_subject(options.subject)) as host:
        for name in [resolve(name).name for name in options.ops] or OPS:
            if OPS[name].exact is None:
                continue
            pilot, *_ = replace(survey(OPS[name], OPS[name].dtypes)[0], effort=0).probes(rng)
            if examine([pilot], host)[0][0].verdict.status == "unsupported":
                continue
            ops.add(name)
            for probes in batches(name, options.inputs, rng):
                start = time.process_time()
                results = examine(probes, host)
                seconds += time.process_time() - start
                inputs += len(probes)
                for verdict in (judged.verdict for result in results for judged in result):
                    failure = verdict.failure
                    if verdict.reason == NO_DERIVATIVE.reason:
                        counts["no derivative"] += 1
                    else:
                        counts[failure.kind if failure else verdict.status] += 1
                        undecided[name] += verdict.status == "inconclusive"
                    if failure and failure.kind not in MILD_KINDS:
                        alarms.setdefault(failure.cause, []).append(failure.summary)
                for probe, result in list(zip(probes, results, strict=True))[1:4]:
                    if result[0].verdict.status == "pass":
                        is_extreme = input_class(probe) in ("tiny", "huge")
                        planted[is_extreme, catches_planted_error(probe, host)] += 1

    total = counts.total() - counts.pop("unsupported", 0)
    print(f"{options.subject}: {len(ops)} ops, {inputs} inputs, {total} probes")
    print(f"{1000 * seconds / inputs:.1f} CPU ms an input in this process, both orders")
    for name, count in counts.most_common():
        print(f"  {name:14} {count:7} {10_000 * count / total:8.1f} in 10,000")
    print("most inconclusive:", ", ".join(f"{op} {n}" for op, n in undecided.most_common(5)))
    for is_extreme, name in ((False, "ordinary and special"), (True, "tiny and huge")):
        caught, missed = planted[is_extreme, True], planted[is_extreme, False]
        print(f"a planted 1% error is wrong at {caught} of {caught + missed} {name} inputs")
    for cause, summaries in sorted(alarms.items()):
        print(f"{len(summaries):4} {cause}: {min(summaries, key=len)[:300]}")


if __name__ == "__main__":
    main()
