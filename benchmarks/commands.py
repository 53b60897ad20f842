"""What each command and public function costs, on a small input and on a large one.

    python benchmarks/commands.py [PATTERN]

A command is charged the CPU time of all its processes, from an empty cache. A function is charged
for its second call, beside one gradient of the same function. gate.py has the whole `check`, and
audit_zoo.py has `audit`.
"""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np
from usage import spent

import tapecheck
from tapecheck.run.output import read_results

PUBLISHED = Path(__file__).resolve().parents[1] / "reports" / "results"
COMMANDS = (
    "--help",
    "list ops",
    "check -s reference --rule WATCH-01 --out one",
    "check -s tf --rule WATCH-01",
    "check -s jax --ops erf",
    "check -s reference --out reference",
    "fuzz -s reference --examples 1",
    "report one",
    "report published/*",
    "report published/* ninefold/*",
    "diff one one",
    "diff published/tf.json.gz ninefold/1-tf.json",
    "keep math.xdivy/wrong/gradient/d_x/zero --out published/tf.json.gz",
)


def make_results():
    """The published ones, and nine copies that pass for other releases."""
    Path("published").symlink_to(PUBLISHED)
    Path("ninefold").mkdir()
    for path in PUBLISHED.iterdir():
        results = read_results(path)
        versions = [subject.version for subject in results.subjects]
        for k in range(1, 10):
            for subject, version in zip(results.subjects, versions, strict=True):
                subject.version = f"{k}{version}"
            Path("ninefold", f"{k}-{path.stem}").write_bytes(msgspec.json.encode(results))


def commands(pattern):
    make_results()
    for words in (x for x in COMMANDS if re.search(pattern, x)):
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"TAPECHECK_CACHE": cache}
            command = f"{sys.executable} -m tapecheck {words}"
            status, seconds, _ = spent(command, shell=True, env=environment)
        print(f"{seconds:6.1f} s  {words}" + f" (exit {status})" * bool(status), flush=True)


def seconds_of(work):
    work()
    began = time.process_time()
    work()
    return time.process_time() - began


def functions(pattern, width):
    import jax.numpy as jnp
    import tensorflow as tf

    x = np.random.default_rng(0).normal(size=(width, width)).astype("float32") / width**0.5

    def in_tf(x):
        return tf.reduce_sum(tf.nn.softplus(tf.tanh(x @ x) @ x))

    def in_jax(x):
        return jnp.sum(jnp.logaddexp(jnp.tanh(x @ x) @ x, 0))

    def gradient(kind=tf.GradientTape):
        with kind() as tape:
            tape.watch(source := tf.constant(x))
            loss = in_tf(source)
        return tape.gradient(loss, source)

    once = seconds_of(lambda: [gradient() for _ in range(10)]) / 10
    works = {
        "check_gradient": lambda: tapecheck.check_gradient(in_tf, tf.constant(x)),
        "compare": lambda: tapecheck.compare(in_tf, in_jax, x),
        "why_none": lambda: tapecheck.why_none(in_tf, tf.constant(x)),
        "GradientTape": lambda: gradient(tapecheck.GradientTape),
        "audit": lambda: tapecheck.audit(in_tf, tf.constant(x)),
    }
    for name in (x for x in works if re.search(pattern, x)):
        seconds = seconds_of(works[name])
        print(f"{seconds:6.3f} s  {name} of {x.size:,} entries: {seconds / once:.0f} gradients")


def main(pattern=""):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        commands(pattern)
    for width in (4, 1000):
        functions(pattern, width)


if __name__ == "__main__":
    main(*sys.argv[1:])
