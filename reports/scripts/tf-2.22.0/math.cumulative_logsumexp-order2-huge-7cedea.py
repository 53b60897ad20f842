# math.cumulative_logsumexp(x=[-1e+20, 1.5, -1.25], exclusive=False, reverse=False) in float64: the
# second derivative with the script's weights is [-0.125, -0.013236619838642327,
# 0.013236619838642348], expected [0.0, -0.013236619838642355, 0.013236619838642355]. Seen on
# tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.cumulative_logsumexp(x, exclusive=False, reverse=False)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(x, cotangent0, d_x):
    sources = [x]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(x)
        first = gradient(tape, outputs, sources, [cotangent0])
    return outputs, first, gradient(outer, first, sources, [d_x])


def program(tf, x, cotangent0, d_x):
    return differentiate(*map(tf.constant, [x, cotangent0, d_x]))


x = np.array([-1e+20, 1.5, -1.25], "float64")
cotangent0 = np.array([-1.0, -0.5, 0.625], "float64")
d_x = np.array([1.125, 1.375, 1.75], "float64")
result = program(tf, x, cotangent0, d_x)
found = result[2][0]
expected = np.array([0.0, -0.013236619838642355, 0.013236619838642355], "float64")
allowed = np.array([2.2e-08, 760000000000.0, 910000000000.0], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
