# linalg.pinv(a=[[8000000000.0, 20000000000.0], [-10000000000.0, 10000000000.0]]) in float32: the
# gradient is [[6.1178327e-22, -2.8788436e-21], [-2.96888e-21, -5.577614e-22]], expected
# [[2.551020408163265e-21, -4.591836734693877e-21], [-1.5306122448979591e-21,
# 2.7551020408163264e-21]]. Seen on tf==2.22.0.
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


a = np.array([[8000000000.0, 20000000000.0], [-10000000000.0, 10000000000.0]], "float32")
cotangent0 = np.array([[1.0, 1.0], [1.0, 1.0]], "float32")
result = program(tf, a, cotangent0)
found = result[1][0]
expected = np.array([[2.551020408163265e-21, -4.591836734693877e-21], [-1.5306122448979591e-21, 2.7551020408163264e-21]], "float64")
allowed = np.array([[1.1e-23, 6.4e-24], [9.2e-24, 9.2e-24]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
