# gather_nd(x=[[0.75, 1.5], [-1.25, 1.125], [2.125, -1.625]], indices=np.array([2, 1], "int32")) in
# float64: the Jacobian raises ValueError after a good forward pass: Encountered an exception while
# vectorizing the jacobian computation. Vectorization can be disabled by setting
# experimental_use_pfor to False. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.gather_nd(x, indices=np.array([2, 1], 'int32'))]


def differentiate(x):
    sources = [x]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = op(x)
    blocks = [tape.jacobian(y, sources, experimental_use_pfor=True) for y in outputs]
    return outputs, [block for row in blocks for block in row]


def program(tf, x):
    return differentiate(*map(tf.constant, [x]))


x = np.array([[0.75, 1.5], [-1.25, 1.125], [2.125, -1.625]], "float64")
result = program(tf, x)
