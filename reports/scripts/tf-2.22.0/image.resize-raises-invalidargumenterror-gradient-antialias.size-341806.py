# image.resize(x=[[[[0.75], [1.5]], [[-1.25], [1.125]], [[2.125], [-1.625]], [[0.875], [2.375]],
# [[-1.375], [0.625]]]], size=[2, 1], method='bilinear', antialias=True) in float64: the gradient
# raises InvalidArgumentError after a good forward pass: cannot compute ScaleAndTranslateGrad as
# input #1(zero-based) was expected to be a float tensor but is a double tensor
# [Op:ScaleAndTranslateGrad] name:. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.image.resize(x, size=[2, 1], method='bilinear', antialias=True)]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([[[[0.75], [1.5]], [[-1.25], [1.125]], [[2.125], [-1.625]], [[0.875], [2.375]], [[-1.375], [0.625]]]], "float64")
cotangent0 = np.array([[[[1.0]], [[1.0]]]], "float64")
result = program(tf, x, cotangent0)
