# linalg.tridiagonal_solve(diagonals=[[complex(0.75, 0.875), complex(1.5, 2.375)], [complex(-1.25,
# -1.375), complex(1.125, 0.625)], [complex(2.125, 1.875), complex(-1.625, -0.375)]],
# rhs=[[complex(2.3125, -0.6875)], [complex(1.0625, 1.6875)]]) in complex128: the gradient with the
# script's weights for diagonals is [[complex(-77.29984692806173, 51.17180160697907), complex(0.0,
# -0.0)], [complex(-55.99445643804732, 18.718856031329107), complex(95.66683966313121,
# -7.332560759059987)], [...]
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


diagonals = np.array([[complex(0.75, 0.875), complex(1.5, 2.375)], [complex(-1.25, -1.375), complex(1.125, 0.625)], [complex(2.125, 1.875), complex(-1.625, -0.375)]], "complex128")
rhs = np.array([[complex(2.3125, -0.6875)], [complex(1.0625, 1.6875)]], "complex128")
cotangent0 = np.array([[complex(-1.75, -1.5)], [complex(-2.0, -1.875)]], "complex128")
result = program(tf, diagonals, rhs, cotangent0)
found = result[1][0]
expected = np.array([[complex(42.99371410361736, -81.504536897521), complex(0.0, 0.0)], [complex(12.994375389126922, -57.231092576287296), complex(1.7748972152327838, 95.87483790215921)], [complex(0.0, 0.0), complex(16.915501434934296, 58.681704771939394)]], "complex128")
allowed = np.array([[2.4e-06, 2.1e-06], [2.2e-06, 2.3e-06], [2.1e-06, 2.2e-06]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
