# math.zeta(x=1.5, q=0.75) in float64: the gradient for x is None, expected -3.5453498827440075.
# Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, q):
    return [tf.math.zeta(x, q)]


def differentiate(x, q, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, q)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, q, cotangent0):
    return differentiate(*map(tf.constant, [x, q, cotangent0]))


x = np.array(1.5, "float64")
q = np.array(0.75, "float64")
cotangent0 = np.array(1.0, "float64")
result = program(tf, x, q, cotangent0)
found = result[1][0]
expected = np.array(-3.5453498827440075, "float64")
allowed = np.array(8.2e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
