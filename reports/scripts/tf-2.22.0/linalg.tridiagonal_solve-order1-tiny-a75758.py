# linalg.tridiagonal_solve(diagonals=[[complex(1e-20, 0.0), complex(1.5, 2.375)], [complex(-1.25,
# -1.375), complex(1.125, 0.625)], [complex(2.125, 1.875), complex(-1.625, -0.375)]],
# rhs=[[complex(2.3125, -0.6875)], [complex(1.0625, 1.6875)]]) in complex128: the gradient with the
# script's weights for diagonals is [[complex(4.035136923148792, -3.6160145829308785), complex(-0.0,
# -0.0)], [complex(2.645049222100362, 0.37041682811340426), complex(-4.450539152594521,
# 0.8220526620155962)], [...]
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


diagonals = np.array([[complex(1e-20, 0.0), complex(1.5, 2.375)], [complex(-1.25, -1.375), complex(1.125, 0.625)], [complex(2.125, 1.875), complex(-1.625, -0.375)]], "complex128")
rhs = np.array([[complex(2.3125, -0.6875)], [complex(1.0625, 1.6875)]], "complex128")
cotangent0 = np.array([[complex(0.625, -0.75)], [complex(1.5, -1.625)]], "complex128")
result = program(tf, diagonals, rhs, cotangent0)
found = result[1][0]
expected = np.array([[complex(3.1546493427875313, -4.369326499107263), complex(0.0, 0.0)], [complex(-0.6429882410115535, -2.5774996494207425), complex(-0.46395192247285344, 4.501979335974059)], [complex(0.0, 0.0), complex(1.5484077520703492, 1.6060787159566294)]], "complex128")
allowed = np.array([[1.9e-07, 1.2e-07], [1.4e-07, 1.6e-07], [1.2e-07, 1.5e-07]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
