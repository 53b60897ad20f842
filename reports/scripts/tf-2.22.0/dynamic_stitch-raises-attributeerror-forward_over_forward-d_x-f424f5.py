# dynamic_stitch(x=[0.75, 1.5], y=[-1.25], indices=[np.array([2, 0], "int32"), np.array([1],
# "int32")]) in float64: the forward-over-forward second derivative raises AttributeError after a
# good forward pass: 'IndexedSlices' object has no attribute '_id'. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, y):
    return [tf.dynamic_stitch([np.array([2, 0], 'int32'), np.array([1], 'int32')], [x, y])]


def tangents(accumulator, targets):
    found = [y if y is None else accumulator.jvp(y) for y in targets]
    return [t if t is None else tf.convert_to_tensor(t) for t in found]


def differentiate(x, y, d_x, e_x):
    sources = [x]
    with tf.autodiff.ForwardAccumulator(sources, [e_x]) as outer:
        with tf.autodiff.ForwardAccumulator(sources, [d_x]) as accumulator:
            outputs = op(x, y)
        first = tangents(accumulator, outputs)
    return outputs, first, tangents(outer, first)


def program(tf, x, y, d_x, e_x):
    return differentiate(*map(tf.constant, [x, y, d_x, e_x]))


x = np.array([0.75, 1.5], "float64")
y = np.array([-1.25], "float64")
d_x = np.array([1.0, 1.0], "float64")
e_x = np.array([1.0, 1.0], "float64")
result = program(tf, x, y, d_x, e_x)
