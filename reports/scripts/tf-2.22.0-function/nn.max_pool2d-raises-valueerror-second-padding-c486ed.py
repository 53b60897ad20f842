# nn.max_pool2d(x=[[[[0.75], [1.5], [-1.25]], [[1.125], [2.125], [-1.625]]]], ksize=2, strides=1,
# padding=[[0, 0], [1, 0], [0, 1], [0, 0]]) in float64: the second derivative raises ValueError
# after a good forward pass: Attr 'padding' of 'MaxPoolGradGrad' Op passed string 'EXPLICIT' not in:
# "SAME", "VALID". Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.nn.max_pool2d(x, ksize=2, strides=1, padding=[[0, 0], [1, 0], [0, 1], [0, 0]])]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


@tf.function(autograph=False)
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


x = np.array([[[[0.75], [1.5], [-1.25]], [[1.125], [2.125], [-1.625]]]], "float64")
cotangent0 = np.array([[[[1.0], [1.0], [1.0]], [[1.0], [1.0], [1.0]]]], "float64")
d_x = np.array([[[[1.0], [1.0], [1.0]], [[1.0], [1.0], [1.0]]]], "float64")
result = program(tf, x, cotangent0, d_x)
