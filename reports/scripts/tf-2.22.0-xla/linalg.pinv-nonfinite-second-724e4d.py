# linalg.pinv(a=[[0.75, 1.5], [-1.25, 1.125]]) in float32: the second derivative with the script's
# weights is [[nan, nan], [nan, nan]], expected [[-0.7306937098236455, -0.8412414218310319],
# [0.3909139366107672, 0.13576247944200714]]. Seen on tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


def op(a):
    return [tf.linalg.pinv(a)]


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


a = np.array([[0.75, 1.5], [-1.25, 1.125]], "float32")
cotangent0 = np.array([[-0.625, 1.125], [-0.875, 1.5]], "float32")
d_a = np.array([[1.375, 1.0], [1.125, 1.25]], "float32")
result = program(tf, a, cotangent0, d_a)
found = result[2][0]
expected = np.array([[-0.7306937098236455, -0.8412414218310319], [0.3909139366107672, 0.13576247944200714]], "float64")
allowed = np.array([[0.0012, 0.00092], [0.001, 0.0011]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
