# math.reduce_std(x=[[0.75], [1.5]], axis=1) in float64: the gradient is [[nan], [nan]], expected
# [[0.0], [0.0]]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.reduce_std(x, axis=1)]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([[0.75], [1.5]], "float64")
cotangent0 = np.array([1.0, 1.0], "float64")
result = program(tf, x, cotangent0)
found = result[1][0]
expected = np.array([[0.0], [0.0]], "float64")
allowed = np.array([[9.5e-293], [9.5e-293]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
