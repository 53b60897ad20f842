# nn.weighted_moments(x=[7e-21, 1e-20, -1e-20], weights=[1e-20, 2e-20, 2e-20], axes=[0]) in float32:
# the gradient for weights is [0.14, 0.19999999, -0.19999999], expected [0.112, 0.172, -0.228]. Seen
# on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, weights):
    return list(tf.nn.weighted_moments(x, [0], weights))


def differentiate(x, weights, cotangent0, cotangent1):
    sources = [x, weights]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, weights)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0, cotangent1])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, weights, cotangent0, cotangent1):
    return differentiate(*map(tf.constant, [x, weights, cotangent0, cotangent1]))


x = np.array([7e-21, 1e-20, -1e-20], "float32")
weights = np.array([1e-20, 2e-20, 2e-20], "float32")
cotangent0 = np.array(1.0, "float32")
cotangent1 = np.array(1.0, "float32")
result = program(tf, x, weights, cotangent0, cotangent1)
found = result[1][1]
expected = np.array([0.112, 0.172, -0.228], "float64")
allowed = np.array([7.6e-05, 7.6e-05, 7.6e-05], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
