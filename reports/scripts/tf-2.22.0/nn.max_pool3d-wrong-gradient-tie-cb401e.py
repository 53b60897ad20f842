# nn.max_pool3d(x=[[[[[0.75], [1.5]]], [[[-1.25], [1.5]]]]], ksize=[2, 1, 2], strides=1,
# padding='VALID') in float32: the gradient is [[[[[0.0], [1.0]]], [[[0.0], [1.0]]]]], which is no
# subgradient: it should be from 0.999 to 1.001 along [[[[[0.0], [1.0]]], [[[0.0], [1.0]]]]]. Seen
# on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.nn.max_pool3d(x, ksize=[2, 1, 2], strides=1, padding='VALID')]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([[[[[0.75], [1.5]]], [[[-1.25], [1.5]]]]], "float32")
cotangent0 = np.array([[[[[1.0]]]]], "float32")
result = program(tf, x, cotangent0)
direction = [np.array([[[[[0.0], [1.0]]], [[[0.0], [1.0]]]]], "float64")]
pairs = [(g, d) for g, d in zip(result[1], direction) if g is not None]
slope = sum(np.vdot(d, np.asarray(g).astype(complex)).real for g, d in pairs)
assert 0.9989641990509963 <= slope <= 1.0010358009490037, slope
