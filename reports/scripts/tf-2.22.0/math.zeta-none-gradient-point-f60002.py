# math.zeta(x=1.5, q=1.0) in float32: the gradient with the script's weights for x is None, expected
# -5.898359606146652. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, q):
    return [tf.math.zeta(x, q)]


def differentiate(x, q, cotangent0):
    sources = [x, q]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, q)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, q, cotangent0):
    return differentiate(*map(tf.constant, [x, q, cotangent0]))


x = np.array(1.5, "float32")
q = np.array(1.0, "float32")
cotangent0 = np.array(1.5, "float32")
result = program(tf, x, q, cotangent0)
found = result[1][0]
expected = np.array(-5.898359606146652, "float64")
allowed = np.array(0.0029, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
