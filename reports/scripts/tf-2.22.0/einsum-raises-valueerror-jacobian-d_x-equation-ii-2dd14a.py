# einsum(x=[[0.75, 1.5], [-1.25, 1.125]], y=[], z=[], equation='ii') in float64: the Jacobian raises
# ValueError after a good forward pass: Encountered an exception while vectorizing the jacobian
# computation. Vectorization can be disabled by setting experimental_use_pfor to False. Seen on
# tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, y, z):
    return [tf.einsum('ii', x)]


def differentiate(x, y, z):
    sources = [x]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = op(x, y, z)
    blocks = [tape.jacobian(y, sources, experimental_use_pfor=True) for y in outputs]
    return outputs, [block for row in blocks for block in row]


def program(tf, x, y, z):
    return differentiate(*map(tf.constant, [x, y, z]))


x = np.array([[0.75, 1.5], [-1.25, 1.125]], "float64")
y = np.zeros((0,), "float64")
z = np.zeros((0,), "float64")
result = program(tf, x, y, z)
