"""False alarms and missed faults of `check_gradient`, beside each framework's own checker.

    python benchmarks/check_gradient.py tf [COUNT]
    python benchmarks/check_gradient.py jax [COUNT]

Each function is a random smooth chain of ten ops on a 3x3 float32 input. It is checked as it is,
and again with the gradient of one op, chosen at random, made 0.1% too large. `tf` compares with
`tf.test.compute_gradient` at a tolerance of 1e-3, and `jax` with `check_grads` at its defaults.
Half of the chains may hold float32 matrices, which TensorFlow refuses to mix with float64.
The totals so far are printed after every 25 functions.
"""

import sys
import time
from collections import Counter

import numpy as np

import tapecheck

FAULT = 1.001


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

    @tf.custom_gradient
    def fault(x):
        return tf.identity(x), lambda g: g * FAULT

    def compute_gradient(fn, x):
        (analytic,), (numeric,) = tf.test.compute_gradient(fn, [x])
        np.testing.assert_allclose(analytic, numeric, rtol=1e-3, atol=1e-3)

    return ops(tf.math, tf.matmul), tf.constant, fault, compute_gradient


def jax():
    import jax
    import jax.numpy as jnp
    from jax import test_util

    fault = jax.custom_vjp(lambda x: x)
    fault.defvjp(lambda x: (x, None), lambda _, g: (g * FAULT,))

    def check_grads(fn, x):
        test_util.check_grads(fn, (x,), order=1, modes=["rev"])

    return ops(jnp, jnp.matmul), jnp.asarray, fault, check_grads


def chain(steps, fault=None, place=None):
    def fn(x):
        y = x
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


def main(framework, count=300):
    every_op, tensor, fault, peer = {"tf": tensorflow, "jax": jax}[framework]()
    count, rng = int(count), np.random.default_rng(2026)
    checkers = [tapecheck.check_gradient, peer]
    tally, seconds = Counter(), Counter()

    def matrix():
        return tensor(rng.normal(size=(3, 3)).astype("float32"))

    def measure(choices):
        steps = [(choices[k], matrix()) for k in rng.integers(len(choices), size=10)]
        x = matrix()
        functions = {"sound": chain(steps), "faulty": chain(steps, fault, rng.integers(10))}
        for check in checkers:
            for kind, fn in functions.items():
                start = time.process_time()
                yield check, kind, outcome(check, fn, x)
                seconds[check] += time.process_time() - start

    for done in range(1, count + 1):
        tally.update(measure(every_op if done % 2 == 0 else every_op[:-3]))
        if done % 25 == 0 or done == count:
            report(framework, done, checkers, tally, seconds)


def report(framework, count, checkers, tally, seconds):
    print(f"{count} functions on {framework}")
    print(f"{'':18}{'false alarms':>14}{'decided':>10}{'faults caught':>15}{'CPU ms a call':>15}")
    for check in checkers:
        print(
            f"{check.__name__:18}{tally[check, 'sound', 'alarm']:14}"
            f"{count - tally[check, 'sound', 'undecided']:10}{tally[check, 'faulty', 'alarm']:15}"
            f"{500 * seconds[check] / count:15.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
