# nn.dilation2d(x=[[[[0.0], [0.0], [0.0]]]], filters=[[[0.0], [0.0]]], strides=[1, 1, 1, 1],
# padding='VALID', dilations=[1, 1, 1, 1]) in float64: the gradient with the script's weights is
# [[[[-1.375], [-0.75], [0.0]]]], [[[-2.125], [0.0]]] by convention: the one-sided derivatives of
# order 1 differ there. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, filters):
    return [tf.nn.dilation2d(x, filters, [1, 1, 1, 1], 'VALID', 'NHWC', [1, 1, 1, 1])]


def differentiate(x, filters, cotangent0):
    sources = [x, filters]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, filters)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, filters, cotangent0):
    return differentiate(*map(tf.constant, [x, filters, cotangent0]))


x = np.array([[[[0.0], [0.0], [0.0]]]], "float64")
filters = np.array([[[0.0], [0.0]]], "float64")
cotangent0 = np.array([[[[-1.375], [-0.75]]]], "float64")
result = program(tf, x, filters, cotangent0)
# No answer is the right one. This fails for as long as the same one is given.
choice = [np.array([[[[-1.375], [-0.75], [0.0]]]], "float64"), np.array([[[-2.125], [0.0]]], "float64")]
found = [0 if g is None else g for g in result[1]]
found = [np.asarray(g).astype(complex) for g in found]
same = [np.allclose(g, c, rtol=0.01, equal_nan=True) for g, c in zip(found, choice)]
assert not all(same), f"the convention is {found}"
