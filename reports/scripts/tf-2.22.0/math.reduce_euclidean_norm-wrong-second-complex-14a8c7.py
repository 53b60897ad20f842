# math.reduce_euclidean_norm(x=[complex(0.75, 1.125), complex(1.5, 2.125), complex(-1.25, -1.625)])
# in complex128: the second derivative is [complex(0.22322451223968565, 0.0020479313049512476),
# complex(0.17134358584758747, 0.006826437683170823), complex(0.3645317722813215,
# -0.008874368988122064)], expected [complex(0.2631591726862349, -0.024575175659414934),
# complex(0.24677572224662497, -0.046419776245561546), complex(0.30684837385852815,
# 0.03549747595248824)]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.real(tf.math.reduce_euclidean_norm(x))]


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
cotangent0 = np.array(1.0, "float64")
d_x = np.array([complex(1.0, 0.0), complex(1.0, 0.0), complex(1.0, 0.0)], "complex128")
result = program(tf, x, cotangent0, d_x)
found = result[2][0]
expected = np.array([complex(0.2631591726862349, -0.024575175659414934), complex(0.24677572224662497, -0.046419776245561546), complex(0.30684837385852815, 0.03549747595248824)], "complex128")
allowed = np.array([4e-08, 2.3e-08, 2.8e-08], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
