# clip_by_global_norm(x=[0.75, 2e+20], y=-1.25, limit=1.125) in float64: the gradient for x is
# [5.6249999999999994e-21, 0.0], expected [9.375000000000001e-21, 1.0]. Seen on tf==2.22.0 2.22.0.
import numpy as np
import tensorflow as tf


def op(x, y, limit):
    return list(tf.nest.flatten(tf.clip_by_global_norm([x, y], limit)))


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(x, y, limit, cotangent0, cotangent1, cotangent2):
    sources = [x, y, limit]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, y, limit)
    return outputs, gradient(tape, outputs, sources, [cotangent0, cotangent1, cotangent2])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array([0.75, 2e+20], "float64")
x1 = np.array(-1.25, "float64")
x2 = np.array(1.125, "float64")
x3 = np.array([1.0, 1.0], "float64")
x4 = np.array(1.0, "float64")
x5 = np.array(1.0, "float64")
result = program(tf, x0, x1, x2, x3, x4, x5)
found = result[1][0]
expected = np.array([9.375000000000001e-21, 1.0], "float64")
allowed = np.array([2800000000000.0, 2.8e-08], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
