# nn.max_pool3d(x=[], ksize=2, strides=1, padding='VALID') in float32: the second derivative raises
# InvalidArgumentError after a good forward pass: received empty tensor tensor_in: Tensor<type:
# float shape: [0,2,2,2,1] values: > [Op:MaxPool3DGradGrad] name:. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.nn.max_pool3d(x, ksize=2, strides=1, padding='VALID')]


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


x = np.zeros((0, 2, 2, 2, 1), "float32")
cotangent0 = np.zeros((0, 1, 1, 1, 1), "float32")
d_x = np.zeros((0, 2, 2, 2, 1), "float32")
result = program(tf, x, cotangent0, d_x)
