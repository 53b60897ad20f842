"""How good a judge the error bound is: false alarms, undecided runs, faults caught, and cost.

    python benchmarks/oracle.py [--programs 1000] [--seed 0]
    python benchmarks/oracle.py --alarms-only --subject jax --order 2 --inputs 20 --programs 100

A program is ten core ops over two or three inputs of up to 3x3, differentiated from a random
cotangent. Of its inputs 70% are moderate, 20% are made of 0, 1, -1, 2 and 0.5 (so there are ties),
and 10% span the dtype's range. One op in ten is drawn without regard to its domain.

A fault is planted in one op of the real subject. It counts only where it reaches the gradient:
where it changes a finite entry of the reference's float64 gradient by more than reordering a sum
could. For the scaling faults that is decided by reversing the same op's gradient.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import reftape
from tapecheck.core.arrays import Array, numpy_dtype
from tapecheck.frameworks import parse_subject
from tapecheck.judge.bound import judge_runs
from tapecheck.script import Inputs, Outcome, Script
from tapecheck.subject.supervisor import Host
from tapecheck.tapes.causes import blame
from tapecheck.tapes.program import printer
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import COMPLEX_OPS, FORMS
from tapecheck.tapes.program.reference_run import InvalidProgram, ReferenceRun, running_on_reference
from tapecheck.tapes.runs import PrintedProgram

OPS_IN_A_PROGRAM = 10
SHAPES = [(), (3,), (3, 1), (3, 3)]
DECADES = {"float16": 4, "bfloat16": 30, "float32": 30, "float64": 200}
# Only forms that start with the op's own function, so that a fault can be planted in it.
CORE: dict[str, list[str]] = {}
for form in FORMS.values():
    is_core = form.op not in ("unstack", "zeros_like", *COMPLEX_OPS)
    if is_core and form.is_plain and form.tf.startswith(f"tf.{form.op}("):
        CORE.setdefault(form.op, []).append(form.tf)

PLANTING = """
def scaled(tf, x, factor):
    backward = lambda g: tf.convert_to_tensor(g) * factor
    return tf.custom_gradient(lambda x: (tf.identity(x), backward))(x)

def averaged(tf, x, y):
    x = tf.convert_to_tensor(x)
    stretched = np.broadcast_shapes(tuple(x.shape), tuple(y.shape))
    return scaled(tf, x, float(np.prod(x.shape) / np.prod(stretched)))

class Planted:
    def __init__(self, inner, path, fault):
        self.inner, self.path, self.fault = inner, path, fault

    def __getattr__(self, name):
        found = getattr(self.inner, name)
        if name != self.path[0]:
            return found
        return Planted(found, self.path[1:], self.fault) if self.path[1:] else self.fault(found)

def program(tf, *inputs, sound=program):
    return sound(Planted(tf, {path!r}, lambda op: lambda *a, **k: {body}), *inputs)
