# linalg.tridiagonal_solve(diagonals=[[complex(0.0, 0.0), complex(0.0, 0.0)], [complex(-1.25,
# -1.375), complex(1.125, 0.625)], [complex(2.125, 1.875), complex(-1.625, -0.375)]],
# rhs=[[complex(2.3125, -0.6875)], [complex(1.0625, 1.6875)]]) in complex128: the gradient with the
# script's weights for diagonals is [[complex(-3.979411392606062, 0.5385554526658451), complex(0.0,
# -0.0)], [complex(-1.4680430105699165, -1.3278360316668683), complex(1.0248425793627143,
# 2.045724070497383)], [...]
import numpy as np
import tensorflow as tf


def op(diagonals, rhs):
    return [tf.linalg.tridiagonal_solve(diagonals, rhs)]


def differentiate(diagonals, rhs, cotangent0):
    sources = [diagonals, rhs]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(diagonals, rhs)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, diagonals, rhs, cotangent0):
    return differentiate(*map(tf.constant, [diagonals, rhs, cotangent0]))


diagonals = np.array([[complex(0.0, 0.0), complex(0.0, 0.0)], [complex(-1.25, -1.375), complex(1.125, 0.625)], [complex(2.125, 1.875), complex(-1.625, -0.375)]], "complex128")
rhs = np.array([[complex(2.3125, -0.6875)], [complex(1.0625, 1.6875)]], "complex128")
cotangent0 = np.array([[complex(-1.125, 1.5)], [complex(-1.0, -0.5)]], "complex128")
result = program(tf, diagonals, rhs, cotangent0)
found = result[1][0]
expected = np.array([[complex(-2.7217230686778406, 1.6663602024365887), complex(0.0, 0.0)], [complex(-0.2375890113973993, 1.5550654742980012), complex(2.251484804015535, -0.40756037880825846)], [complex(0.0, 0.0), complex(0.5622812259882182, -0.9777170665072995)]], "complex128")
allowed = np.array([[1.4e-07, 1.4e-07], [1.1e-07, 1.3e-07], [9.9e-08, 1.2e-07]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
