# nn.silu(x=[0.75, 1.5], beta=[-1.25, 1.125], given='beta') in float64: the Jacobian without pfor
# raises ValueError after a good forward pass: Tensor's shape (2,) is not compatible with supplied
# shape (2, 2). Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, beta):
    return [tf.nn.silu(x, beta)]


def differentiate(x, beta):
    sources = [beta]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = op(x, beta)
    blocks = [tape.jacobian(y, sources, experimental_use_pfor=False) for y in outputs]
    return outputs, [block for row in blocks for block in row]


def program(tf, x, beta):
    return differentiate(*map(tf.constant, [x, beta]))


x = np.array([0.75, 1.5], "float64")
beta = np.array([-1.25, 1.125], "float64")
result = program(tf, x, beta)
