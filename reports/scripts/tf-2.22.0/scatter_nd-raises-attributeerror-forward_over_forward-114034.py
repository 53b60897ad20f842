# scatter_nd(updates=[0.75, 1.5], indices=np.array([[2], [0]], "int32"), shape=[3]) in float64: the
# forward-over-forward second derivative raises AttributeError after a good forward pass:
# 'IndexedSlices' object has no attribute '_id'. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(updates):
    return [tf.scatter_nd(np.array([[2], [0]], 'int32'), updates, [3])]


def tangents(accumulator, targets):
    found = [y if y is None else accumulator.jvp(y) for y in targets]
    return [t if t is None else tf.convert_to_tensor(t) for t in found]


def differentiate(updates, d_updates, e_updates):
    sources = [updates]
    with tf.autodiff.ForwardAccumulator(sources, [e_updates]) as outer:
        with tf.autodiff.ForwardAccumulator(sources, [d_updates]) as accumulator:
            outputs = op(updates)
        first = tangents(accumulator, outputs)
    return outputs, first, tangents(outer, first)


def program(tf, updates, d_updates, e_updates):
    return differentiate(*map(tf.constant, [updates, d_updates, e_updates]))


updates = np.array([0.75, 1.5], "float64")
d_updates = np.array([1.0, 1.0], "float64")
e_updates = np.array([1.0, 1.0], "float64")
result = program(tf, updates, d_updates, e_updates)
