"""The share of a framework's own derivative rules that `check` runs, and why it misses the rest.

    python benchmarks/reach.py tf|jax [--record] [--save FILE]

In the subject's process, each rule in the framework's registry is wrapped to note the lines of it
that run. A rule or a line is reached if it runs during a shipped check that then passes or fails.
A rule's lines are those of the registered function, without the helpers outside it. `--record`
ships the result, and `--save` keeps what `mutation.py` needs.
"""

import argparse
import json
import re
import textwrap
import tomllib
from collections import defaultdict
from pathlib import Path

from tapecheck.core.strength import Share, record
from tapecheck.frameworks import parse_subject
from tapecheck.run.suite import shipped_checks
from tapecheck.script import Returned, Script
from tapecheck.subject.supervisor import Host

REASONS = tomllib.loads(Path(__file__).with_name("unreached.toml").read_text())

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

def nested(code):
    yield code
    for inner in code.co_consts:
        yield from nested(inner) if isinstance(inner, type(code)) else ()

def noting(name, rule):
    code = getattr(rule, "__code__", None)
    codes = list(nested(code)) if code else []
    own = set(map(id, codes))

    def trace(frame, event, argument):
        if id(frame.f_code) in own:
            sys.rules_run[name].add(frame.f_lineno)
            return trace

    @functools.wraps(rule)
    def noted(*args, **kwargs):
        sys.rules_run.setdefault(name, set())
        before = sys.gettrace()
        sys.settrace(trace if TRACES else None)
        try:
            return rule(*args, **kwargs)
        finally:
            sys.settrace(before)

    lines = {line for one in codes for *_, line in one.co_lines() if line}
    sys.rules[name] = [code.co_filename, code.co_firstlineno, sorted(lines)] if code else []
    return noted

def program(framework, *want_all):
    if not hasattr(sys, "rules_run"):
        sys.rules_run, sys.rules = {}, {}
        for name, holder, key in list(places()):
            holder[key] = noting(name, holder[key])
    run, sys.rules_run = sys.rules_run, {}
    return sys.rules if want_all else {name: sorted(lines) for name, lines in run.items()}
"""


def measure(name):
    """Each rule's file, first line and lines; and the lines of each that each judged check ran."""
    drain = Script(f"TRACES = {name == 'tf'}\n{REGISTRIES[name]}{DRAIN}")
    with Host(parse_subject(name)) as host:

        def drained(*want_all):
            (outcome,) = host.run(drain, [want_all])
            assert isinstance(outcome, Returned), outcome
            return outcome.value

        rules, checks = drained(True), {}
        for check in shipped_checks():
            if check.applies_to(host.subject):
                status, run = check.attempt(host).status, drained()
                if status in ("pass", "fail"):
                    checks[check.id] = run
        return {"version": host.about.version, "rules": rules, "checks": checks}


def shares(name, measured):
    rules, reached = measured["rules"], defaultdict(set)
    for run in measured["checks"].values():
        for rule, lines in run.items():
            reached[rule].update(lines)
    aside, reasons = REASONS[name]["aside"], REASONS[name]["missed"]
    rest, counted = defaultdict(list), []
    for rule in sorted(rules):
        if why := next((why for why, names in aside.items() if re.search(names, rule)), None):
            rest[f"Set aside: {why}"].append(rule)
            continue
        counted.append(rule)
        if rule not in reached:
            why = (why for why, names in reasons.items() if re.search(names, rule))
            rest[next(why, "No check is written")].append(rule)
    title = f"{parse_subject(name).framework.profile.title} {measured['version']}"
    part = sum(rule in reached for rule in counted)
    yield "rules", Share(f"derivative rules of {title} are run", part, len(counted), dict(rest))
    if name == "tf":
        lines = {(rules[rule][0], line) for rule in counted for line in rules[rule][2]}
        run = {(rules[rule][0], line) for rule in counted for line in reached.get(rule, ())}
        what = "lines of TensorFlow's derivative rules are run"
        yield "lines", Share(what, len(run & lines), len(lines))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("framework", choices=REGISTRIES)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--save", type=Path)
    options = parser.parse_args()
    measured = measure(options.framework)
    if options.save:
        options.save.write_text(json.dumps(measured))
    for kind, share in shares(options.framework, measured):
        for reason, group in share.rest.items():
            print(textwrap.fill(f"{reason} ({len(group)}): {', '.join(group)}", 100), end="\n\n")
        print(share)
        if options.record:
            record(f"{options.framework} {kind}", share)


if __name__ == "__main__":
    main()
