# nn.local_response_normalization(x=[[[[0.75, 1.5, -1.25]]]]) in float32: the second derivative
# raises LookupError after a good forward pass: gradient registry has no entry for: LRNGrad. Seen on
# tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.nn.local_response_normalization(x)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(x, cotangent0, d_x):
    sources = [x]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(x)
        first = gradient(tape, outputs, sources, [cotangent0])
    return outputs, first, gradient(outer, first, sources, [d_x])


def program(tf, x, cotangent0, d_x):
    return differentiate(*map(tf.constant, [x, cotangent0, d_x]))


x = np.array([[[[0.75, 1.5, -1.25]]]], "float32")
cotangent0 = np.array([[[[1.0, 1.0, 1.0]]]], "float32")
d_x = np.array([[[[1.0, 1.0, 1.0]]]], "float32")
result = program(tf, x, cotangent0, d_x)
