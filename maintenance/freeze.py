"""Filling the shipped corpus: frozen programs and probes, and a witness for each known cause.

Expectations name these checks, so none is ever changed.
"""

import math
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np

from tapecheck.core.arrays import Frozen
from tapecheck.core.budget import Scope
from tapecheck.core.defects import SHIPPED, SUITE, defect_of
from tapecheck.core.results import Results
from tapecheck.frameworks import parse_subject
from tapecheck.networks.generator import networks
from tapecheck.networks.words import NetworkWords
from tapecheck.ops.row import Call, Op
from tapecheck.ops.table import OPS
from tapecheck.ops.usual import USUAL
from tapecheck.probes import plan
from tapecheck.probes.calls import example
from tapecheck.probes.data import Probe
from tapecheck.probes.traits import call_traits
from tapecheck.probes.values import freeze, plain
from tapecheck.run.corpus import Stored, read_corpus, try_witness, witness_from, write_corpus
from tapecheck.subject.supervisor import Host
from tapecheck.tapes.generator.strategies import sample
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import FORMS, result_type

PROGRAMS = 200
NETWORKS_OF = ("tf", "jax,mode=jit", "keras,backend=tensorflow", "torch")
PROBES_AN_OP = 3
SEED = 0
GATED = [op for op in OPS.values() if not op.is_minor]
# Entries times slowness. Beyond it, the referee takes seconds.
MOST_WORK = 70
# Of both signs, but for the ops whose domain asks for positive ones.
OPERANDS = np.array([[[0.75, -1.5], [1.25, 2.25]], [[1.75, 0.625], [-0.875, 1.375]]], np.float32)


def stored(family: str) -> list[Stored]:
    path = SHIPPED / "corpus" / f"{family}.jsonl"
    return read_corpus(path) if path.exists() else []


def top_up(family: str, checks: list[Stored]) -> None:
    new = [Stored(check.id, check.check, SUITE) for check in checks]
    kept = {check.id: check for check in [*new, *stored(family)]}
    write_corpus(SHIPPED / "corpus" / f"{family}.jsonl", [kept[name] for name in sorted(kept)])


def basic_programs() -> Iterator[Stored]:
    """Each spelling of each core op, asking nothing else of a tape but float32 and `*`."""
    spellings: Counter[str] = Counter()
    for form in FORMS.values():
        names, shapes = ("x0", "x1")[: form.arity], ((2, 2),) * form.arity
        result = result_type(form, "float32", shapes)
        if form.takes or not result or result[0] != "float32":
            continue
        sources = s.Group("list", names) if form.arity > 1 else "x0"
        statements = (
            *(s.NewTape("t0"), s.Enter("t0"), s.Watch("t0", sources)),
            s.Apply("a0", s.Expression(form.tf, names)),
            # The square makes the cotangent uneven: ones would hide a wrong softmax.
            s.Apply("a1", s.Expression("{0} * {1}", ("a0", "a0"))),
            *(s.Exit("t0"), s.Gradient("g0", "t0", "a1", sources)),
        )
        program = s.Program(tuple(s.Leaf(name, "constant") for name in names), statements)
        inputs = [x if form.admits(k, x) else abs(x) for k, x in enumerate(OPERANDS[: form.arity])]
        check = s.TapeCheck(program, tuple(map(Frozen.of, inputs)))
        yield Stored(f"programs/{form.op}/{spellings[form.op]}", check)
        spellings[form.op] += 1


def complex_programs() -> Iterator[Stored]:
    """With float32 beside it, a program may take the parts of its numbers."""
    drawn = sample(PROGRAMS, SEED, ["complex64", "float32"])
    chosen = (check for check in drawn if check.inputs[0].dtype == "complex64")
    return (Stored(f"programs/complex-{number:02}", check) for number, check in enumerate(chosen))


def basic_probes() -> Iterator[Stored]:
    """Each op's plainest call in single precision, which may be all that a subject has."""
    for op in GATED:
        narrow = (dtype for dtype in ("float32", "complex64") if dtype in op.dtypes)
        # Differences resolve far more in the widest dtype.
        call, dtype = op.calls[0], next(narrow, op.dtypes[0]) if op.exact else op.dtypes[0]
        operands = freeze(op, dtype, plain(op, call, dtype))
        check = Probe(op.name, call.key, dtype, "gradient", op.names, operands, seed=1)
        yield Stored(f"probes/{op.name}/plain", check)
        if op.family == "Activations, losses and normalisation":
            # These have backward kernels of their own, which a gradient penalty differentiates.
            yield Stored(f"probes/{op.name}/second", check.but(way="second"))
        if op.elementwise and len(op.names) == 1 and "complex128" in op.dtypes and not op.home:
            # A backward kernel's own rule must conjugate too.
            complex_ones = freeze(op, "complex128", plain(op, call, "complex128"))
            twice = check.but(way="second", dtype="complex128", operands=complex_ones)
            yield Stored(f"probes/{op.name}/second-complex", twice)
        if op.family == "JAX's primitives and transformations" and "forward" not in op.ruled_out:
            # Forward mode is all that some of these have.
            yield Stored(f"probes/{op.name}/forward", check.but(way="forward"))
        if op.family == "Special functions" and len(op.names) > 1:
            # Few frameworks differentiate the parameters, and that would hide the argument's fate.
            yield Stored(f"probes/{op.name}/argument", check.but(sources=op.names[-1:]))


