# math.reduce_euclidean_norm(x=[7e-21, 1e-20, -1e-20]) in float32: the gradient is [0.0, 0.0, 0.0],
# expected [0.44360697536713456, 0.6337242505244779, -0.6337242505244779]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.real(tf.math.reduce_euclidean_norm(x))]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([7e-21, 1e-20, -1e-20], "float32")
cotangent0 = np.array(1.0, "float32")
result = program(tf, x, cotangent0)
found = result[1][0]
expected = np.array([0.44360697536713456, 0.6337242505244779, -0.6337242505244779], "float64")
allowed = np.array([0.00021, 0.00021, 0.00021], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
