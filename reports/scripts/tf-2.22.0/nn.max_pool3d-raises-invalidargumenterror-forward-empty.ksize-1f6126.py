# nn.max_pool3d(x=[], ksize=2, strides=1, padding='VALID') in float32: the forward-mode derivative
# raises InvalidArgumentError after a good forward pass: received empty tensor tensor_in:
# Tensor<type: float shape: [0,2,2,2,1] values: >. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.nn.max_pool3d(x, ksize=2, strides=1, padding='VALID')]


def tangents(accumulator, targets):
    found = [y if y is None else accumulator.jvp(y) for y in targets]
    return [t if t is None else tf.convert_to_tensor(t) for t in found]


def differentiate(x, d_x):
    sources = [x]
    with tf.autodiff.ForwardAccumulator(sources, [d_x]) as accumulator:
        outputs = op(x)
    return outputs, tangents(accumulator, outputs)


def program(tf, x, d_x):
    return differentiate(*map(tf.constant, [x, d_x]))


x = np.zeros((0, 2, 2, 2, 1), "float32")
d_x = np.zeros((0, 2, 2, 2, 1), "float32")
result = program(tf, x, d_x)
