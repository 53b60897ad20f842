# nn.silu(x=[0.75, 1.5], beta=[-1.25, 1.125], given='beta') in float64: the gradient for beta is
# float64[], expected float64[2]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, beta):
    return [tf.nn.silu(x, beta)]


def differentiate(x, beta, cotangent0):
    sources = [beta]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, beta)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, beta, cotangent0):
    return differentiate(*map(tf.constant, [x, beta, cotangent0]))


x = np.array([0.75, 1.5], "float64")
beta = np.array([-1.25, 1.125], "float64")
cotangent0 = np.array([1.0, 1.0], "float64")
result = program(tf, x, beta, cotangent0)
found = result[1][0]
form = (np.asarray(found).dtype.name, np.asarray(found).shape)
assert form == ('float64', (2,)), form
