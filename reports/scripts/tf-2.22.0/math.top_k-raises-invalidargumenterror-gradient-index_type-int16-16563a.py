# math.top_k(x=[0.75, 1.5, -1.25], k=2, index_type=tf.int16) in float64: the gradient raises
# InvalidArgumentError after a good forward pass: cannot compute AddV2 as input #1(zero-based) was
# expected to be a int16 tensor but is a int32 tensor [Op:AddV2] name:. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.top_k(x, k=2, index_type=tf.int16).values]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([0.75, 1.5, -1.25], "float64")
cotangent0 = np.array([1.0, 1.0], "float64")
result = program(tf, x, cotangent0)
