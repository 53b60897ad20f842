# nn.dilation2d(x=[[[[0.75], [1.5], [-1.25]]]], filters=[[[1.125], [2.125]]], strides=[1, 1, 1, 1],
# padding='VALID', dilations=[1, 1, 1, 1]) in float64: the forward-mode derivative raises
# LookupError after a good forward pass: gradient registry has no entry for:
# Dilation2DBackpropFilter. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, filters):
    return [tf.nn.dilation2d(x, filters, [1, 1, 1, 1], 'VALID', 'NHWC', [1, 1, 1, 1])]


def tangents(accumulator, targets):
    found = [y if y is None else accumulator.jvp(y) for y in targets]
    return [t if t is None else tf.convert_to_tensor(t) for t in found]


def differentiate(x, filters, d_x):
    sources = [x]
    with tf.autodiff.ForwardAccumulator(sources, [d_x]) as accumulator:
        outputs = op(x, filters)
    return outputs, tangents(accumulator, outputs)


def program(tf, x, filters, d_x):
    return differentiate(*map(tf.constant, [x, filters, d_x]))


x = np.array([[[[0.75], [1.5], [-1.25]]]], "float64")
filters = np.array([[[1.125], [2.125]]], "float64")
d_x = np.array([[[[1.0], [1.0], [1.0]]]], "float64")
result = program(tf, x, filters, d_x)
