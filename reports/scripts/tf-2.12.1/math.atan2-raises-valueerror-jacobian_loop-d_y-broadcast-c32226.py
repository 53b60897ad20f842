# math.atan2(y=0.75, x=[1.5, -1.25]) in float64: the Jacobian without pfor raises ValueError after a
# good forward pass: Tensor's shape (2, 2) is not compatible with supplied shape (2,). Seen on
# tf==2.12.1.
import numpy as np
import tensorflow as tf


def op(y, x):
    return [tf.math.atan2(y, x)]


def differentiate(y, x):
    sources = [y]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = op(y, x)
    blocks = [tape.jacobian(y, sources, experimental_use_pfor=False) for y in outputs]
    return outputs, [block for row in blocks for block in row]


def program(tf, y, x):
    return differentiate(*map(tf.constant, [y, x]))


y = np.array(0.75, "float64")
x = np.array([1.5, -1.25], "float64")
result = program(tf, y, x)
