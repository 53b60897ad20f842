# linalg.tridiagonal_solve(diagonals=[[complex(0.75, 0.875), complex(1.5, 2.375)], [complex(-1.25,
# -1.375), complex(1.125, 0.625)], [complex(2.125, 1.875), complex(-1.625, -0.375)]],
# rhs=[[complex(2.3125, -0.6875)], [complex(1.0625, 1.6875)]]) in complex128: the gradient for
# diagonals is [[complex(9.389539531610923, -34.9870874333649), complex(-0.0, -0.0)],
# [complex(11.550171123743283, -19.971596037444606), complex(-25.609034744198553,
# 27.07518024174682)], [complex(-0.0, -0.0), [...]
import numpy as np
import tensorflow as tf


def op(diagonals, rhs):
    return [tf.linalg.tridiagonal_solve(diagonals, rhs)]


def differentiate(diagonals, rhs, cotangent0):
    sources = [diagonals]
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
expected = np.array([[complex(9.389539531610922, 34.98708743336489), complex(0.0, 0.0)], [complex(11.550171123743281, 19.971596037444602), complex(-25.609034744198556, -27.075180241746825)], [complex(0.0, 0.0), complex(-20.221300393087265, -12.42785725074694)]], "complex128")
allowed = np.array([[6.8e-07, 5.9e-07], [6.2e-07, 6.7e-07], [5.9e-07, 6.3e-07]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
