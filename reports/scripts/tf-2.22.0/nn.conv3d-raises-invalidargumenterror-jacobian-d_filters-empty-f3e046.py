# nn.conv3d(x=[], filters=[[[[[0.75]], [[1.5]]]], [[[[-1.25]], [[1.125]]]]], strides=[1, 1, 1, 1,
# 1], padding='VALID') in float64: the Jacobian raises InvalidArgumentError after a good forward
# pass: Tried to stack elements of an empty list with non-fully-defined element_shape: [?,?,?,?,?].
# Seen on tf==2.22.0 2.22.0.
import numpy as np
import tensorflow as tf


def op(x, filters):
    return [tf.nn.conv3d(x, filters, strides=[1, 1, 1, 1, 1], padding='VALID')]


def differentiate(x, filters):
    sources = [filters]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = op(x, filters)
    blocks = [tape.jacobian(y, sources, experimental_use_pfor=True) for y in outputs]
    return outputs, [block for row in blocks for block in row]


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.zeros((0, 2, 1, 2, 1), "float64")
x1 = np.array([[[[[0.75]], [[1.5]]]], [[[[-1.25]], [[1.125]]]]], "float64")
result = program(tf, x0, x1)
