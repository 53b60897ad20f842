"""The share of a framework's own derivative rules that `check` runs, and those that it does not.

    python benchmarks/reach.py tf|jax

In the subject's process, each rule in the framework's registry is wrapped to note its name when it
is called. A rule is reached if that happens during a shipped check that then passes or fails. This
says that the rule ran, not that each of its branches did, nor that a fault in it would be caught.
"""

import argparse
import re
import textwrap
from collections import defaultdict

from tapecheck.core.script import Returned, Script
from tapecheck.frameworks import parse_subject
from tapecheck.run.suite import shipped_checks
from tapecheck.subject.supervisor import Host

# Each yields a rule's name, and the dictionary and key under which the framework looks it up.
REGISTRIES = {
    "tf": """
def places():
    from tensorflow.python.framework import ops
    for name, entry in ops._gradient_registry._registry.items():
        if entry["type"] is not None:
            yield name, entry, "type"
""",
    "jax": """
def places():
    import jax.scipy.linalg, jax.scipy.special
    from jax._src.interpreters import ad
    for rules in (ad.primitive_jvps, ad.primitive_linearizations):
        for primitive in rules:
            if primitive in ad.primitive_jvps:
                yield primitive.name, rules, primitive
""",
}
# A worker may have been replaced since the last call, so each call sees to the wrapping.
DRAIN = """
import functools, sys

def noting(name, rule):
    @functools.wraps(rule)
    def noted(*args, **kwargs):
        sys.rules_run.add(name)
        return rule(*args, **kwargs)
    return noted

def program(framework, *want_all):
    if not hasattr(sys, "rules_run"):
        sys.rules_run, sys.rules = set(), set()
        for name, holder, key in list(places()):
            holder[key] = noting(name, holder[key])
            sys.rules.add(name)
    run, sys.rules_run = sys.rules_run, set()
    return sorted(sys.rules if want_all else run)
"""
# What one process on one CPU cannot run. These are listed, and left out of the second figure.
OUT_OF_REACH = {
    "tf": {
        "TPUs and XLA's own ops": r"TPU|^Xla|AllToAll|CrossReplica",
        "collectives and meshes": r"Collective|Nccl|Relayout|CopyToMesh",
        "cuDNN": r"Cudnn",
        "quantisation": r"Quant",
        "reference variables": r"^Ref",
    },
    "jax": {
        "collectives and meshes": r"^(all_|p(sum|max|min|permute|broadcast|vary|send|recv))"
        r"|shard|reduce_scatter|reduced|ragged_all_to_all",
        "cuDNN": r"cudnn|dot_product_attention|scaled_matmul",
    },
}


def measure(name: str) -> tuple[set[str], set[str]]:
    """All the rules, and those that are reached."""
    drain = Script(REGISTRIES[name] + DRAIN)
    with Host(parse_subject(name)) as host:

        def names(*want_all: bool) -> set[str]:
            (outcome,) = host.run(drain, [want_all])
            assert isinstance(outcome, Returned), outcome
            return set(outcome.value)

        rules, reached = names(True), set()
        for check in shipped_checks():
            status, run = check.attempt(host).status, names()
            if status in ("pass", "fail"):
                reached |= run
    return rules, reached & rules


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("framework", choices=REGISTRIES)
    name = parser.parse_args().framework
    rules, reached = measure(name)
    missed = defaultdict(list)
    for rule in sorted(rules - reached):
        reasons = (why for why, names in OUT_OF_REACH[name].items() if re.search(names, rule))
        missed[next(reasons, "no check")].append(rule)
    for reason, group in missed.items():
        print(textwrap.fill(f"{reason} ({len(group)}): {', '.join(group)}", 100), end="\n\n")
    within = len(reached) + len(missed["no check"])
    print(f"{len(reached)} of {len(rules)} rules are reached ({len(reached) / len(rules):.0%}),")
    print(f"or {len(reached) / within:.0%} of the {within} that one CPU can run.")


if __name__ == "__main__":
    main()
