# math.digamma(x=1e+20) in float32: the gradient is 0.0, expected 9.99999979959123e-21. Seen on
# tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.digamma(x)]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array(1e+20, "float32")
cotangent0 = np.array(1.0, "float32")
result = program(tf, x, cotangent0)
found = result[1][0]
expected = np.array(9.99999979959123e-21, "float64")
allowed = np.array(1.5e-22, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
