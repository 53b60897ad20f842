# linalg.pinv(a=[[7e-21, 1e-20], [-1e-20, 1e-20]]) in float64: the gradient is
# [[-3.4150089643985303e+39, -2.9795953214377186e+39], [2.9795953214377186e+39,
# -1.6503030820455914e+39]], expected [[0.0, -1.1764705882352941e+40], [0.0,
# 1.7647058823529405e+39]]. Seen on tf==2.22.0 2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    return [tf.linalg.pinv(a)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(a, cotangent0):
    sources = [a]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array([[7e-21, 1e-20], [-1e-20, 1e-20]], "float64")
x1 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(tf, x0, x1)
found = result[1][0]
expected = np.array([[0.0, -1.1764705882352941e+40], [0.0, 1.7647058823529405e+39]], "float64")
allowed = np.array([[2e+32, 2e+32], [2e+32, 2e+32]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
