"""The share of mutants of TensorFlow's own gradient rules that `check` kills.

    python benchmarks/reach.py tf --save FILE
    python benchmarks/mutation.py FILE [--mutants 300] [--seed 0] [--record]

A mutant changes one place in a rule that `check` reaches, whether or not it reaches that line: a
sign, an operand, a flag, or a dropped conjugate, term or reduction. It takes the rule's place in a
host, and the checks that run that line are tried, 40 at most. It is killed if one that passes, or
fails in a steady way, then ends otherwise. equivalent.toml lists those that change no result.
"""

import argparse
import ast
import copy
import json
import random
import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tapecheck.core.strength import Share, record
from tapecheck.run.suite import shipped_by_id
from tapecheck.tests.breaks.judging import BreakableHost

EQUIVALENT = tomllib.loads(Path(__file__).with_name("equivalent.toml").read_text())
MOST_CHECKS = 40

PLANT = """
import sys
from tensorflow.python.framework import ops

registry, names, source = ops._gradient_registry._registry, {!r}, {!r}
sound = vars(sys).setdefault("sound_rules", {{name: x["type"] for name, x in registry.items()}})
for name, rule in sound.items():
    registry[name]["type"] = rule
for name in names:
    made = {{}}
    exec(source, sound[name].__globals__, made)
    registry[name]["type"] = made[sound[name].__name__]
"""


class Mutant(NamedTuple):
    rules: list[str]
    lines: range
    name: str
    source: str


def changes(node):
    """Each kind of mistake that fits this node, with the node that it makes."""
    match node:
        case ast.UnaryOp(ast.USub(), operand) if not isinstance(operand, ast.Constant):
            yield "sign", operand
        case ast.UnaryOp(ast.Not(), operand):
            yield "flag", operand
        case ast.BinOp(left, ast.Add() | ast.Sub() as op, right):
            yield (
                "sign",
                ast.BinOp(left, ast.Sub() if isinstance(op, ast.Add) else ast.Add(), right),
            )
            yield "term", left
        case ast.BinOp(left, ast.Mult() | ast.Div(), _):
            yield "term", left
        case ast.keyword(name, ast.Constant(bool(value))):
            yield "flag", ast.keyword(name, ast.Constant(not value))
        case ast.Subscript(ast.Attribute(attr="inputs") as inputs, ast.Constant(0 | 1 as index)):
            yield "operand", ast.Subscript(inputs, ast.Constant(1 - index))
        case ast.Call(ast.Attribute(attr=name), [first, *_]):
            kinds = {"conj": "conjugate", "negative": "sign", "reduce_sum": "reduction"}
            if name in kinds:
                yield kinds[name], first


class Replacing(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        return self.new if node is self.old else self.generic_visit(node)


@cache
def definitions(path):
    found = [x for x in ast.parse(Path(path).read_text()).body if isinstance(x, ast.FunctionDef)]
    return {min(node.lineno for node in [x, *x.decorator_list]): x for x in found}


def mutants_of(function, rules):
    # With one input, the other is no operand but an IndexError, which anything would catch.
    has_two = "inputs[1]" in ast.unparse(function) and "inputs[0]" in ast.unparse(function)
    for place, original in enumerate(ast.walk(function)):
        for choice, (kind, _) in enumerate(changes(original)):
            if kind == "operand" and not has_two:
                continue
            tree = copy.deepcopy(function)
            node = list(ast.walk(tree))[place]
            new = list(changes(node))[choice][1]
            name = f"{rules[0]}+{node.lineno - tree.lineno}:{node.col_offset} {kind}"
            name += f": {ast.unparse(node)[:60]}"
            tree.decorator_list = []
            source = ast.unparse(Replacing(node, new).visit(tree))
            lines = range(node.lineno, node.end_lineno + 1)
            yield Mutant(rules, lines, name, f"from __future__ import annotations\n{source}")


def all_mutants(measured):
    reached, sharing = (
        {rule for run in measured["checks"].values() for rule in run},
        defaultdict(list),
    )
    for rule, (path, line, _) in sorted(measured["rules"].items()):
        sharing[path, line].append(rule)
    for (path, line), rules in sharing.items():
        if reached.intersection(rules) and (function := definitions(path).get(line)):
            yield from mutants_of(function, rules)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reach", type=Path)
    parser.add_argument("--mutants", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    measured = json.loads(options.reach.read_text())
    every = list(all_mutants(measured))
    fates = defaultdict(list)
    with BreakableHost() as host:

        def ending(name, rules=(), source=""):
            host.planting = PLANT.format(rules, source)
            verdict = shipped_by_id()[name.lower()].attempt(host)
            return verdict.status, verdict.failure and verdict.failure.flaw

        sound = cache(ending)
        for mutant in random.Random(options.seed).sample(every, options.mutants):
            checks = [
                name
                for name, run in measured["checks"].items()
                if any(set(run.get(rule, ())).intersection(mutant.lines) for rule in mutant.rules)
            ]
            # The checks that run the fewest other rules are the ones about this.
            checks.sort(key=lambda name: ("/call-" not in name, len(measured["checks"][name])))
            if any(
                ending(x, mutant.rules, mutant.source) != sound(x) for x in checks[:MOST_CHECKS]
            ):
                fate = "killed"
            elif why := next((why for why, x in EQUIVALENT.items() if mutant.name in x), None):
                fate = f"Equivalent: {why}"
            else:
                fate = "Survives" if checks else "Survives, on a line that no check runs"
            fates[fate].append(mutant.name)
            if fate != "killed":
                print(f"{fate}: {mutant.name}", flush=True)
    killed = len(fates.pop("killed"))
    whole = killed + sum(len(names) for fate, names in fates.items() if "Survives" in fate)
    what = f"mutants of TensorFlow {measured['version']}'s rules are killed"
    share = Share(what, killed, whole, {fate: sorted(fates[fate]) for fate in sorted(fates)})
    print(f"{share}. They were drawn from {len(every):,}.")
    if options.record:
        record("tf mutants", share)


if __name__ == "__main__":
    main()
