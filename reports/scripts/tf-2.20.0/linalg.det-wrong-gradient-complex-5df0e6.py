# linalg.det(a=[[complex(0.75, 2.125), complex(1.5, -1.625)], [complex(-1.25, 0.875), complex(1.125,
# 2.375)]]) in complex128: the gradient is [[complex(0.020193596980582984, -2.627896919333211),
# complex(1.5022389047989533, 0.2672139085235644)], [complex(-2.0448360343657392,
# -0.8421820424108988), complex(-0.21464930722243325, -2.243223277988378)]], expected
# [[complex(1.125, -2.375), complex(1.25, 0.875)], [complex(-1.5, -1.625), complex(0.75, -2.125)]].
# Seen on tf==2.20.0.
import numpy as np
import tensorflow as tf


def op(a):
    return [tf.linalg.det(a)]


def differentiate(a, cotangent0):
    sources = [a]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, a, cotangent0):
    return differentiate(*map(tf.constant, [a, cotangent0]))


a = np.array([[complex(0.75, 2.125), complex(1.5, -1.625)], [complex(-1.25, 0.875), complex(1.125, 2.375)]], "complex128")
cotangent0 = np.array(complex(1.0, 0.0), "complex128")
result = program(tf, a, cotangent0)
found = result[1][0]
expected = np.array([[complex(1.125, -2.375), complex(1.25, 0.875)], [complex(-1.5, -1.625), complex(0.75, -2.125)]], "complex128")
allowed = np.array([[6.1e-08, 6.1e-08], [7.2e-08, 5.8e-08]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
