# experimental.numpy.hypot(x=1e+20, y=1e+20) in float32: the gradient for x is 1.4142135, expected
# 0.7071067811865476. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, y):
    return [tf.experimental.numpy.hypot(x, y)]


def differentiate(x, y, cotangent0):
    sources = [x, y]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, y)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, y, cotangent0):
    return differentiate(*map(tf.constant, [x, y, cotangent0]))


x = np.array(1e+20, "float32")
y = np.array(1e+20, "float32")
cotangent0 = np.array(1.0, "float32")
result = program(tf, x, y, cotangent0)
found = result[1][0]
expected = np.array(0.7071067811865476, "float64")
allowed = np.array(0.0007, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
