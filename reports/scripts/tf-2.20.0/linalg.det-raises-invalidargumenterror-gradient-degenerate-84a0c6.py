# linalg.det(a=[[0.75, 0.75], [0.75, 0.75]]) in float64: the gradient raises InvalidArgumentError
# after a good forward pass: Input is not invertible. [Op:MatrixInverse] name:. Seen on tf==2.20.0.
import numpy as np
import tensorflow as tf


def op(a):
    return [tf.linalg.det(a)]


def differentiate(a, cotangent0):
    sources = [a]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, a, cotangent0):
    return differentiate(*map(tf.constant, [a, cotangent0]))


a = np.array([[0.75, 0.75], [0.75, 0.75]], "float64")
cotangent0 = np.array(1.0, "float64")
result = program(tf, a, cotangent0)
