"""Made-up results, in the shapes that real runs give."""

import math
import random
from collections import Counter, defaultdict

from tapecheck.core.results import (
    FORMAT,
    CaseRecord,
    CheckRecord,
    Finding,
    OpRecord,
    Results,
    Run,
    Spelling,
    SubjectRecord,
    Work,
)
from tapecheck.core.verdict import Curve

SCRIPT = '''"""Fails while the defect is there."""
import numpy as np
import tensorflow as tf

x = tf.constant([0.0, 1.0], tf.float64)
with tf.GradientTape() as tape:
    tape.watch(x)  # A constant is not watched by default.
    y = tf.{op}(x)
np.testing.assert_allclose(tape.gradient(y, x), [2.0, 0.0])
'''


def subject(name="tf", version="2.22.0", **fields):
    library = name.split(",")[0].split("==")[0]
    fields = {"device": "cpu", "counts": {}, "library": library, **fields}
    return SubjectRecord(name=name, version=version, **fields)


def finding(cause, status="fail", op="math.cumprod", **fields):
    defaults = {
        "id": cause,
        "subject": "tf",
        "kind": "wrong",
        "rule": None,
        "dtype": "float64",
        "order": 1,
        "known": status == "known",
        "script": f"findings/{cause.replace('/', '-')}.py",
        "summary": f"The gradient of `{op}` at [0, 1] is [0, 0], not [2, 0].",
        "expected": "float64([2.0, 0.0])",
        "observed": "float64([0.0, 0.0])",
        "basis": "The referee differentiated the op's definition at 200 bits.",
        "source": SCRIPT.format(op=op),
    }
    return Finding(cause=cause, status=status, op=op, **{**defaults, **fields})


def check(case, status="pass", **fields):
    if status in ("fail", "known", "noted"):
        fields = {"kind": "wrong", "observed": "float64([0.0, 0.0])", **fields}
    return CheckRecord(case=case, status=status, **{"subject": "tf", **fields})


def run(who, checks=(), findings=(), **fields):
    """The results of one subject. Its counts and ops follow from the checks, if there are any."""
    cells = defaultdict(Counter)
    for record in (*checks, *findings):
        record.subject = who.name
    for record in checks:
        if record.op:
            cells[record.op, record.dtype, 1][record.status] += 1
    if checks:
        who.counts = dict(Counter(record.status for record in checks))
    fields.setdefault("ops", [OpRecord(who.name, *cell, dict(n)) for cell, n in cells.items()])
    fields.setdefault("run", Run(command=f"tapecheck check -s {who.name}", tapecheck="0.1.0"))
    work = Work(len(checks), sum(who.counts.values()), 3 * len(checks))
    return Results(
        format=FORMAT,
        subjects=[who],
        work=work,
        checks=list(checks),
        findings=list(findings),
        **fields,
    )


def together(*runs):
    """One run of several subjects."""
    lists = {
        field: [item for each in runs for item in getattr(each, field)]
        for field in ("subjects", "checks", "findings", "ops")
    }
    return Results(format=FORMAT, work=Work(), **lists)


def curve(at=0.0, observed=0.0):
    xs = tuple(at + step / 20 for step in range(-20, 21))
    true = tuple(math.cos(x) + x for x in xs)
    seen = tuple(observed if x == at else y for x, y in zip(xs, true, strict=True))
    return Curve(at, xs, seen, true)


def _spelling(library, call, expected, remark=""):
    return Spelling(f"def program({library}):\n    return {call}\n", expected, remark)


CASES = [
    CaseRecord(
        id="watch/constant_is_not_watched",
        rule="WATCH-02",
        sentence="A constant is not watched by default.",
        standing="documented",
        tf=_spelling("tf", "unwatched(tf.constant(3.0))", "None"),
    ),
    CaseRecord(
        id="kink/maximum_at_a_tie",
        rule="KINK-03",
        sentence="At a tie, `maximum` gives the whole gradient to its first argument.",
        standing="observed",
        tf=_spelling("tf", "gradient(tf.maximum, 1.0, 1.0)", "float32([1.0, 0.0])"),
        jax=_spelling("jax", "grad(jnp.maximum)(1.0, 1.0)", "[0.5, 0.5]", "JAX splits it."),
        differs=True,
    ),
    CaseRecord(
        id="kink/cumprod_at_zero",
        rule="KINK-14",
        sentence="The gradient of `cumprod` is exact at a zero.",
        standing="observed",
        tf=_spelling("tf", "gradient(tf.math.cumprod, [0.0, 1.0])", "[2.0, 0.0]"),
        jax=_spelling("jax", "grad(summed(jnp.cumprod))([0.0, 1.0])", "[2.0, 0.0]"),
    ),
]


