"""Checks a CPU-second, of all processes: tapecheck, its peers, and the bare subject.

    python benchmarks/speed.py

The chains are ten smooth ops over two 3x3 float32 inputs. Every tool meets each chain once, after
other chains have warmed it up. The floor runs the very scripts and inputs that tapecheck sent.
A check is one program on one input, and the peers draw no inputs of their own. Only the default
programs and probes are charged for drawing. The floor is one warm process, while tapecheck gives a
fresh one to each program with nested accumulators.
"""

import gc
import itertools
import logging
import os
import random
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from operator import call
from typing import Any

import jax
import jax.test_util
import numpy as np
import tensorflow as tf
from usage import Usage

from tapecheck.core.arrays import Frozen
from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.core.script import Inputs, Outcome, Returned, Script
from tapecheck.frameworks import parse_subject
from tapecheck.ops.table import OPS
from tapecheck.probes.search import survey_visits, visit
from tapecheck.subject.supervisor import Host
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import FORMS
from tapecheck.tapes.program.reference_run import run_on_reference
from tapecheck.tapes.runs import PrintedProgram
from tapecheck.tapes.search import explore, inputs_for

CHAINS, WARM_UP, DEFAULT_PROGRAMS, PROBES = 100, 30, 1000, 5000
SMOOTH = (
    *(f"tf.{op}({{0}})" for op in ("sin", "cos", "tanh", "nn.sigmoid", "nn.softplus")),
    *(f"{{0}} {symbol} {{1}}" for symbol in "*+-@"),
)


class Recorder(Host):
    """A host that remembers what it was sent, if it ran to its end."""

    def __init__(self, name: str) -> None:
        super().__init__(parse_subject(name))
        self.sent: list[tuple[Script, Sequence[Inputs]]] = []

    def run(
        self, script: Script, inputs: Sequence[Inputs] = ((),), timeout: float | None = None
    ) -> list[Outcome]:
        outcomes = super().run(script, inputs, timeout)
        if all(isinstance(outcome, Returned) for outcome in outcomes):
            self.sent.append((script, inputs))
        return outcomes


def chain(rng: random.Random) -> s.TapeCheck:
    names = ["x0", "x1"]
    ops = []
    for number in range(10):
        form = FORMS[rng.choice(SMOOTH)]
        operands = (names[-1], rng.choice(names[:-1]))[: form.arity]
        names.append(f"a{number}")
        ops.append(s.Apply(names[-1], s.Expression(form.tf, operands)))
    sources = s.Group("list", ("x0", "x1"))
    block = (s.NewTape("t0"), s.Enter("t0"), s.Watch("t0", sources), *ops, s.Exit("t0"))
    leaves = tuple(s.Leaf(name, "constant") for name in names[:2])
    program = s.Program(leaves, (*block, s.Gradient("g0", "t0", names[-1], sources)))
    inputs = np.random.default_rng(rng.getrandbits(32)).uniform(-1, 1, (2, 3, 3))
    return s.TapeCheck(program, tuple(map(Frozen.of, inputs.astype(np.float32))))


def function_of(check: s.TapeCheck, dialect: str) -> Callable[..., Any]:
    lines = [
        f"{op.out} = " + getattr(FORMS[op.expression.form], dialect).format(*op.expression.operands)
        for op in check.program.statements
        if isinstance(op, s.Apply)
    ]
    scope = {"tf": tf, "jax": jax, "jnp": jax.numpy}
    exec(f"def f(x0, x1): {'; '.join(lines)}; return a9", scope)
    return scope["f"]


def by_peer(check: s.TapeCheck, dialect: str) -> None:
    function, inputs = function_of(check, dialect), [x.thaw() for x in check.inputs]
    if dialect == "tf":
        tf.test.compute_gradient(function, list(map(tf.constant, inputs)))
    else:
        with suppress(AssertionError):
            jax.test_util.check_grads(function, tuple(map(jax.numpy.asarray, inputs)), order=1)


