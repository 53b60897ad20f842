# math.lbeta(x=[1e-09, 1.5]) in float64: the gradient with the script's weights is
# [-1625000000.9972715, -1.5190532720588124e-09], expected [-1625000000.9972715,
# -1.5190535752117065e-09]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.lbeta(x)]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([1e-09, 1.5], "float64")
cotangent0 = np.array(1.625, "float64")
result = program(tf, x, cotangent0)
found = result[1][0]
expected = np.array([-1625000000.9972715, -1.5190535752117065e-09], "float64")
allowed = np.array([6.4e-06, 8.3e-24], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
