# math.igamma(a=0.75, x=1.5) in float64: the second derivative raises LookupError after a good
# forward pass: gradient registry has no entry for: IgammaGradA. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a, x):
    return [tf.math.igamma(a, x)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(a, x, cotangent0, d_a):
    sources = [a]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(a, x)
        first = gradient(tape, outputs, sources, [cotangent0])
    return outputs, first, gradient(outer, first, sources, [d_a])


def program(tf, a, x, cotangent0, d_a):
    return differentiate(*map(tf.constant, [a, x, cotangent0, d_a]))


a = np.array(0.75, "float64")
x = np.array(1.5, "float64")
cotangent0 = np.array(1.0, "float64")
d_a = np.array(1.0, "float64")
result = program(tf, a, x, cotangent0, d_a)
