# linalg.svd(a=[[8000000000.0, 20000000000.0], [-10000000000.0, 10000000000.0]]) in float32: the
# second derivative is [[0.0, 0.0], [0.0, 0.0]], expected [[4.203396694823778e-11,
# -2.5220380166705568e-11], [2.5220380171057255e-11, 4.2033966934022257e-11]]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    return list((lambda s, u, v: (s, tf.matmul(u[..., :s.shape[-1]] * (np.arange(s.shape[-1]) + 1.0), v[..., :s.shape[-1]], adjoint_b=True)))(*tf.linalg.svd(a)))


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


a = np.array([[8000000000.0, 20000000000.0], [-10000000000.0, 10000000000.0]], "float32")
cotangent0 = np.array([1.0, 1.0], "float32")
cotangent1 = np.array([[1.0, 1.0], [1.0, 1.0]], "float32")
d_a = np.array([[1.0, 1.0], [1.0, 1.0]], "float32")
result = program(tf, a, cotangent0, cotangent1, d_a)
found = result[2][0]
expected = np.array([[4.203396694823778e-11, -2.5220380166705568e-11], [2.5220380171057255e-11, 4.2033966934022257e-11]], "float64")
allowed = np.array([[2.3e-13, 1e-13], [1.9e-13, 1.9e-13]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
