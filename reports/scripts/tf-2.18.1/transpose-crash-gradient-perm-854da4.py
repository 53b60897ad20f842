# transpose: the process was ended by signal 6 (Aborted): 2026-12-25 19:40:57.050754: F
# tensorflow/core/framework/tensor_shape.cc:356] Check failed: d >= 0 (0 vs. -1). Seen on
# tf==2.18.1.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.transpose(x, perm=[-1, 0, 1])]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([[[0.75, 1.5, -1.25]], [[1.125, 2.125, -1.625]]], "float64")
cotangent0 = np.array([[[1.0], [1.0]], [[1.0], [1.0]], [[1.0], [1.0]]], "float64")
result = program(tf, x, cotangent0)
