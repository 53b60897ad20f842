# math.top_k(x=[0.75, 1.5, -1.25], k=2, index_type=tf.int16) in float64: the forward-mode derivative
# raises TypeError after a good forward pass: Input 'y' of 'AddV2' Op has type int32 that does not
# match type int16 of argument 'x'. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.top_k(x, k=2, index_type=tf.int16).values]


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


x = np.array([0.75, 1.5, -1.25], "float64")
d_x = np.array([1.0, 1.0, 1.0], "float64")
result = program(tf, x, d_x)
