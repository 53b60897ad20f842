# linalg.svd(a=[[0.75, 2e+20], [-1e+20, 1e+20]]) in float32: the gradient is [[nan, nan], [nan,
# nan]], expected [[0.31622776601683794, 0.9486832980505138], [-0.9486832980505138,
# 0.31622776601683794]]. Seen on tf==2.22.0.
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


a = np.array([[0.75, 2e+20], [-1e+20, 1e+20]], "float32")
cotangent0 = np.array([1.0, 1.0], "float32")
cotangent1 = np.array([[1.0, 1.0], [1.0, 1.0]], "float32")
result = program(tf, a, cotangent0, cotangent1)
found = result[1][0]
expected = np.array([[0.31622776601683794, 0.9486832980505138], [-0.9486832980505138, 0.31622776601683794]], "float64")
allowed = np.array([[1e+17, 0.00083], [0.0014, 0.0014]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
