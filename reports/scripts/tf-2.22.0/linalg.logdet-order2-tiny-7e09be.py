# linalg.logdet(a=[[0.0002, -3e-05], [-3e-05, 0.0002]]) in float64: the second derivative with the
# script's weights is [[75434391.1348202, 73975019.7866314], [73975019.7866314, 64245327.07738402]],
# expected [[75434488.26211235, 73975019.78663142], [73975019.78663142, 64245229.9500919]]. Seen on
# tf==2.22.0.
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


def program(tf, a, cotangent0, d_a):
    return differentiate(*map(tf.constant, [a, cotangent0, d_a]))


a = np.array([[0.0002, -3e-05], [-3e-05, 0.0002]], "float64")
cotangent0 = np.array(-1.75, "float64")
d_a = np.array([[1.25, 0.875], [1.625, 1.0]], "float64")
result = program(tf, a, cotangent0, d_a)
found = result[2][0]
expected = np.array([[75434488.26211235, 73975019.78663142], [73975019.78663142, 64245229.9500919]], "float64")
allowed = np.array([[1.1, 1.1], [1.1, 1.1]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
