# nn.dilation2d(x=[[[[0.75], [1.5], [-1.25]]]], filters=[[[1.125], [2.125]]], strides=[1, 1, 1, 1],
# padding='VALID', dilations=[1, 1, 1, 1]) in float64: the second derivative with the script's
# weights raises LookupError after a good forward pass: gradient registry has no entry for:
# Dilation2DBackpropFilter. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, filters):
    return [tf.nn.dilation2d(x, filters, [1, 1, 1, 1], 'VALID', 'NHWC', [1, 1, 1, 1])]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(x, filters, cotangent0, d_x, d_filters):
    sources = [x, filters]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(x, filters)
        first = gradient(tape, outputs, sources, [cotangent0])
    return outputs, first, gradient(outer, first, sources, [d_x, d_filters])


def program(tf, x, filters, cotangent0, d_x, d_filters):
    return differentiate(*map(tf.constant, [x, filters, cotangent0, d_x, d_filters]))


x = np.array([[[[0.75], [1.5], [-1.25]]]], "float64")
filters = np.array([[[1.125], [2.125]]], "float64")
cotangent0 = np.array([[[[2.0], [-1.5]]]], "float64")
d_x = np.array([[[[1.0], [1.5], [0.875]]]], "float64")
d_filters = np.array([[[0.5], [1.375]]], "float64")
result = program(tf, x, filters, cotangent0, d_x, d_filters)
