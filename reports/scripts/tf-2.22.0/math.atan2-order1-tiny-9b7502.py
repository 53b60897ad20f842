# math.atan2(y=1e-20, x=1e-20) in float32: the gradient for y is inf, expected
# 5.000000158672392e+19. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(y, x):
    return [tf.math.atan2(y, x)]


def differentiate(y, x, cotangent0):
    sources = [y, x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(y, x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, y, x, cotangent0):
    return differentiate(*map(tf.constant, [y, x, cotangent0]))


y = np.array(1e-20, "float32")
x = np.array(1e-20, "float32")
cotangent0 = np.array(1.0, "float32")
result = program(tf, y, x, cotangent0)
found = result[1][0]
expected = np.array(5.000000158672392e+19, "float64")
allowed = np.array(1.7e+16, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
