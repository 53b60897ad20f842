# nn.max_pool2d(x=[[[[0.75], [1.5], [-1.25]], [[1.125], [2.125], [-1.625]]]], ksize=2, strides=1,
# padding=[[0, 0], [1, 0], [0, 1], [0, 0]]) in float64: the forward-mode derivative raises
# ValueError after a good forward pass: Attr 'padding' of 'MaxPoolGradGrad' Op passed string
# 'EXPLICIT' not in: "SAME", "VALID". Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.nn.max_pool2d(x, ksize=2, strides=1, padding=[[0, 0], [1, 0], [0, 1], [0, 0]])]


def tangents(accumulator, targets):
    found = [y if y is None else accumulator.jvp(y) for y in targets]
    return [t if t is None else tf.convert_to_tensor(t) for t in found]


def differentiate(x, d_x):
    sources = [x]
    with tf.autodiff.ForwardAccumulator(sources, [d_x]) as accumulator:
        outputs = op(x)
    return outputs, tangents(accumulator, outputs)


def program(tf, x, d_x):
    return differentiate(*map(tf.constant, [x, d_x]))


x = np.array([[[[0.75], [1.5], [-1.25]], [[1.125], [2.125], [-1.625]]]], "float64")
d_x = np.array([[[[1.0], [1.0], [1.0]], [[1.0], [1.0], [1.0]]]], "float64")
result = program(tf, x, d_x)
