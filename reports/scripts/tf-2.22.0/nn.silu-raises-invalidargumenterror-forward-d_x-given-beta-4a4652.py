# nn.silu(x=[0.75, 1.5], beta=[-1.25, 1.125], given='beta') in float64: the forward-mode derivative
# raises InvalidArgumentError after a good forward pass: Input to reshape is a tensor with 2 values,
# but the requested shape has 1 [Op:Reshape] name:. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, beta):
    return [tf.nn.silu(x, beta)]


def tangents(accumulator, targets):
    found = [y if y is None else accumulator.jvp(y) for y in targets]
    return [t if t is None else tf.convert_to_tensor(t) for t in found]


def differentiate(x, beta, d_x):
    sources = [x]
    with tf.autodiff.ForwardAccumulator(sources, [d_x]) as accumulator:
        outputs = op(x, beta)
    return outputs, tangents(accumulator, outputs)


def program(tf, x, beta, d_x):
    return differentiate(*map(tf.constant, [x, beta, d_x]))


x = np.array([0.75, 1.5], "float64")
beta = np.array([-1.25, 1.125], "float64")
d_x = np.array([1.0, 1.0], "float64")
result = program(tf, x, beta, d_x)
