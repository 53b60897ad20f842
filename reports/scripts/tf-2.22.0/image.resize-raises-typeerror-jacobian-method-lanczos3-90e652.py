# image.resize(x=[[[[0.75], [1.5], [-1.25]], [[1.125], [2.125], [-1.625]]]], size=[4, 2],
# method='lanczos3') in float64: the Jacobian raises TypeError after a good forward pass: Input
# 'original_image' of 'ScaleAndTranslateGrad' Op has type float64 that does not match type float32
# of argument 'grads'. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.image.resize(x, size=[4, 2], method='lanczos3')]


def differentiate(x):
    sources = [x]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = op(x)
    blocks = [tape.jacobian(y, sources, experimental_use_pfor=True) for y in outputs]
    return outputs, [block for row in blocks for block in row]


def program(tf, x):
    return differentiate(*map(tf.constant, [x]))


x = np.array([[[[0.75], [1.5], [-1.25]], [[1.125], [2.125], [-1.625]]]], "float64")
result = program(tf, x)
