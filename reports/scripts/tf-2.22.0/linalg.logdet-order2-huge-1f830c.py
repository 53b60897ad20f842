# linalg.logdet(a=[[20000000000.0, -3000000000.0], [-3000000000.0, 20000000000.0]]) in float32: the
# second derivative with the script's weights is [[-7.947666e-21, -7.947666e-21], [-7.947666e-21,
# -7.947666e-21]], expected [[-4.8706183240559656e-21, -7.947664359861592e-21],
# [-7.947664359861592e-21, -1.1024710395667219e-20]]. Seen on tf==2.22.0.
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


a = np.array([[20000000000.0, -3000000000.0], [-3000000000.0, 20000000000.0]], "float32")
cotangent0 = np.array(1.75, "float32")
d_a = np.array([[0.625, 1.5], [1.125, 2.0]], "float32")
result = program(tf, a, cotangent0, d_a)
found = result[2][0]
expected = np.array([[-4.8706183240559656e-21, -7.947664359861592e-21], [-7.947664359861592e-21, -1.1024710395667219e-20]], "float64")
allowed = np.array([[4.6e-22, 3e-21], [3e-21, 4.6e-22]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
