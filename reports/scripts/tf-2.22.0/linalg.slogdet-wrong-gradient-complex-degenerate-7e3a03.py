# linalg.slogdet(a=[[complex(1.0, 0.0), complex(0.0, 0.0)], [complex(0.0, 0.0), complex(1.0, 0.0)]])
# in complex128: the gradient with the script's weights is [[complex(0.5, 0.0), complex(0.0, 0.0)],
# [complex(0.0, 0.0), complex(0.5, 0.0)]], expected [[complex(0.5, 0.75), complex(0.0, 0.0)],
# [complex(0.0, 0.0), complex(0.5, 0.75)]]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    return list(tuple(tf.linalg.slogdet(a)))


def differentiate(a, cotangent0, cotangent1):
    sources = [a]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0, cotangent1])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, a, cotangent0, cotangent1):
    return differentiate(*map(tf.constant, [a, cotangent0, cotangent1]))


a = np.array([[complex(1.0, 0.0), complex(0.0, 0.0)], [complex(0.0, 0.0), complex(1.0, 0.0)]], "complex128")
cotangent0 = np.array(complex(-1.875, 0.75), "complex128")
cotangent1 = np.array(0.5, "float64")
result = program(tf, a, cotangent0, cotangent1)
found = result[1][0]
expected = np.array([[complex(0.5, 0.75), complex(0.0, 0.0)], [complex(0.0, 0.0), complex(0.5, 0.75)]], "complex128")
allowed = np.array([[3.9e-08, 3.9e-08], [3.9e-08, 3.9e-08]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
