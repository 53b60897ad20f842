# linalg.det(a=[[complex(0.75, 2.125), complex(1.5, -1.625)], [complex(-1.25, 0.875), complex(1.125,
# 2.375)]]) in complex128: the second derivative is [[complex(0.2046672905794017,
# 0.09404104411220668), complex(-0.5638874240084855, 0.15846556963708452)],
# [complex(-1.3535996821251288, -0.051814044947886106), complex(0.18954036204072278,
# 0.21688622289565349)]], expected [[complex(1.0, 0.0), complex(-1.0, 0.0)], [complex(-1.0, 0.0),
# complex(1.0, 0.0)]]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    return [tf.linalg.det(a)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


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


a = np.array([[complex(0.75, 2.125), complex(1.5, -1.625)], [complex(-1.25, 0.875), complex(1.125, 2.375)]], "complex128")
cotangent0 = np.array(complex(1.0, 0.0), "complex128")
d_a = np.array([[complex(1.0, 0.0), complex(1.0, 0.0)], [complex(1.0, 0.0), complex(1.0, 0.0)]], "complex128")
result = program(tf, a, cotangent0, d_a)
found = result[2][0]
expected = np.array([[complex(1.0, 0.0), complex(-1.0, 0.0)], [complex(-1.0, 0.0), complex(1.0, 0.0)]], "complex128")
allowed = np.array([[4.6e-08, 4.7e-08], [6.1e-08, 4.2e-08]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
