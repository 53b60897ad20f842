"""Checks a CPU-second, of all processes: tapecheck, its peers, and the bare subject.

    python benchmarks/speed.py [chains | tapes | probes | networks | jax]...

The chains are ten smooth ops over two 3x3 float32 inputs, and every tool meets each chain once.
A check is one program on one input, and the peers draw no inputs of their own. Only the default
programs, probes and networks are charged for drawing.

The floor is one warm process that runs the very scripts and inputs that tapecheck sent, less those
that would end it or leave a tape on. So it is not charged for the fresh process that tapecheck
gives to each program with nested accumulators.

The tools take turns, since a machine's speed drifts. The first turn of each only warms it up.
"""

import gc
import logging
import os
import random
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import jax
import jax.test_util
import numpy as np
import tensorflow as tf
from bare import is_harmless, program_in
from usage import Usage

from tapecheck.core.arrays import Frozen
from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.frameworks import parse_subject
from tapecheck.networks.search import explore_networks
from tapecheck.ops.table import OPS
from tapecheck.probes.search import survey_visits, visit
from tapecheck.script import Inputs, Outcome, Script
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Host
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import FORMS
from tapecheck.tapes.program.reference_run import run_on_reference
from tapecheck.tapes.runs import PrintedProgram
from tapecheck.tapes.search import explore, inputs_for

TURNS = 10
# In each turn.
CHAINS, TAPE_PROGRAMS, VISITS, NETWORKS = 50, 200, 30, 15
SMOOTH = (
    *(f"tf.{op}({{0}})" for op in ("sin", "cos", "tanh", "nn.sigmoid", "nn.softplus")),
    *(f"{{0}} {symbol} {{1}}" for symbol in "*+-@"),
)


class Recorder(Host):
    """A host that remembers what it was sent, for the bare subject to run."""

    def __init__(self, name: str) -> None:
        super().__init__(parse_subject(name))
        self.sent: list[tuple[Script, Sequence[Inputs]]] = []

    def run(
        self, script: Script, inputs: Sequence[Inputs] = ((),), *args: Any, **options: Any
    ) -> list[Outcome]:
        outcomes = super().run(script, inputs, *args, **options)
        if is_harmless(script.source, outcomes):
            self.sent.append((script, inputs))
        return outcomes

    def bare_seconds(self) -> float:
        """What the subject alone takes over the scripts sent since the last call."""
        root = tf if self.subject.framework.root == "tf" else jax
        programs = cache(program_in)
        runs = [
            partial(programs(x.source, root), root, *one) for x, some in self.sent for one in some
        ]
        self.sent.clear()

        def run_all() -> None:
            for run in runs:
                with suppress(Exception):
                    run()

        gc.collect()
        gc.freeze()  # Or the floor would rise with every trace that this process keeps.
        return cpu_seconds(run_all)


def cpu_seconds(work: Callable[[], object]) -> float:
    usage = Usage(os.getpid())
    work()
    return usage.cpu_seconds


def in_turns(turn: Callable[[int], Sequence[float]]) -> list[float]:
    """The totals of what each turn measured."""
    turn(0)
    return np.sum([turn(seed) for seed in range(1, 1 + TURNS)], axis=0).tolist()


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


def on_chains(dialect: str, peer: str) -> None:
    def turn(seed: int) -> list[float]:
        rng = random.Random(seed)
        chains = [chain(rng) for _ in range(CHAINS)]
        ours = cpu_seconds(lambda: [by_tapecheck(check, host) for check in chains])
        checks = sum(len(inputs) for _, inputs in host.sent)
        theirs = cpu_seconds(lambda: [by_peer(check, dialect) for check in chains])
        return [checks, ours, theirs, host.bare_seconds()]

    with Recorder(dialect) as host:
        checks, ours, theirs, bare = in_turns(turn)
    peers_rate = TURNS * CHAINS / theirs
    print(
        f"{dialect}, chains on {checks / TURNS / CHAINS:.0f} inputs each:"
        f" tapecheck {checks / ours:.0f}, {peer} {peers_rate:.1f}, floor {checks / bare:.0f}\n"
        f"    {checks / ours / peers_rate:.1f} times the peer's rate;"
        f" {ours / bare:.2f} times the floor's cost"
    )


class NothingIsNews(SearchBudget):
    """The state of a long run, which has shrunk each cause already."""

    def is_news(self, cause: str) -> bool:
        return False


def probe(host: Host, seed: int, scope: Scope, budget: SearchBudget) -> None:
    """Visits drawn evenly from all that the surveys have."""
    for op, number in random.Random(seed).sample(every_visit(host.subject), VISITS):
        visit(host, op, number, seed, scope, budget)


@cache
def every_visit(subject: Subject) -> list[tuple[str, int]]:
    return [
        (op, number) for op in OPS for number in range(len(survey_visits(op, subject, Scope())))
    ]


def on_defaults(
    name: str, search: Callable[..., None], programs: int | None = None, subject: str = "tf"
) -> None:
    def turn(seed: int) -> list[float]:
        budget = NothingIsNews(seconds=3600, grace=0, programs=programs)
        ours = cpu_seconds(lambda: search(host, seed, Scope(), budget))
        return [budget.tally.programs, budget.tally.checks.total(), ours, host.bare_seconds()]

    with Recorder(subject) as host:
        drawn, checks, ours, bare = in_turns(turn)
    print(
        f"{subject}, default {name}, {checks / drawn:.1f} checks each:"
        f" tapecheck {checks / ours:.0f}, floor {checks / bare:.0f}\n"
        f"    {ours / bare:.2f} times the floor's cost"
    )


PARTS = {
    "chains": partial(on_chains, "tf", "compute_gradient"),
    "tapes": partial(on_defaults, "tape programs", explore, TAPE_PROGRAMS),
    "probes": partial(on_defaults, "probes", probe),
    "networks": partial(on_defaults, "networks", explore_networks, NETWORKS, "tf,mode=xla"),
    "jax": partial(on_chains, "jax", "check_grads"),
}

if __name__ == "__main__":
    tf.get_logger().setLevel(logging.ERROR)
    [cpu] = tf.config.list_physical_devices("CPU")  # A network may split its batch over two.
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    jax.config.update("jax_enable_x64", True)
    gc.freeze()  # As a host does.
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
