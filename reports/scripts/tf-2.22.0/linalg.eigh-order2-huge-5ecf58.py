# linalg.eigh(a=[[8e+19, -1e+20], [-1e+20, 1e+20]]) in float32: the second derivative with the
# script's weights is [[0.0, 0.0], [0.0, 0.0]], expected [[-8.466436635194284e-22,
# 8.466437379909907e-23], [8.466437379909907e-23, 8.466436635194284e-22]]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    a = (a + tf.linalg.adjoint(a)) / 2
    return list((lambda w, v: (tf.math.real(w), tf.matmul(v * (np.arange(v.shape[-1]) + 1.0), v, adjoint_b=True)))(*tf.linalg.eigh(a)))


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


a = np.array([[8e+19, -1e+20], [-1e+20, 1e+20]], "float32")
cotangent0 = np.array([-1.75, -1.25], "float32")
cotangent1 = np.array([[0.75, 1.75], [2.0, 1.0]], "float32")
d_a = np.array([[0.5, 1.25], [1.875, 0.875]], "float32")
result = program(tf, a, cotangent0, cotangent1, d_a)
found = result[2][0]
expected = np.array([[-8.466436635194284e-22, 8.466437379909907e-23], [8.466437379909907e-23, 8.466436635194284e-22]], "float64")
allowed = np.array([[2.1e-23, 1.7e-23], [1.7e-23, 1.7e-23]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
