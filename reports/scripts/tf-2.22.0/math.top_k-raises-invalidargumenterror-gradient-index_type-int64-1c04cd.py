# math.top_k(x=[0.75, 1.5, -1.25], k=2, index_type=tf.int64) in float64: the gradient raises
# InvalidArgumentError after a good forward pass: cannot compute AddV2 as input #1(zero-based) was
# expected to be a int64 tensor but is a int32 tensor [Op:AddV2] name:. Seen on tf==2.22.0 2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.top_k(x, k=2, index_type=tf.int64).values]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array([0.75, 1.5, -1.25], "float64")
x1 = np.array([1.0, 1.0], "float64")
result = program(tf, x0, x1)
