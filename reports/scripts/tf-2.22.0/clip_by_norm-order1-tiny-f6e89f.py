# clip_by_norm(x=[7e-21, 1e-20], limit=1e-20) in float32: the gradient for x is [1.0, 1.0], expected
# [0.16494602426557858, -0.11546221698590503]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, limit):
    return [tf.clip_by_norm(x, limit)]


def differentiate(x, limit, cotangent0):
    sources = [x, limit]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, limit)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, limit, cotangent0):
    return differentiate(*map(tf.constant, [x, limit, cotangent0]))


x = np.array([7e-21, 1e-20], "float32")
limit = np.array(1e-20, "float32")
cotangent0 = np.array([1.0, 1.0], "float32")
result = program(tf, x, limit, cotangent0)
found = result[1][0]
expected = np.array([0.16494602426557858, -0.11546221698590503], "float64")
allowed = np.array([0.00031, 0.00031], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
