# clip_by_global_norm(x=[0.75, 2e+20], y=-1.25, limit=1.125) in float64: the gradient for x is
# [5.6249999999999994e-21, 0.0], expected [9.375000000000001e-21, 1.0]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, y, limit):
    return list(tf.nest.flatten(tf.clip_by_global_norm([x, y], limit)))


def differentiate(x, y, limit, cotangent0, cotangent1, cotangent2):
    sources = [x, y, limit]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, y, limit)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0, cotangent1, cotangent2])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, y, limit, cotangent0, cotangent1, cotangent2):
    return differentiate(*map(tf.constant, [x, y, limit, cotangent0, cotangent1, cotangent2]))


x = np.array([0.75, 2e+20], "float64")
y = np.array(-1.25, "float64")
limit = np.array(1.125, "float64")
cotangent0 = np.array([1.0, 1.0], "float64")
cotangent1 = np.array(1.0, "float64")
cotangent2 = np.array(1.0, "float64")
result = program(tf, x, y, limit, cotangent0, cotangent1, cotangent2)
found = result[1][0]
expected = np.array([9.375000000000001e-21, 1.0], "float64")
allowed = np.array([2800000000000.0, 2.8e-08], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
