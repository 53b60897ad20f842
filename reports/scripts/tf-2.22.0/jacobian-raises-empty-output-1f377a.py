# batch_to_space(x=[[[0.75]], [[1.5]]], block_shape=[2], crops=[[1, 1]]) in float64: the Jacobian
# raises InvalidArgumentError after a good forward pass: Input to reshape is a tensor with 2 values,
# but the requested shape has 0. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.batch_to_space(x, block_shape=[2], crops=[[1, 1]])]


def differentiate(x):
    sources = [x]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = op(x)
    blocks = [tape.jacobian(y, sources, experimental_use_pfor=True) for y in outputs]
    return outputs, [block for row in blocks for block in row]


def program(tf, x):
    return differentiate(*map(tf.constant, [x]))


x = np.array([[[0.75]], [[1.5]]], "float64")
result = program(tf, x)
