# clip_by_norm(x=[-1e-20, 1.5], limit=1.25) in float64: the gradient with the script's weights for x
# is [-1.3541666666666665, 5.551115123125783e-17], expected [-1.3541666666666667,
# -9.027777777777778e-21]. Seen on tf==2.22.0.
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


x = np.array([-1e-20, 1.5], "float64")
limit = np.array(1.25, "float64")
cotangent0 = np.array([-1.625, -0.5], "float64")
result = program(tf, x, limit, cotangent0)
found = result[1][0]
expected = np.array([-1.3541666666666667, -9.027777777777778e-21], "float64")
allowed = np.array([7.1e-15, 5.3e-35], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