"""
BROADCASTING = ("add", "subtract", "multiply", "divide")
TIES = {
    "maximum": "op(a[1], a[0])",
    "minimum": "op(a[1], a[0])",
    "nn.relu": "tf.maximum(a[0], 0)",
    "abs": "tf.where(a[0] >= 0, a[0], -a[0])",
}
SCALES = {
    "float16": [1e-1, 1e-2],
    "bfloat16": [1e-1],
    "float32": [1e-1, 1e-2, 1e-3, 1e-4, 1e-5],
    "float64": [1e-2, 1e-12],
}


@dataclass(frozen=True)
class Fault:
    name: str
    op: str
    body: str

    def planted_in(self, source: str) -> str:
        return source + PLANTING.format(path=self.op.split("."), body=self.body)


class FaultyHost:
    """A host whose subject has a fault."""

    def __init__(self, host: Host, fault: Fault) -> None:
        self.subject, self.lacks, self.about = host.subject, host.lacks, host.about
        self._host, self._fault = host, fault

    def run(self, script: Script, *others: Any, **options: Any) -> list[Outcome]:
        return self._host.run(Script(self._fault.planted_in(script.source)), *others, **options)


def operand(rng: np.random.Generator, dtype: str, shape: tuple[int, ...]) -> Array:
    kind = rng.random()
    if kind < 0.7:
        values = rng.normal(0, 1.5, shape)
    elif kind < 0.9:
        values = rng.choice([0, 1, -1, 2, 0.5], shape)
    else:
        values = rng.choice([-1, 1], shape) * 10 ** (DECADES[dtype] * rng.uniform(-1, 1, shape))
    return np.asarray(values).astype(numpy_dtype(dtype))


def cotangent(rng: np.random.Generator, dtype: str, shape: tuple[int, ...]) -> Array:
    values = rng.choice([-1, 1], shape) * rng.uniform(0.5, 2, shape)
    return np.asarray(values).astype(numpy_dtype(dtype))


def next_op(rng: np.random.Generator, run: ReferenceRun, names: list[str]) -> s.Expression:
    """An op on the newest value, and on any other."""
    is_careful = rng.random() < 0.9
    while True:
        op = rng.choice(list(CORE))
        form = FORMS[rng.choice(CORE[op])]
        operands = rng.permutation([names[-1], rng.choice(names)][: form.arity]).tolist()
        expression = s.Expression(form.tf, tuple(operands))
        found = run.type_of(expression)
        is_cut = op in ("sign", "floor", "stop_gradient")
        if not found or found[1] not in SHAPES or (is_cut and rng.random() < 0.8):
            continue
        if run.is_in_domain(expression) or not is_careful:
            return expression


def compose(rng: np.random.Generator, run: ReferenceRun, dtype: str, order: int) -> None:
    sources = [f"x{k}" for k in range(rng.integers(2, 4))]
    for name in sources:
        run.add_leaf(s.Leaf(name, "constant"), operand(rng, dtype, SHAPES[rng.integers(4)]))
    group = s.Group("list", tuple(sources))
    tapes = [f"t{level}" for level in range(order)]
    for tape in reversed(tapes):
        for statement in s.NewTape(tape), s.Enter(tape), s.Watch(tape, group):
            run.add(statement)
    names = sources[::-1]
    for k in range(OPS_IN_A_PROGRAM):
        run.add(s.Apply(f"a{k}", next_op(rng, run, names)))
        names.append(f"a{k}")
    target = names[-1]
    for level, tape in enumerate(tapes):
        seed = f"x{10 + level}"
        run.add_leaf(s.Leaf(seed, "constant"), cotangent(rng, dtype, run.shape(target)))
        run.add(s.Exit(tape))
        run.add(s.Gradient(f"g{level}", tape, target, group, seed, "zero" if level else "default"))
        if level + 1 < order:
            target = f"a{20 + level}"
            run.add(s.Pick(target, f"g{level}", 0))


def programs(rng: np.random.Generator, dtype: str, order: int) -> Iterator[ReferenceRun]:
    while True:
        try:
            with running_on_reference() as run:
                compose(rng, run, dtype, order)
        except InvalidProgram:
            continue  # A gradient that was to be differentiated again is None.
        yield run


def redrawn(rng: np.random.Generator, run: ReferenceRun) -> Inputs:
    draw = [operand if len(leaf.name) == 2 else cotangent for leaf in run.leaves]
    return [one(rng, x.dtype.name, x.shape) for one, x in zip(draw, run.inputs, strict=True)]


def faults(rng: np.random.Generator, run: ReferenceRun, dtype: str) -> Iterator[list[Fault]]:
    """In groups that share a place, the largest first."""
    ops = [FORMS[e.form].op for one in run.program.statements for e in s.expressions(one)]
    op = str(rng.choice(ops))
    factors = {"sign": -1.0} | {f"{size:g}": 1 + size for size in SCALES[dtype]}
    yield [Fault(name, op, f"scaled(tf, op(*a, **k), {k!r})") for name, k in factors.items()]
    for op in sorted(set(ops).intersection(BROADCASTING))[:1]:
        yield [Fault("broadcast", op, "op(averaged(tf, *a), averaged(tf, *a[::-1]))")]
    for op in sorted(set(ops).intersection(TIES)):
        yield [Fault("tie", op, TIES[op])]


def exact_gradient(source: str, inputs: Inputs) -> Array:
    scope: dict[str, Any] = {"np": np, "note": lambda name, value: value}
    exec(source, scope)
    (gradients,) = scope["program"](reftape, *(x.astype(np.float64) for x in inputs))
    found = [np.ravel(reftape.convert_to_tensor(g)) for g in gradients if g is not None]
    return np.concatenate([np.zeros(0), *found])


def reaching(groups: Iterator[list[Fault]], run: ReferenceRun) -> Iterator[Fault]:
    source = printer.eager(run, notes=False).source
    sound = exact_gradient(source, run.inputs)
    for group in groups:
        spoilt = exact_gradient(group[0].planted_in(source), run.inputs)
        if (np.isfinite(sound) & ~np.isclose(spoilt, sound, rtol=1e-12, atol=0)).any():
            yield from group


def count_alarms(
    host: Host, runs: list[ReferenceRun], inputs: int, rng: np.random.Generator
) -> str:
    counts: Counter[str] = Counter()
    for run in runs:
        tried = [run.inputs, *(redrawn(rng, run) for _ in range(inputs - 1))]
        for arrays, attempt in zip(tried, PrintedProgram(run, host).attempts(tried), strict=True):
            ruling = attempt.ruling
            counts[(ruling.reason or ruling.status) if ruling else "fail"] += 1
            if attempt.symptom:
                source = printer.eager(run, notes=False).source
                print(f"ALARM {attempt.mismatch}\n{source}\n{[x.tolist() for x in arrays]}\n")
    total = counts.total()
    undecided = counts["range"] + counts["wide"] + counts["branch"] + counts["unbounded"]
    return (
        f"{counts['fail']} alarms in {total} runs; inconclusive {undecided / total:.1%} "
        f"(range {counts['range'] / total:.1%}, wide {counts['wide'] / total:.1%}); "
        f"undefined {counts['undefined'] / total:.1%}"
    )


def count_kills(host: Host, runs: list[ReferenceRun], dtype: str, rng: np.random.Generator) -> str:
    reached: Counter[str] = Counter()
    killed: Counter[str] = Counter()
    named: Counter[bool] = Counter()
    for run in runs:
        for fault in reaching(faults(rng, run, dtype), run):
            program = PrintedProgram(run, FaultyHost(host, fault))
            attempt = program.attempt()
            reached[fault.name] += 1
            killed[fault.name] += bool(attempt.symptom)
            if attempt.symptom and fault.name == "0.01" and dtype == "float32":
                named[blame(program, attempt).op == fault.op] += 1
    rates = [f"{name} {killed[name] / count:.0%} of {count}" for name, count in reached.items()]
    localised = f"; the op was named for {named[True]} of {named.total()}" if named else ""
    return "killed " + ", ".join(rates) + localised


def cost(host: Host, runs: list[ReferenceRun], inputs: int) -> float:
    """CPU milliseconds a run, compiling the script included, with this many inputs a program."""
    spent = 0.0
    for run in runs:
        script = printer.eager(run, notes=True)
        outcomes = host.run(script, [run.inputs]) * inputs
        start = time.process_time()
        judge_runs(script.source + "\n" * inputs, [run.inputs] * inputs, outcomes)
        spent += time.process_time() - start
    return 1000 * spent / (len(runs) * inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--programs", type=int, default=1000, help="for each dtype")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--subject", default="tf")
    parser.add_argument("--dtypes", default="float32,float64,float16")
    parser.add_argument("--order", type=int, default=1, choices=[1, 2, 3])
    parser.add_argument("--inputs", type=int, default=1, help="all but one ignore the domains")
    parser.add_argument("--alarms-only", action="store_true", help="plant no faults")
    options = parser.parse_args()
    subject = parse_subject(options.subject)
    if not options.alarms_only and (subject.framework.root, subject.mode, options.order) != (
        "tf",
        "eager",
        1,
    ):
        parser.error("faults are planted only in an eager tape, at order 1: add --alarms-only")
    rng = np.random.default_rng(options.seed)
    with Host(subject) as host, np.errstate(all="ignore"):
        for dtype in options.dtypes.split(","):
            drawn = programs(rng, dtype, options.order)
            runs = [next(drawn) for _ in range(options.programs)]
            print(f"{dtype}: {count_alarms(host, runs, options.inputs, rng)}", flush=True)
            if not options.alarms_only:
                print(f"{dtype}: {count_kills(host, runs, dtype, rng)}")
                alone, among = cost(host, runs[:300], 1), cost(host, runs[:300], 8)
                print(f"{dtype}: {alone:.2f} CPU ms a run alone, {among:.2f} among 8", flush=True)


if __name__ == "__main__":
    main()
