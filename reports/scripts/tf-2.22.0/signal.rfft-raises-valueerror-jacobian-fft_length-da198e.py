# signal.rfft(x=[0.75, 1.5, -1.25], fft_length=[2]) in float64: the Jacobian raises ValueError after
# a good forward pass: Encountered an exception while vectorizing the jacobian computation.
# Vectorization can be disabled by setting experimental_use_pfor to False. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.signal.rfft(x, fft_length=[2])]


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
