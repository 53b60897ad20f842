# math.betainc(a=0.75, b=1.5, x=0.875) in float64: the gradient for b is None, expected
# 0.06911603374787356. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a, b, x):
    return [tf.math.betainc(a, b, x)]


def differentiate(a, b, x, cotangent0):
    sources = [b]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a, b, x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, a, b, x, cotangent0):
    return differentiate(*map(tf.constant, [a, b, x, cotangent0]))


a = np.array(0.75, "float64")
b = np.array(1.5, "float64")
x = np.array(0.875, "float64")
cotangent0 = np.array(1.0, "float64")
result = program(tf, a, b, x, cotangent0)
found = result[1][0]
expected = np.array(0.06911603374787356, "float64")
allowed = np.array(1e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
