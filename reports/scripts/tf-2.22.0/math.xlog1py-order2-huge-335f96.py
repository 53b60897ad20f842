# math.xlog1py(x=1e+20, y=1e+20) in float32: the second derivative for y is 1e-20, expected
# 9.999998649807172e-41. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, y):
    return [tf.math.xlog1py(x, y)]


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


def program(tf, x, y, cotangent0, d_x, d_y):
    return differentiate(*map(tf.constant, [x, y, cotangent0, d_x, d_y]))


x = np.array(1e+20, "float32")
y = np.array(1e+20, "float32")
cotangent0 = np.array(1.0, "float32")
d_x = np.array(1.0, "float32")
d_y = np.array(1.0, "float32")
result = program(tf, x, y, cotangent0, d_x, d_y)
found = result[2][1]
expected = np.array(9.999998649807172e-41, "float64")
allowed = np.array(3e-22, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
