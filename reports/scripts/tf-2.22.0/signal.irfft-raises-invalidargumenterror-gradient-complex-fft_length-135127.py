# signal.irfft(x=[complex(0.75, 1.125), complex(1.5, 2.125), complex(-1.25, -1.625)],
# fft_length=[2]) in complex128: the gradient raises InvalidArgumentError after a good forward pass:
# Incompatible shapes: [2] vs. [3] [Op:Mul] name:. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.signal.irfft(x, fft_length=[2])]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([complex(0.75, 1.125), complex(1.5, 2.125), complex(-1.25, -1.625)], "complex128")
cotangent0 = np.array([1.0, 1.0], "float64")
result = program(tf, x, cotangent0)
