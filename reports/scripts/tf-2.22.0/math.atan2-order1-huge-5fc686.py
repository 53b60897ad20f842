# math.atan2(y=0.75, x=1e+20) in float32: the gradient for y is 0.0, expected 9.99999979959123e-21.
# Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(y, x):
    return [tf.math.atan2(y, x)]


def differentiate(y, x, cotangent0):
    sources = [y, x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(y, x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, y, x, cotangent0):
    return differentiate(*map(tf.constant, [y, x, cotangent0]))


y = np.array(0.75, "float32")
x = np.array(1e+20, "float32")
cotangent0 = np.array(1.0, "float32")
result = program(tf, y, x, cotangent0)
found = result[1][0]
expected = np.array(9.99999979959123e-21, "float64")
allowed = np.array(5.8e-24, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
