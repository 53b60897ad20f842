# math.bessel_i1e(x=-10000.0) in float64: the second derivative with the script's weights is
# -5.6090740636166254e-11, expected -5.609073842841223e-11. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.bessel_i1e(x)]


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


x = np.array(-10000.0, "float64")
cotangent0 = np.array(1.0, "float64")
d_x = np.array(1.875, "float64")
result = program(tf, x, cotangent0, d_x)
found = result[2][0]
expected = np.array(-5.609073842841223e-11, "float64")
allowed = np.array(1.6e-18, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
