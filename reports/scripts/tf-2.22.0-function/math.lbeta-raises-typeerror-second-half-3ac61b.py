# math.lbeta(x=[0.75, 1.5]) in float16: the second derivative raises TypeError after a good forward
# pass: Value passed to parameter 'a' has DataType float16 not in list of allowed values: float32,
# float64. Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.lbeta(x)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


@tf.function(autograph=False)
def differentiate(x, cotangent0, d_x):
    sources = [x]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(x)
        first = gradient(tape, outputs, sources, [cotangent0])
    return outputs, first, gradient(outer, first, sources, [d_x])


def program(tf, x, cotangent0, d_x):
    return differentiate(*map(tf.constant, [x, cotangent0, d_x]))


x = np.array([0.75, 1.5], "float16")
cotangent0 = np.array(1.0, "float32")
d_x = np.array([1.0, 1.0], "float16")
result = program(tf, x, cotangent0, d_x)
