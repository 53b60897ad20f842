# linalg.svd(a=[[complex(0.75, 2.125), complex(1.5, -1.625)], [complex(-1.25, 0.875), complex(1.125,
# 2.375)]]) in complex128: the second derivative is [[complex(1.186824545793312,
# -1.5658902737228677), complex(0.9812776553501383, -0.15195840935944604)],
# [complex(-1.2417346975709447, -2.870455687973298), complex(0.767171545743704,
# -1.3550634225897178)]], expected [[complex(1.5163862098145384, -1.4818152357294936),
# complex(0.9139969879136774, 0.04798602300803061)], [...]
import numpy as np
import tensorflow as tf


def op(a):
    return list((lambda s, u, v: (s, tf.matmul(u[..., :s.shape[-1]] * (np.arange(s.shape[-1]) + 1.0), v[..., :s.shape[-1]], adjoint_b=True)))(*tf.linalg.svd(a)))


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(a, cotangent0, cotangent1, d_a):
    sources = [a]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(a)
        first = gradient(tape, outputs, sources, [cotangent0, cotangent1])
    return outputs, first, gradient(outer, first, sources, [d_a])


def program(tf, a, cotangent0, cotangent1, d_a):
    return differentiate(*map(tf.constant, [a, cotangent0, cotangent1, d_a]))


a = np.array([[complex(0.75, 2.125), complex(1.5, -1.625)], [complex(-1.25, 0.875), complex(1.125, 2.375)]], "complex128")
cotangent0 = np.array([1.0, 1.0], "float64")
cotangent1 = np.array([[complex(1.0, 0.0), complex(1.0, 0.0)], [complex(1.0, 0.0), complex(1.0, 0.0)]], "complex128")
d_a = np.array([[complex(1.0, 0.0), complex(1.0, 0.0)], [complex(1.0, 0.0), complex(1.0, 0.0)]], "complex128")
result = program(tf, a, cotangent0, cotangent1, d_a)
found = result[2][0]
expected = np.array([[complex(1.5163862098145384, -1.4818152357294936), complex(0.9139969879136774, 0.04798602300803061)], [complex(-1.0780031243886101, -3.1232171020006407), complex(1.0512953739643613, -1.310351255430307)]], "complex128")
allowed = np.array([[1.1e-07, 1.1e-07], [1.3e-07, 1e-07]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
