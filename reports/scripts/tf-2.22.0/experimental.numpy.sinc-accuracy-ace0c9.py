# experimental.numpy.sinc(x=1e-13) in float64: the gradient with the script's weights is 0.0,
# expected 4.112335167120566e-13. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.experimental.numpy.sinc(x)]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array(1e-13, "float64")
cotangent0 = np.array(-1.25, "float64")
result = program(tf, x, cotangent0)
found = result[1][0]
expected = np.array(4.112335167120566e-13, "float64")
allowed = np.array(2e-27, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
