# linalg.qr(a=[[-1e-06, -8e-07], [-1.25, 1.125]]) in float64: the second derivative is
# [[2.0806328035704342, 0.8007105810503635], [-0.7197566734602497, -0.7997260816313175]], expected
# [[2.079992127995136, 0.799998719999744], [-0.720003199990912, -0.79999999999872]]. Seen on
# tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    return list((lambda q, r: (lambda signs: (q * signs[..., None, :], signs[..., None] * r))(tf.cast(tf.sign(tf.math.real(tf.linalg.diag_part(tf.stop_gradient(r)))), r.dtype)))(*tf.linalg.qr(a)))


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


a = np.array([[-1e-06, -8e-07], [-1.25, 1.125]], "float64")
cotangent0 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
cotangent1 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
d_a = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(tf, a, cotangent0, cotangent1, d_a)
found = result[2][0]
expected = np.array([[2.079992127995136, 0.799998719999744], [-0.720003199990912, -0.79999999999872]], "float64")
allowed = np.array([[1.9e-07, 1.9e-07], [1.7e-07, 1.8e-07]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
