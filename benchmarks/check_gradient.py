"""False alarms and missed faults of `check_gradient`, beside each framework's own checker.

    python benchmarks/check_gradient.py tf [COUNT] [SEED]
    python benchmarks/check_gradient.py jax [COUNT] [SEED]

Each function is a random smooth chain of ten ops on a 3x3 float32 input. It is checked as it is,
and again with each of three faults in the gradient of one op, chosen at random: all of it is 0.1%
too large; one entry is 1% too large; or one entry is dropped, and the function first divides an
input whose entries range from 1e-3 to 1e4 by their sizes. `tf` compares with
`tf.test.compute_gradient` at a tolerance of 1e-3, and `jax` with `check_grads` at its defaults.
Half of the chains may hold float32 matrices, which TensorFlow refuses to mix with float64.
The totals so far are printed after every 25 functions.
"""

import sys
import time
from collections import Counter

import numpy as np

import tapecheck

FAULTS = ("whole", "one entry", "mixed sizes")


def ops(xp, matmul):
    """Each takes the value so far, the input and a constant matrix. The last three use that."""
    unary = [xp.sin, xp.cos, xp.tanh, xp.atan, xp.asinh]
    binary = [xp.add, xp.multiply, matmul]
    return [
        *(lambda y, x, w, op=op: op(y) for op in unary * 2),
        lambda y, x, w: xp.multiply(y, y),
        *(lambda y, x, w, op=op: op(y, x) for op in binary),
        *(lambda y, x, w, op=op: op(y, w) for op in binary),
    ]


def tensorflow():
    import tensorflow as tf

    def fault(factors):
        return tf.custom_gradient(
            lambda x: (tf.identity(x), lambda g: g * np.asarray(factors, g.dtype.name))
        )

    def compute_gradient(fn, x):
        (analytic,), (numeric,) = tf.test.compute_gradient(fn, [x])
        np.testing.assert_allclose(analytic, numeric, rtol=1e-3, atol=1e-3)

    return ops(tf.math, tf.matmul), tf.constant, fault, compute_gradient


def jax():
    import jax
    import jax.numpy as jnp
    from jax import test_util

    def fault(factors):
        op = jax.custom_vjp(lambda x: x)
        op.defvjp(lambda x: (x, None), lambda _, g: (g * jnp.asarray(factors, g.dtype),))
        return op

    def check_grads(fn, x):
        test_util.check_grads(fn, (x,), order=1, modes=["rev"])

    return ops(jnp, jnp.matmul), jnp.asarray, fault, check_grads


def chain(steps, fault=None, place=None, sizes=1):
    def fn(x):
        y = x = (fault(x) if place == -1 else x) / sizes
        for k, (op, w) in enumerate(steps):
            y = op(y, x, w)
            if k == place:
                y = fault(y)
        return y

    return fn


def outcome(check, fn, x):
    try:
        check(fn, x)
    except tapecheck.Undecided:
        return "undecided"
    except AssertionError:
        return "alarm"
    return "pass"


def main(framework, count=300, seed=2026):
    every_op, tensor, fault, peer = {"tf": tensorflow, "jax": jax}[framework]()
    count, rng = int(count), np.random.default_rng(int(seed))
    checkers = [tapecheck.check_gradient, peer]
    tally, seconds = Counter(), Counter()

    def matrix():
        return tensor(rng.normal(size=(3, 3)).astype("float32"))

    def measure(choices):
        steps = [(choices[k], matrix()) for k in rng.integers(len(choices), size=10)]
        x = matrix()
        entry = np.arange(9).reshape(3, 3) == rng.integers(9)
        sizes = np.float32(10 ** rng.uniform(-3, 4, (3, 3)))
        functions = [
            ("sound", chain(steps), x),
            ("sound", chain(steps, sizes=sizes), x * sizes),
            ("whole", chain(steps, fault(1.001), rng.integers(10)), x),
            ("one entry", chain(steps, fault(1 + 0.01 * entry), rng.integers(10)), x),
            ("mixed sizes", chain(steps, fault(1.0 - entry), -1, sizes), x * sizes),
        ]
        for check in checkers:
            for kind, fn, given in functions:
                start = time.process_time()
                yield check, kind, outcome(check, fn, given)
                seconds[check] += time.process_time() - start

    for done in range(1, count + 1):
        tally.update(measure(every_op if done % 2 == 0 else every_op[:-3]))
        if done % 25 == 0 or done == count:
            report(framework, done, checkers, tally, seconds)


def report(framework, count, checkers, tally, seconds):
    print(f"{count} functions on {framework}")
    for check in checkers:
        caught = ", ".join(f"{kind} {tally[check, kind, 'alarm']}" for kind in FAULTS)
        print(
            f"  {check.__name__}: of {2 * count} sound, {tally[check, 'sound', 'alarm']} false "
            f"alarms and {tally[check, 'sound', 'undecided']} undecided; caught {caught}; "
            f"{200 * seconds[check] / count:.0f} CPU ms a call",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
