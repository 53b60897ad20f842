# linalg.det(a=[[0.75, 0.75], [0.75, 0.75]]) in float64: the gradient raises InvalidArgumentError
# after a good forward pass: Input is not invertible. [Op:MatrixInverse] name:. Seen on tf==2.20.0
# 2.20.0.
import numpy as np
import tensorflow as tf


def op(a):
    return [tf.linalg.det(a)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(a, cotangent0):
    sources = [a]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array([[0.75, 0.75], [0.75, 0.75]], "float64")
x1 = np.array(1.0, "float64")
result = program(tf, x0, x1)
