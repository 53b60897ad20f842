# linalg.svd(a=[[8e-05, 0.0002], [-0.0001, 0.0001]]) in float64: the gradient is
# [[4419.842752177848, -4159.31326492398], [3405.0263629258598, 8191.277262168451]], expected
# [[4419.877469123045, -4159.345946003965], [3405.053118549411, 8191.341606395812]]. Seen on
# tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    return list((lambda s, u, v: (s, tf.matmul(u[..., :s.shape[-1]] * (np.arange(s.shape[-1]) + 1.0), v[..., :s.shape[-1]], adjoint_b=True)))(*tf.linalg.svd(a)))


def differentiate(a, cotangent0, cotangent1):
    sources = [a]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0, cotangent1])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, a, cotangent0, cotangent1):
    return differentiate(*map(tf.constant, [a, cotangent0, cotangent1]))


a = np.array([[8e-05, 0.0002], [-0.0001, 0.0001]], "float64")
cotangent0 = np.array([1.0, 1.0], "float64")
cotangent1 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(tf, a, cotangent0, cotangent1)
found = result[1][0]
expected = np.array([[4419.877469123045, -4159.345946003965], [3405.053118549411, 8191.341606395812]], "float64")
allowed = np.array([[0.00019, 0.00019], [0.00019, 0.00019]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
