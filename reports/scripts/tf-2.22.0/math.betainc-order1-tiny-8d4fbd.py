# math.betainc(a=0.75, b=1.5, x=1e-20) in float32: the gradient with the script's weights for a is
# None, expected 3.180389174859859e-14. Seen on tf==2.22.0 2.22.0.
import numpy as np
import tensorflow as tf


def op(a, b, x):
    return [tf.math.betainc(a, b, x)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(a, b, x, cotangent0):
    sources = [a, b, x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a, b, x)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array(0.75, "float32")
x1 = np.array(1.5, "float32")
x2 = np.array(1e-20, "float32")
x3 = np.array(-0.5, "float32")
result = program(tf, x0, x1, x2, x3)
found = result[1][0]
expected = np.array(3.180389174859859e-14, "float64")
allowed = np.array(1.3e-17, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
