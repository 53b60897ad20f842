# linalg.eigvalsh(a=[[7e-21, -1e-20], [-1e-20, 1e-20]]) in float64: the second derivative with the
# script's weights is [[0.050992030694771734, -0.00764880460421577], [-0.00764880460421577,
# -0.05099203069477176]], expected [[1.2467489167425807e+18, -1.8701233751138694e+17],
# [-1.8701233751138694e+17, -1.2467489167425807e+18]]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    a = (a + tf.linalg.adjoint(a)) / 2
    return [tf.math.real(tf.linalg.eigvalsh(a))]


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


def program(tf, a, cotangent0, d_a):
    return differentiate(*map(tf.constant, [a, cotangent0, d_a]))


a = np.array([[7e-21, -1e-20], [-1e-20, 1e-20]], "float64")
cotangent0 = np.array([-0.625, -0.875], "float64")
d_a = np.array([[0.875, 2.0], [1.875, 0.5]], "float64")
result = program(tf, a, cotangent0, d_a)
found = result[2][0]
expected = np.array([[1.2467489167425807e+18, -1.8701233751138694e+17], [-1.8701233751138694e+17, -1.2467489167425807e+18]], "float64")
allowed = np.array([[110000000000.0, 110000000000.0], [110000000000.0, 110000000000.0]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
