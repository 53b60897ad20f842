# nn.conv2d(x=[[[[0.75], [1.5], [-1.25]], [[1.125], [2.125], [-1.625]]]], filters=[[[[0.875,
# 2.375]], [[-1.375, 0.625]]], [[[1.875, -0.375]], [[2.3125, 1.0625]]]], strides=[2, 1],
# padding=[[0, 0], [1, 0], [0, 1], [0, 0]]) in float64: the Jacobian raises InvalidArgumentError
# after a good forward pass: explicit_paddings attribute must contain 8 values, but got: 0. Seen on
# tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, filters):
    return [tf.nn.conv2d(x, filters, strides=[2, 1], padding=[[0, 0], [1, 0], [0, 1], [0, 0]])]


def differentiate(x, filters):
    sources = [filters]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = op(x, filters)
    blocks = [tape.jacobian(y, sources, experimental_use_pfor=True) for y in outputs]
    return outputs, [block for row in blocks for block in row]


def program(tf, x, filters):
    return differentiate(*map(tf.constant, [x, filters]))


x = np.array([[[[0.75], [1.5], [-1.25]], [[1.125], [2.125], [-1.625]]]], "float64")
filters = np.array([[[[0.875, 2.375]], [[-1.375, 0.625]]], [[[1.875, -0.375]], [[2.3125, 1.0625]]]], "float64")
result = program(tf, x, filters)
