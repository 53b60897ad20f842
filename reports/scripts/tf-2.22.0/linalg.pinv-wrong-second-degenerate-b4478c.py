# linalg.pinv(a=[[0.75, 0.75], [0.75, 0.75], [0.75, 0.75]], rcond=0.0009765625) in float64: the
# second derivative with the script's weights is [[-0.9373199620207153, -1.3541752368818905],
# [0.33024570618052934, -0.030177119074902184], [-1.2643249211145444, -1.6660591666769506]],
# expected [[-0.948559670781893, -1.3429355281207132], [0.3261316872427983, -0.02606310013717439],
# [-1.248971193415638, -1.6814128943758575]]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    return [tf.linalg.pinv(a, rcond=0.0009765625)]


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


a = np.array([[0.75, 0.75], [0.75, 0.75], [0.75, 0.75]], "float64")
cotangent0 = np.array([[0.625, -2.0, -1.25], [-1.0, -1.75, 0.75]], "float64")
d_a = np.array([[1.25, 1.875], [1.125, 1.0], [1.5, 0.625]], "float64")
result = program(tf, a, cotangent0, d_a)
found = result[2][0]
expected = np.array([[-0.948559670781893, -1.3429355281207132], [0.3261316872427983, -0.02606310013717439], [-1.248971193415638, -1.6814128943758575]], "float64")
allowed = np.array([[6.6e-08, 6.6e-08], [6.6e-08, 6.6e-08], [6.6e-08, 6.6e-08]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
