# nn.l2_normalize(x=[1e+20, 1.5], epsilon=[]) in float64: the gradient with the script's weights for
# x is [0.0, -1.375e-20], expected [2.0625000000000003e-40, -1.375e-20]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, epsilon):
    return [tf.nn.l2_normalize(x, None)]


def differentiate(x, epsilon, cotangent0):
    sources = [x, epsilon]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, epsilon)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, epsilon, cotangent0):
    return differentiate(*map(tf.constant, [x, epsilon, cotangent0]))


x = np.array([1e+20, 1.5], "float64")
epsilon = np.zeros((0,), "float64")
cotangent0 = np.array([-1.75, -1.375], "float64")
result = program(tf, x, epsilon, cotangent0)
found = result[1][0]
expected = np.array([2.0625000000000003e-40, -1.375e-20], "float64")
allowed = np.array([1.3e-54, 5.8e-35], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