def _release(version, name="tf", **fields):
    is_jax, is_old = name == "jax", version in ("2.9.3", "2.15.1")
    checks = [
        check(CASES[0].id, "unsupported" if is_jax else "pass", rule="WATCH-02"),
        check(CASES[1].id, rule="KINK-03"),
        check(CASES[2].id, rule="KINK-14"),
        check("programs/0007", "inconclusive", reason="too near a kink"),
        check("probes/math.sin/1", op="math.sin", dtype="float32"),
        check("probes/math.xdivy/1", op="math.xdivy", dtype="float64"),
    ]
    findings = []
    if is_old:
        checks[2] = check(CASES[2].id, "known", rule="KINK-14", finding=CASES[2].id)
        findings = [finding(CASES[2].id, "known", rule="KINK-14", case=CASES[2].id)]
    elif not is_jax:
        probe = checks[5].case
        checks[5] = check(probe, "known", op="math.xdivy", dtype="float64", finding="xdivy/zero")
        findings = [finding("xdivy/zero", "known", "math.xdivy", case=probe, curve=curve())]
    return run(subject(name, version, **fields), checks, findings, cases=CASES)


def published():
    """Three releases, all named `tf`; a mode; JAX; a fuzz run; and a subject that did not start."""
    counts = {"pass": 950, "fail": 3, "inconclusive": 47}
    fuzzed = subject(counts=counts, features={"watch": 70, "pause": 9}, pairs={"pause+watch": 4})
    sinc = finding("sinc/nan", op="sinc", kind="nonfinite", curve=curve(observed=None))
    return [
        *map(_release, ("2.22.0", "2.9.3", "2.15.1")),
        _release("2.22.0", "tf,mode=xla", mode="xla"),
        _release("0.10.2", "jax", dialect="jax"),
        run(fuzzed, findings=[sinc], run=Run(command="tapecheck fuzz --seed 7", seed=7)),
        run(subject("jax,device=gpu", "", device="gpu", not_run="no GPU was found")),
    ]


def large(checks_each, causes):
    """Nine subjects, with numbers that compress no better than real ones."""
    subjects = [
        *(subject("tf", version) for version in ("2.12.1", "2.15.1", "2.18.1", "2.20.0", "2.22.0")),
        *(subject(f"tf,mode={mode}", mode=mode) for mode in ("function", "xla")),
        *(subject(f"jax,mode={mode}", "0.10.2", mode=mode) for mode in ("eager", "jit")),
    ]
    return [_large_run(who, checks_each, causes) for who in subjects]


def _large_run(who, checks_each, causes):
    chance = random.Random(who.name + who.version)
    checks, findings = [], []
    for index in range(checks_each):
        op, dtype = f"math.op{index % 237}", ("float32", "float64", "complex128")[index // 237 % 3]
        fields = {"op": op, "dtype": dtype}
        name = f"probes/{op}/{index}"
        if index < causes and chance.random() < 0.7:
            numbers = random.Random(index)
            values = str([numbers.random() for _ in range(12)])
            cause, source = f"{op}/{index}", f"{SCRIPT.format(op=op)}# {values} {who.version}\n"
            details = {"observed": values, "source": source, "curve": curve(numbers.random())}
            findings.append(finding(cause, "known", op, case=name, **details))
            checks.append(check(name, "known", finding=cause, observed=values, **fields))
        else:
            status = chance.choices(("pass", "inconclusive", "unsupported"), (94, 3, 3))[0]
            checks.append(check(name, status, **fields))
    return run(who, checks, findings, cases=CASES)


HOSTILE = "</script><img src=x onerror=alert(1)>\"'&amp; ]]> [a](javascript:alert(2)) | *b* {{7*7}}"


def hostile():
    """A run with markup, control characters and a private path wherever there can be text."""
    text = f"{HOSTILE} ```\n# \x00\x1b[31m\ud800 /home/alice/nets/model.py"

    def each(*fields):
        return dict.fromkeys(fields, text)

    who = subject(text, features={text: 1}, **each("version", "device", "hardware", "python"))
    spelling = Spelling(text, text, text)
    case = CaseRecord(
        standing="observed", tf=spelling, jax=spelling, **each("id", "rule", "sentence")
    )
    checks = [
        check(text, "fail", **each("rule", "op", "dtype", "observed", "finding", "problem")),
        check("__proto__/constructor", "unsupported", reason=text),
    ]
    words = each("op", "rule", "dtype", "summary", "expected", "observed", "basis", "reason")
    found = finding(text, script="../escaped.py", source=text, case=text, **words)
    about = Run(**each("command", "tapecheck", "started", "platform"))
    return run(who, checks, [found], cases=[case], problems=[text], run=about)
