# tensor_scatter_nd_min(x=[0.75, 1.5, -1.25], updates=[1.125, 2.125], indices=np.array([[2], [0]],
# "int32")) in float64: the forward-over-reverse second derivative raises AttributeError after a
# good forward pass: 'IndexedSlices' object has no attribute '_id'. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, updates):
    return [tf.tensor_scatter_nd_min(x, np.array([[2], [0]], 'int32'), updates)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def tangents(accumulator, targets):
    found = [y if y is None else accumulator.jvp(y) for y in targets]
    return [t if t is None else tf.convert_to_tensor(t) for t in found]


def differentiate(x, updates, cotangent0, d_x):
    sources = [x]
    with tf.autodiff.ForwardAccumulator(sources, [d_x]) as outer:
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(x, updates)
        first = gradient(tape, outputs, sources, [cotangent0])
    return outputs, first, tangents(outer, first)


def program(tf, x, updates, cotangent0, d_x):
    return differentiate(*map(tf.constant, [x, updates, cotangent0, d_x]))


x = np.array([0.75, 1.5, -1.25], "float64")
updates = np.array([1.125, 2.125], "float64")
cotangent0 = np.array([1.0, 1.0, 1.0], "float64")
d_x = np.array([1.0, 1.0, 1.0], "float64")
result = program(tf, x, updates, cotangent0, d_x)
