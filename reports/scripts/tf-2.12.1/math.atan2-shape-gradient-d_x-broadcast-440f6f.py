# math.atan2(y=[0.75, 1.5], x=-1.25) in float64: the gradient for x is float64[2], expected
# float64[]. Seen on tf==2.12.1 2.12.1.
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
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(y, x)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array([0.75, 1.5], "float64")
x1 = np.array(-1.25, "float64")
x2 = np.array([1.0, 1.0], "float64")
result = program(tf, x0, x1, x2)
found = result[1][0]
form = (np.asarray(found).dtype.name, np.shape(found))
assert form == ('float64', ()), form
