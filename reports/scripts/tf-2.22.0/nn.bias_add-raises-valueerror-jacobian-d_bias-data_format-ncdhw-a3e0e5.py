# nn.bias_add(x=[[[[[0.75, 1.5], [-1.25, 1.125]]], [[[2.125, -1.625], [0.875, 2.375]]]]],
# bias=[-1.375, 0.625], data_format='NCDHW') in float64: the Jacobian raises ValueError after a good
# forward pass: Encountered an exception while vectorizing the jacobian computation. Vectorization
# can be disabled by setting experimental_use_pfor to False. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, bias):
    return [tf.nn.bias_add(x, bias, data_format='NCDHW')]


def differentiate(x, bias):
    sources = [bias]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = op(x, bias)
    blocks = [tape.jacobian(y, sources, experimental_use_pfor=True) for y in outputs]
    return outputs, [block for row in blocks for block in row]


def program(tf, x, bias):
    return differentiate(*map(tf.constant, [x, bias]))


x = np.array([[[[[0.75, 1.5], [-1.25, 1.125]]], [[[2.125, -1.625], [0.875, 2.375]]]]], "float64")
bias = np.array([-1.375, 0.625], "float64")
result = program(tf, x, bias)
