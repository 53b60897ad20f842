"""Checks a CPU-second, of all processes: tapecheck, its peers, and the bare subject.

    python benchmarks/speed.py

The chains are ten smooth ops over two 3x3 float32 inputs. Every tool meets each chain once, after
other chains have warmed it up. The floor runs the very scripts and inputs that tapecheck sent.
"""

import os
import random
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import jax
import jax.test_util
import numpy as np
import tensorflow as tf
from usage import Usage

from tapecheck.arrays import Frozen
from tapecheck.program.tape import syntax as s
from tapecheck.program.tape.forms import FORMS
from tapecheck.program.tape.rehearsal import rehearse
from tapecheck.script import Inputs, Outcome, Script
from tapecheck.search.ledger import Ledger, Scope
from tapecheck.search.tapes import explore, inputs_for
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Host
from tapecheck.trial.tape_runs import Staged

CHAINS, WARM_UP, DEFAULT_PROGRAMS = 100, 30, 1000
SMOOTH = (
    *(f"tf.{op}({{0}})" for op in ("sin", "cos", "tanh", "nn.sigmoid", "nn.softplus")),
    *(f"{{0}} {symbol} {{1}}" for symbol in "*+-@"),
)


class Recorder(Host):
    """A host that remembers what it was sent."""

    def __init__(self, name: str) -> None:
        super().__init__(Subject.parse(name))
        self.sent: list[tuple[Script, Sequence[Inputs]]] = []

    def run(
        self, script: Script, inputs: Sequence[Inputs] = ((),), timeout: float | None = None
    ) -> list[Outcome]:
        self.sent.append((script, inputs))
        return super().run(script, inputs, timeout)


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


def by_peer(check: s.TapeCheck, dialect: str) -> int:
    function, inputs = function_of(check, dialect), [x.thaw() for x in check.inputs]
    if dialect == "tf":
        tf.test.compute_gradient(function, list(map(tf.constant, inputs)))
    else:
        with suppress(AssertionError):
            jax.test_util.check_grads(function, tuple(map(jax.numpy.asarray, inputs)), order=1)
    return 1


def by_tapecheck(check: s.TapeCheck, host: Host) -> int:
    program = Staged(rehearse(check), host)
    attempts = program.attempts(inputs_for(program, np.random.default_rng(0)))
    assert not any(attempt.symptom for attempt in attempts)
    return len(attempts)


def floor(host: Recorder, skip: int) -> float:
    root = tf if host.subject.dialect == "tf" else jax

    def run(item: tuple[Callable[..., Any], Sequence[Inputs]]) -> int:
        for inputs in item[1]:
            with suppress(Exception):  # Some programs end in an illegal call.
                item[0](root, *inputs)
        return len(item[1])

    programs = []
    for script, inputs in host.sent:
        scope = {"np": np, "tf": tf, "jax": jax, "jnp": jax.numpy, "note": lambda _, x: x}
        exec(script.source, scope)
        programs.append((scope["program"], inputs))
    rate(run, programs[:skip])
    return rate(run, programs[skip:])


def rate(check: Callable[[Any], int], items: Iterable[Any]) -> float:
    usage = Usage(os.getpid())
    return sum(map(check, items)) / usage.cpu_seconds


def on_chains(dialect: str, peer: str) -> None:
    rng = random.Random(0)
    chains = [chain(rng) for _ in range(WARM_UP + CHAINS)]

    def warm_rate(check: Callable[[s.TapeCheck], int]) -> float:
        rate(check, chains[:WARM_UP])
        return rate(check, chains[WARM_UP:])

    with Recorder(dialect) as host:
        ours = warm_rate(lambda check: by_tapecheck(check, host))
    theirs, bare = warm_rate(lambda check: by_peer(check, dialect)), floor(host, WARM_UP)
    print(f"{dialect}, chains: tapecheck {ours:.0f}, {peer} {theirs:.1f}, floor {bare:.0f}")
    print(
        f"    {ours / theirs:.1f} times the peer's rate; {bare / ours:.1f} times the floor's cost"
    )


def on_default_programs() -> None:
    seen: set[str] = set()

    def search(seed: int, programs: int) -> int:
        ledger = Ledger(seconds=3600, grace=60, programs=programs, seen=seen)
        explore(host, seed, Scope(), ledger)
        seen.update(failure.cause for _, failure in ledger.found)
        return ledger.tally.checks.total()

    with Recorder("tf") as host:
        search(1, DEFAULT_PROGRAMS // 5)
        skip = len(host.sent)
        ours = rate(lambda seed: search(seed, DEFAULT_PROGRAMS), [2])
    bare = floor(host, skip)
    print(f"tf, default tape programs: tapecheck {ours:.0f}, floor {bare:.0f}")
    print(f"    {bare / ours:.1f} times the floor's cost")


if __name__ == "__main__":
    on_chains("tf", "compute_gradient")
    on_default_programs()
    jax.config.update("jax_enable_x64", True)
    on_chains("jax", "check_grads")
