# linalg.slogdet(a=[[8000000000.0, 20000000000.0], [-10000000000.0, 10000000000.0]]) in float32: the
# second derivative is [[6.1178327e-22, -2.8788438e-21], [-2.9688799e-21, -5.5776147e-22]], expected
# [[2.551020408163265e-21, -4.591836734693877e-21], [-1.5306122448979591e-21,
# 2.7551020408163264e-21]]. Seen on tf==2.22.0.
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


a = np.array([[8000000000.0, 20000000000.0], [-10000000000.0, 10000000000.0]], "float32")
cotangent0 = np.array(1.0, "float32")
cotangent1 = np.array(1.0, "float32")
d_a = np.array([[1.0, 1.0], [1.0, 1.0]], "float32")
result = program(tf, a, cotangent0, cotangent1, d_a)
found = result[2][0]
expected = np.array([[2.551020408163265e-21, -4.591836734693877e-21], [-1.5306122448979591e-21, 2.7551020408163264e-21]], "float64")
allowed = np.array([[2.5e-22, 1e-22], [2e-22, 2e-22]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
