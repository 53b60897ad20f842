# nn.weighted_moments(x=[0.75, 1.5, -1.25], weights=[1.125, 2.125, 2e+20], axes=[0]) in float32: the
# second derivative for weights is [5e-21, 5e-21, 5e-21], expected [-1.3328124465785379e-39,
# -1.8343749264750335e-39, -4.078124836541599e-40]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, weights):
    return list(tf.nn.weighted_moments(x, [0], weights))


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(x, weights, cotangent0, cotangent1, d_x, d_weights):
    sources = [x, weights]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(x, weights)
        first = gradient(tape, outputs, sources, [cotangent0, cotangent1])
    return outputs, first, gradient(outer, first, sources, [d_x, d_weights])


def program(tf, x, weights, cotangent0, cotangent1, d_x, d_weights):
    return differentiate(*map(tf.constant, [x, weights, cotangent0, cotangent1, d_x, d_weights]))


x = np.array([0.75, 1.5, -1.25], "float32")
weights = np.array([1.125, 2.125, 2e+20], "float32")
cotangent0 = np.array(1.0, "float32")
cotangent1 = np.array(1.0, "float32")
d_x = np.array([1.0, 1.0, 1.0], "float32")
d_weights = np.array([1.0, 1.0, 1.0], "float32")
result = program(tf, x, weights, cotangent0, cotangent1, d_x, d_weights)
found = result[2][1]
expected = np.array([-1.3328124465785379e-39, -1.8343749264750335e-39, -4.078124836541599e-40], "float64")
allowed = np.array([0.00066, 0.00035, 3.7e-24], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
