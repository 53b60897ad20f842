# math.top_k(x=[0.75, 1.5, -1.25], k=2, index_type=tf.int16) in float64: the Jacobian raises
# TypeError after a good forward pass: Input 'y' of 'AddV2' Op has type int32 that does not match
# type int16 of argument 'x'. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.top_k(x, k=2, index_type=tf.int16).values]


def differentiate(x):
    sources = [x]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = op(x)
    blocks = [tape.jacobian(y, sources, experimental_use_pfor=True) for y in outputs]
    return outputs, [block for row in blocks for block in row]


def program(tf, x):
    return differentiate(*map(tf.constant, [x]))


x = np.array([0.75, 1.5, -1.25], "float64")
result = program(tf, x)
