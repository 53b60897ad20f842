# clip_by_norm(x=[0.75, 1.5], limit=1e+20) in float32: the second derivative for limit is 2e-20,
# expected 0.0. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, limit):
    return [tf.clip_by_norm(x, limit)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(x, limit, cotangent0, d_x, d_limit):
    sources = [x, limit]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(x, limit)
        first = gradient(tape, outputs, sources, [cotangent0])
    return outputs, first, gradient(outer, first, sources, [d_x, d_limit])


def program(tf, x, limit, cotangent0, d_x, d_limit):
    return differentiate(*map(tf.constant, [x, limit, cotangent0, d_x, d_limit]))


x = np.array([0.75, 1.5], "float32")
limit = np.array(1e+20, "float32")
cotangent0 = np.array([1.0, 1.0], "float32")
d_x = np.array([1.0, 1.0], "float32")
d_limit = np.array(1.0, "float32")
result = program(tf, x, limit, cotangent0, d_x, d_limit)
found = result[2][1]
expected = np.array(0.0, "float64")
allowed = np.array(1.1e-23, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
