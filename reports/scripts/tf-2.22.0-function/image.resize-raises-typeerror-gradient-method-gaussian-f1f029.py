# image.resize(x=[[[[0.75], [1.5], [-1.25]], [[1.125], [2.125], [-1.625]]]], size=[4, 2],
# method='gaussian') in float64: the gradient raises TypeError after a good forward pass: Input
# 'original_image' of 'ScaleAndTranslateGrad' Op has type float64 that does not match type float32
# of argument 'grads'. Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.image.resize(x, size=[4, 2], method='gaussian')]


@tf.function(autograph=False)
def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([[[[0.75], [1.5], [-1.25]], [[1.125], [2.125], [-1.625]]]], "float64")
cotangent0 = np.array([[[[1.0], [1.0]], [[1.0], [1.0]], [[1.0], [1.0]], [[1.0], [1.0]]]], "float64")
result = program(tf, x, cotangent0)
