# math.top_k(x=[0.0, 0.0, -1.25], k=2) in float64: the gradient with the script's weights is [0.75,
# 1.125, 0.0] by convention: the one-sided derivatives of order 1 differ there. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.top_k(x, k=2).values]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([0.0, 0.0, -1.25], "float64")
cotangent0 = np.array([0.75, 1.125], "float64")
result = program(tf, x, cotangent0)
# No answer is the right one. This fails for as long as the same one is given.
choice = [np.array([0.75, 1.125, 0.0], "float64")]
found = [0 if g is None else g for g in result[1]]
found = [np.asarray(g).astype(complex) for g in found]
same = [np.allclose(g, c, rtol=0.01, equal_nan=True) for g, c in zip(found, choice)]
assert not all(same), f"the convention is {found}"