def by_tapecheck(check: s.TapeCheck, host: Host) -> None:
    program = PrintedProgram(run_on_reference(check), host)
    attempts = program.attempts(inputs_for(program, np.random.default_rng(0)))
    assert not any(attempt.symptom for attempt in attempts)


def bare_seconds(host: Recorder, skip: int) -> float:
    """What the subject alone takes over the scripts sent, after the first `skip`."""
    root = tf if host.subject.framework.root == "tf" else jax
    runs = []
    for script, inputs in host.sent:
        scope = {"np": np, "tf": tf, "jax": jax, "jnp": jax.numpy, "note": lambda _, x: x}
        exec(script.source, scope)
        runs.append([partial(scope["program"], root, *arrays) for arrays in inputs])
    cpu_seconds(call, itertools.chain(*runs[:skip]))
    return cpu_seconds(call, itertools.chain(*runs[skip:]))


def cpu_seconds(work: Callable[[Any], object], items: Iterable[Any]) -> float:
    usage = Usage(os.getpid())
    for item in items:
        work(item)
    return usage.cpu_seconds


def on_chains(dialect: str, peer: str) -> None:
    rng = random.Random(0)
    chains = [chain(rng) for _ in range(WARM_UP + CHAINS)]

    def warm_seconds(check: Callable[[s.TapeCheck], None]) -> float:
        cpu_seconds(check, chains[:WARM_UP])
        return cpu_seconds(check, chains[WARM_UP:])

    with Recorder(dialect) as host:
        ours = warm_seconds(lambda check: by_tapecheck(check, host))
    checks = sum(len(inputs) for _, inputs in host.sent[WARM_UP:])
    bare = bare_seconds(host, WARM_UP)
    peers_rate = CHAINS / warm_seconds(lambda check: by_peer(check, dialect))
    print(
        f"{dialect}, chains on {checks // CHAINS} inputs each: tapecheck {checks / ours:.0f},"
        f" {peer} {peers_rate:.1f}, floor {checks / bare:.0f}\n"
        f"    {checks / ours / peers_rate:.1f} times the peer's rate;"
        f" {ours / bare:.1f} times the floor's cost"
    )


class NothingIsNews(SearchBudget):
    """The state of a long run, which has shrunk each cause already."""

    def is_news(self, cause: str) -> bool:
        return False


def probe(host: Host, seed: int, scope: Scope, budget: SearchBudget) -> None:
    """Visits drawn evenly from all that the surveys have."""
    visits = [(op, k) for op in OPS for k in range(survey_visits(op, host.subject, scope))]
    for op, number in random.Random(seed).sample(visits, len(visits) // 10):
        visit(host, op, number, seed, scope, budget)


def on_defaults(name: str, search: Callable[..., None], programs: int) -> None:
    warm_up, timed = (
        NothingIsNews(seconds=3600, grace=0, programs=count) for count in (programs // 5, programs)
    )
    with Recorder("tf") as host:
        search(host, 1, Scope(), warm_up)
        skip = len(host.sent)
        ours = cpu_seconds(lambda budget: search(host, 2, Scope(), budget), [timed])
    checks, bare = timed.tally.checks.total(), bare_seconds(host, skip)
    print(
        f"tf, default {name}, {checks / programs:.1f} checks each:"
        f" tapecheck {checks / ours:.0f}, floor {checks / bare:.0f}\n"
        f"    {ours / bare:.1f} times the floor's cost"
    )


if __name__ == "__main__":
    tf.get_logger().setLevel(logging.ERROR)
    gc.freeze()  # As a host does.
    on_chains("tf", "compute_gradient")
    on_defaults("tape programs", explore, DEFAULT_PROGRAMS)
    on_defaults("probes", probe, PROBES)
    jax.config.update("jax_enable_x64", True)
    on_chains("jax", "check_grads")
