# math.ceil(x=0.75) in float64: the forward-over-forward second derivative raises IndexError after a
# good forward pass: list index out of range. Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.ceil(x)]


def tangents(accumulator, targets):
    found = [y if y is None else accumulator.jvp(y) for y in targets]
    return [t if t is None else tf.convert_to_tensor(t) for t in found]


@tf.function(autograph=False)
def differentiate(x, d_x, e_x):
    sources = [x]
    with tf.autodiff.ForwardAccumulator(sources, [e_x]) as outer:
        with tf.autodiff.ForwardAccumulator(sources, [d_x]) as accumulator:
            outputs = op(x)
        first = tangents(accumulator, outputs)
    return outputs, first, tangents(outer, first)


def program(tf, x, d_x, e_x):
    return differentiate(*map(tf.constant, [x, d_x, e_x]))


x = np.array(0.75, "float64")
d_x = np.array(1.0, "float64")
e_x = np.array(1.0, "float64")
result = program(tf, x, d_x, e_x)
