# linalg.logdet(a=[[2e-09, -3e-10], [-3e-10, 2e-09]]) in float32: the gradient with the script's
# weights is [[437500000.0, 0.0], [0.0, 437500000.0]], expected [[447570345.5202277,
# 67135553.07029144], [67135553.07029144, 447570345.5202277]]. Seen on tf==2.22.0,mode=xla.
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


@tf.function(autograph=False, jit_compile=True)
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


a = np.array([[2e-09, -3e-10], [-3e-10, 2e-09]], "float32")
cotangent0 = np.array(0.875, "float32")
d_a = np.array([[0.5, 1.625], [2.0, 1.125]], "float32")
result = program(tf, a, cotangent0, d_a)
found = result[1][0]
expected = np.array([[447570345.5202277, 67135553.07029144], [67135553.07029144, 447570345.5202277]], "float64")
allowed = np.array([[150000.0, 150000.0], [150000.0, 150000.0]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
