# math.igamma(a=1.0, x=0.0) in float64: the gradient for x is nan, expected 1.0. Seen on tf==2.20.0.
import numpy as np
import tensorflow as tf


def op(a, x):
    return [tf.math.igamma(a, x)]


def differentiate(a, x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a, x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, a, x, cotangent0):
    return differentiate(*map(tf.constant, [a, x, cotangent0]))


a = np.array(1.0, "float64")
x = np.array(0.0, "float64")
cotangent0 = np.array(1.0, "float64")
result = program(tf, a, x, cotangent0)
found = result[1][0]
expected = np.array(1.0, "float64")
allowed = np.array(1.4e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
