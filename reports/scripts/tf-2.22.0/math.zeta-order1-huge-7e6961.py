# math.zeta(x=1.5, q=1e+20) in float32: the gradient with the script's weights for x is None,
# expected 7.207755209763399e-09. Seen on tf==2.22.0 2.22.0.
import numpy as np
import tensorflow as tf


def op(x, q):
    return [tf.math.zeta(x, q)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(x, q, cotangent0):
    sources = [x, q]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, q)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array(1.5, "float32")
x1 = np.array(1e+20, "float32")
x2 = np.array(-0.75, "float32")
result = program(tf, x0, x1, x2)
found = result[1][0]
expected = np.array(7.207755209763399e-09, "float64")
allowed = np.array(3.5e-12, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
