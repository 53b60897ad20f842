# math.atan2(y=1e-20, x=1e-20) in float32: the gradient for y is inf, expected
# 5.000000158672392e+19. Seen on tf==2.22.0 2.22.0.
import numpy as np
import tensorflow as tf


def op(y, x):
    return [tf.math.atan2(y, x)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(y, x, cotangent0):
    sources = [y, x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(y, x)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array(1e-20, "float32")
x1 = np.array(1e-20, "float32")
x2 = np.array(1.0, "float32")
result = program(tf, x0, x1, x2)
found = result[1][0]
expected = np.array(5.000000158672392e+19, "float64")
allowed = np.array(1.7e+16, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
