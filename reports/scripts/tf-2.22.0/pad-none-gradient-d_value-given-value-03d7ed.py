# pad(x=[0.75, 1.5, -1.25], value=1.125, paddings=[[1, 2]], given='value') in float64: the gradient
# for value is None, expected 3.0. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, value):
    return [tf.pad(x, [[1, 2]], constant_values=value)]


def differentiate(x, value, cotangent0):
    sources = [value]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, value)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, value, cotangent0):
    return differentiate(*map(tf.constant, [x, value, cotangent0]))


x = np.array([0.75, 1.5, -1.25], "float64")
value = np.array(1.125, "float64")
cotangent0 = np.array([1.0, 1.0, 1.0, 1.0, 1.0, 1.0], "float64")
result = program(tf, x, value, cotangent0)
found = result[1][0]
expected = np.array(3.0, "float64")
allowed = np.array(1.3e-07, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
