# math.atan2(y=[0.75, 1.5], x=-1.25) in float64: the gradient for x is float64[2], expected
# float64[]. Seen on tf==2.12.1.
import numpy as np
import tensorflow as tf


def op(y, x):
    return [tf.math.atan2(y, x)]


def differentiate(y, x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(y, x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, y, x, cotangent0):
    return differentiate(*map(tf.constant, [y, x, cotangent0]))


y = np.array([0.75, 1.5], "float64")
x = np.array(-1.25, "float64")
cotangent0 = np.array([1.0, 1.0], "float64")
result = program(tf, y, x, cotangent0)
found = result[1][0]
form = (np.asarray(found).dtype.name, np.asarray(found).shape)
assert form == ('float64', ()), form
