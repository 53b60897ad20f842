# linalg.pinv(a=[[8e-05, 0.0002], [-0.0001, 0.0001]]) in float64: the gradient is
# [[25510051.742046226, -45918232.7803041], [-15306235.434172861, 27550760.16136978]], expected
# [[25510204.08163265, -45918367.346938774], [-15306122.44897959, 27551020.408163264]]. Seen on
# tf==2.22.0.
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


a = np.array([[8e-05, 0.0002], [-0.0001, 0.0001]], "float64")
cotangent0 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(tf, a, cotangent0)
found = result[1][0]
expected = np.array([[25510204.08163265, -45918367.346938774], [-15306122.44897959, 27551020.408163264]], "float64")
allowed = np.array([[1.5, 1.5], [1.5, 1.5]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
