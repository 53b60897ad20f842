# math.betainc(a=0.75, b=1.5, x=0.875) in float32: the gradient with the script's weights for a is
# None, expected 0.06189543538522132. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a, b, x):
    return [tf.math.betainc(a, b, x)]


def differentiate(a, b, x, cotangent0):
    sources = [a, b, x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a, b, x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, a, b, x, cotangent0):
    return differentiate(*map(tf.constant, [a, b, x, cotangent0]))


a = np.array(0.75, "float32")
b = np.array(1.5, "float32")
x = np.array(0.875, "float32")
cotangent0 = np.array(-1.25, "float32")
result = program(tf, a, b, x, cotangent0)
found = result[1][0]
expected = np.array(0.06189543538522132, "float64")
allowed = np.array(0.00042, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
