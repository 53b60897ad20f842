# tensor_scatter_nd_update(x=[[0.75, 1.5], [-1.25, 1.125]], updates=[2.125, -1.625],
# indices=np.array([[0, 1], [1, 0]], "int64")) in float64: the Jacobian raises TypeError after a
# good forward pass: Tensors in list passed to 'values' of 'ConcatV2' Op have types [int32, int64]
# that don't all match. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, updates):
    return [tf.tensor_scatter_nd_update(x, np.array([[0, 1], [1, 0]], 'int64'), updates)]


def differentiate(x, updates):
    sources = [x]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = op(x, updates)
    blocks = [tape.jacobian(y, sources, experimental_use_pfor=True) for y in outputs]
    return outputs, [block for row in blocks for block in row]


def program(tf, x, updates):
    return differentiate(*map(tf.constant, [x, updates]))


x = np.array([[0.75, 1.5], [-1.25, 1.125]], "float64")
updates = np.array([2.125, -1.625], "float64")
result = program(tf, x, updates)
