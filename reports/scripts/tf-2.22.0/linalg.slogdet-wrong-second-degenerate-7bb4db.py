# linalg.slogdet(a=[[0.75, 0.0], [0.0, 0.75]]) in float64: the second derivative is
# [[-1.7777777777777777, 0.0], [0.0, -1.7777777777777777]], expected [[-1.7777777777777777,
# -1.7777777777777777], [-1.7777777777777777, -1.7777777777777777]]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    return list(tuple(tf.linalg.slogdet(a)))


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(a, cotangent0, cotangent1, d_a):
    sources = [a]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(a)
        first = gradient(tape, outputs, sources, [cotangent0, cotangent1])
    return outputs, first, gradient(outer, first, sources, [d_a])


def program(tf, a, cotangent0, cotangent1, d_a):
    return differentiate(*map(tf.constant, [a, cotangent0, cotangent1, d_a]))


a = np.array([[0.75, 0.0], [0.0, 0.75]], "float64")
cotangent0 = np.array(1.0, "float64")
cotangent1 = np.array(1.0, "float64")
d_a = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(tf, a, cotangent0, cotangent1, d_a)
found = result[2][0]
expected = np.array([[-1.7777777777777777, -1.7777777777777777], [-1.7777777777777777, -1.7777777777777777]], "float64")
allowed = np.array([[6.7e-08, 6.7e-08], [6.7e-08, 6.7e-08]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
