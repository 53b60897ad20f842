# linalg.pinv(a=[[0.75, 0.0], [0.0, 0.75]]) in float64: the gradient is [[-1.7777777777777777, 0.0],
# [0.0, -1.7777777777777777]], expected [[-1.7777777777777777, -1.7777777777777777],
# [-1.7777777777777777, -1.7777777777777777]]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    return [tf.linalg.pinv(a)]


def differentiate(a, cotangent0):
    sources = [a]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, a, cotangent0):
    return differentiate(*map(tf.constant, [a, cotangent0]))


a = np.array([[0.75, 0.0], [0.0, 0.75]], "float64")
cotangent0 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(tf, a, cotangent0)
found = result[1][0]
expected = np.array([[-1.7777777777777777, -1.7777777777777777], [-1.7777777777777777, -1.7777777777777777]], "float64")
allowed = np.array([[6.3e-08, 6.3e-08], [6.3e-08, 6.3e-08]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
