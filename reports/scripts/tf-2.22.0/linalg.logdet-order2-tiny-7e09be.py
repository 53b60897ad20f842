# linalg.logdet(a=[[2e-09, -3e-10], [-3e-10, 2e-09]]) in float32: the second derivative with the
# script's weights is [[-3.1468016e+17, -4.8008657e+17], [-4.8008657e+17, -3.1468016e+17]], expected
# [[-2.4474715671105216e+17, -4.800864609551969e+17], [-4.800864609551969e+17,
# -3.846128936417965e+17]]. Seen on tf==2.22.0 2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    a = (a + tf.linalg.adjoint(a)) / 2
    return [tf.linalg.logdet(a)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(a, cotangent0, d_a):
    sources = [a]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(a)
        first = gradient(tape, outputs, sources, [cotangent0])
    return outputs, first, gradient(outer, first, sources, [d_a])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array([[2e-09, -3e-10], [-3e-10, 2e-09]], "float32")
x1 = np.array(0.875, "float32")
x2 = np.array([[0.5, 1.625], [2.0, 1.125]], "float32")
result = program(tf, x0, x1, x2)
found = result[2][0]
expected = np.array([[-2.4474715671105216e+17, -4.800864609551969e+17], [-4.800864609551969e+17, -3.846128936417965e+17]], "float64")
allowed = np.array([[160000000000000.0, 160000000000000.0], [160000000000000.0, 160000000000000.0]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
