# math.xdivy(x=1e-20, y=1e-20) in float32: the gradient for y is -inf, expected
# -1.0000000317344784e+20. Seen on tf==2.22.0 2.22.0.
import numpy as np
import tensorflow as tf


def op(x, y):
    return [tf.math.xdivy(x, y)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(x, y, cotangent0):
    sources = [x, y]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, y)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array(1e-20, "float32")
x1 = np.array(1e-20, "float32")
x2 = np.array(1.0, "float32")
result = program(tf, x0, x1, x2)
found = result[1][1]
expected = np.array(-1.0000000317344784e+20, "float64")
allowed = np.array(3.4e+16, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
