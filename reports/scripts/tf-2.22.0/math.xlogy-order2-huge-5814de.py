# math.xlogy(x=1e+20, y=1e+20) in float32: the second derivative for y is 1e-20, expected 0.0. Seen
# on tf==2.22.0 2.22.0.
import numpy as np
import tensorflow as tf


def op(x, y):
    return [tf.math.xlogy(x, y)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(x, y, cotangent0, d_x, d_y):
    sources = [x, y]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(x, y)
        first = gradient(tape, outputs, sources, [cotangent0])
    return outputs, first, gradient(outer, first, sources, [d_x, d_y])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array(1e+20, "float32")
x1 = np.array(1e+20, "float32")
x2 = np.array(1.0, "float32")
x3 = np.array(1.0, "float32")
x4 = np.array(1.0, "float32")
result = program(tf, x0, x1, x2, x3, x4)
found = result[2][1]
expected = np.array(0.0, "float64")
allowed = np.array(3.1e-22, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
