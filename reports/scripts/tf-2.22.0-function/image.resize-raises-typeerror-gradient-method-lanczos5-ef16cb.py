# image.resize(x=[[[[0.75], [1.5], [-1.25]], [[1.125], [2.125], [-1.625]]]], size=[4, 2],
# method='lanczos5') in float64: the gradient raises TypeError after a good forward pass: Input
# 'original_image' of 'ScaleAndTranslateGrad' Op has type float64 that does not match type float32
# of argument 'grads'. Seen on tf==2.22.0,mode=function 2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.image.resize(x, size=[4, 2], method='lanczos5')]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


@tf.function(autograph=False)
def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array([[[[0.75], [1.5], [-1.25]], [[1.125], [2.125], [-1.625]]]], "float64")
x1 = np.array([[[[1.0], [1.0]], [[1.0], [1.0]], [[1.0], [1.0]], [[1.0], [1.0]]]], "float64")
result = program(tf, x0, x1)
