"""A framework alone, running the scripts that tapecheck sent it: the floor of their cost.

python benchmarks/bare.py record FILE WORDS...   Run a command of tapecheck's, and keep them.
python benchmarks/bare.py replay FILE SUBJECT    Run them in this one process, with no cache.
"""

import linecache
import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np


def is_harmless(source, outcomes):
    """Whether it neither ended its process nor left a tape on."""
    from tapecheck.script import Raised, Returned

    harmless = Returned if ".__enter__()" in source else Returned | Raised
    return all(isinstance(outcome, harmless) for outcome in outcomes)


def program_in(source, root):
    name = f"<script {hash(source)}>"
    linecache.cache[name] = len(source), None, source.splitlines(True), name  # For AutoGraph.
    names = {"jax": root, "jnp": root.numpy} if root.__name__ == "jax" else {"tf": root}
    scope = {"__name__": "script", "np": np, "note": lambda _, x: x, **names}
    exec(compile(source, name, "exec"), scope)
    return scope["program"]


def record(path, *words):
    from tapecheck.cli import main
    from tapecheck.subject.supervisor import Host

    usual = Host.run

    def run(host, script, inputs=((),), *others, **options):
        outcomes = usual(host, script, inputs, *others, **options)
        if not script.alone and is_harmless(script.source, outcomes):
            pickle.dump((script.source, [tuple(one) for one in inputs]), file)
        return outcomes

    Host.run, sys.argv[1:] = run, words
    with Path(path).open("wb") as file:
        main()


def replay(path, subject):
    os.environ["JAX_ENABLE_X64"], os.environ["JAX_NUM_CPU_DEVICES"] = "1", "2"
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Its warnings run to 40,000 lines.
    root, programs = import_module({"tf": "tensorflow"}.get(subject, subject)), cache(program_in)
    with Path(path).open("rb") as file:
        while file.peek(1):
            source, inputs = pickle.load(file)
            for one in inputs:
                with suppress(Exception):
                    programs(source, root)(root, *one)
    os._exit(0)  # A host is not charged for tidying up either.


if __name__ == "__main__":
    {"record": record, "replay": replay}[sys.argv[1]](*sys.argv[2:])