def _is_flag(op: Op, call: Call, name: str) -> bool:
    """Whether it is set otherwise than in the first call, where one that is left out is False."""
    value = call.args.get(name)
    return isinstance(value, bool) and value != op.calls[0].args.get(name, False)


def _options(op: Op, call: Call) -> set[str]:
    """A rule has a branch for each combination of flags, so that is an option of its own."""
    traits = call_traits(op, call) - {"int64"}
    flags = sorted(name for name in traits if _is_flag(op, call, name))
    return {*traits, *(["+".join(flags) + "+"] if flags else [])}


def _breadth(call: Call) -> tuple[int, int]:
    """Its axes of more than one entry, and its entries."""
    sizes = [size for shape in call.shapes for size in shape]
    return sum(size > 1 for size in sizes), sum(map(math.prod, call.shapes))


def _is_affordable(op: Op, call: Call) -> bool:
    return not op.exact or _breadth(call)[1] * op.slowness <= MOST_WORK


def option_probes() -> Iterator[Stored]:
    """The fewest calls that have each of an op's options, and its broadest call with no flag.

    A rule that mistakes a flag, a conjugate, an axis or a batch is right at the plainest call. So
    these are in complex numbers if the op takes them.
    """
    for op in GATED:
        dtype = "complex128" if "complex128" in op.dtypes else op.dtypes[0]
        offers = {call: _options(op, call) for call in op.calls}
        offers = {call: traits for call, traits in offers.items() if "empty" not in traits}
        chosen, wanted = [], set[str]().union(*offers.values())
        while wanted:
            chosen.append(max(reversed(offers), key=lambda call: len(offers[call] & wanted)))
            wanted -= offers[chosen[-1]]
        if op.elementwise and dtype != "complex128":
            chosen = [call for call in chosen if offers[call] != {"shape"}]
        if not op.elementwise:
            # Among equals, a call that is stored anyway comes first.
            usual = [
                call
                for call in (op.calls[0], *chosen, *offers)
                if _is_affordable(op, call) and not any(_is_flag(op, call, x) for x in call.args)
            ]
            chosen += {max(usual, key=_breadth, default=op.calls[0])} - {op.calls[0], *chosen}
        for call in (call for call in chosen if _is_affordable(op, call)):
            operands = freeze(op, dtype, plain(op, call, dtype))
            check = Probe(op.name, call.key, dtype, "gradient", op.names, operands, seed=1)
            yield Stored(f"probes/{op.name}/call-{op.calls.index(call)}", check)


def basic_networks() -> Iterator[Stored]:
    """For each transformation of each framework, a small network of usual ops under it."""
    for name in NETWORKS_OF:
        subject = parse_subject(name)
        words = subject.framework.part(NetworkWords)
        assert words is not None
        quick = USUAL - {"GRU", "LSTM"}  # These take seconds to compile.
        usual = (op.name for op in OPS.values() if op.name.rpartition(".")[2] in quick)
        strategy = networks(words, Scope(frozenset(usual), frozenset({"float32"})))
        rng, wanted = random.Random(SEED), set(words.transformations)
        wanted -= {name for name, how in words.transformations.items() if how.needs_half}
        wanted -= {
            x.id.rpartition("/")[2] for x in stored("networks") if f"/{subject.library}/" in x.id
        }
        with Host(subject) if wanted else nullcontext() as host:
            while wanted:
                network = example(strategy, rng)
                sizes = [math.prod(node.result) for node in network.nodes]
                own = min(network.transformations)
                is_small = 3 <= len(sizes) <= 5 and max(sizes) <= 512 and len(network.ops) > 1
                if is_small and network.transformations == {own} & wanted:
                    assert host is not None
                    if try_witness(network, host).status in ("pass", "fail"):
                        wanted.remove(own)
                        yield Stored(f"networks/{subject.library}/{own}", network)


def add_witnesses(results: Results) -> None:
    """A cause gets another witness only for a subject on which none of its others shows it."""
    found = stored("found")
    for record in results.subjects:
        with Host(parse_subject(record.name)) as host:
            for finding in results.findings:
                defect = defect_of(record.library, finding.cause)
                if finding.subject != record.name or defect is None or defect.unstable:
                    continue
                name = f"found/{finding.cause}"
                twins = [check for check in found if check.id.partition("/alt-")[0] == name]
                failures = (try_witness(twin.check, host).failure for twin in twins)
                is_shown = any(failure and failure.cause == finding.cause for failure in failures)
                if finding.witness and not is_shown:
                    witness = witness_from(finding.witness, finding.id)
                    if all(witness != twin.check for twin in twins):
                        found.append(
                            Stored(name + (f"/alt-{len(twins)}" if twins else ""), witness)
                        )
    top_up("found", found)


def add_basic_checks() -> None:
    """Those that each op has, whatever is known of it."""
    programs = enumerate(sample(PROGRAMS, SEED))
    drawn = [Stored(f"programs/{number:04}", check) for number, check in programs]
    top_up("programs", [*drawn, *basic_programs(), *complex_programs()])
    # The rest are costly to judge, or one framework's own, and get no drawn probes.
    defined = [name for name, op in OPS.items() if op.exact and not op.home]
    probes = [(op, enumerate(plan.sample(op, PROBES_AN_OP, SEED))) for op in defined]
    drawn = [Stored(f"probes/{op}/{n}", check) for op, some in probes for n, check in some]
    top_up("probes", [*drawn, *basic_probes(), *option_probes()])
    top_up("networks", list(basic_networks()))
