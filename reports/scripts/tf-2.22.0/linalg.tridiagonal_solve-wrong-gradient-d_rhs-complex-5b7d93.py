# linalg.tridiagonal_solve(diagonals=[[complex(0.75, 0.875), complex(1.5, 2.375)], [complex(-1.25,
# -1.375), complex(1.125, 0.625)], [complex(2.125, 1.875), complex(-1.625, -0.375)]],
# rhs=[[complex(2.3125, -0.6875)], [complex(1.0625, 1.6875)]]) in complex128: the gradient for rhs
# is [[complex(0.6295585412667944, 4.053742802303264)], [complex(1.4126679462571976,
# -3.9769673704414585)]], expected [[complex(0.6295585412667947, -4.053742802303263)],
# [complex(1.4126679462571978, [...]
import numpy as np
import tensorflow as tf


def op(diagonals, rhs):
    return [tf.linalg.tridiagonal_solve(diagonals, rhs)]


def differentiate(diagonals, rhs, cotangent0):
    sources = [rhs]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(diagonals, rhs)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, diagonals, rhs, cotangent0):
    return differentiate(*map(tf.constant, [diagonals, rhs, cotangent0]))


diagonals = np.array([[complex(0.75, 0.875), complex(1.5, 2.375)], [complex(-1.25, -1.375), complex(1.125, 0.625)], [complex(2.125, 1.875), complex(-1.625, -0.375)]], "complex128")
rhs = np.array([[complex(2.3125, -0.6875)], [complex(1.0625, 1.6875)]], "complex128")
cotangent0 = np.array([[complex(1.0, 0.0)], [complex(1.0, 0.0)]], "complex128")
result = program(tf, diagonals, rhs, cotangent0)
found = result[1][0]
expected = np.array([[complex(0.6295585412667947, -4.053742802303263)], [complex(1.4126679462571978, 3.976967370441459)]], "complex128")
allowed = np.array([[1.3e-07], [1.5e-07]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
