# math.reduce_prod(x=[complex(0.75, 1.125), complex(1.5, 2.125), complex(-1.25, -1.625)]) in
# complex128: the second derivative is [complex(0.25, 3.75), complex(-0.5, -0.5), complex(2.25,
# 1.0)], expected [complex(0.25, -0.5), complex(-0.5, 0.5), complex(2.25, -3.25)]. Seen on
# tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.reduce_prod(x)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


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


x = np.array([complex(0.75, 1.125), complex(1.5, 2.125), complex(-1.25, -1.625)], "complex128")
cotangent0 = np.array(complex(1.0, 0.0), "complex128")
d_x = np.array([complex(1.0, 0.0), complex(1.0, 0.0), complex(1.0, 0.0)], "complex128")
result = program(tf, x, cotangent0, d_x)
found = result[2][0]
expected = np.array([complex(0.25, -0.5), complex(-0.5, 0.5), complex(2.25, -3.25)], "complex128")
allowed = np.array([1.7e-07, 1.1e-07, 1.3e-07], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
