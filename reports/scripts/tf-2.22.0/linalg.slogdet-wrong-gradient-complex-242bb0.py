# linalg.slogdet(a=[[complex(0.75, 2.125), complex(1.5, -1.625)], [complex(-1.25, 0.875),
# complex(1.125, 2.375)]]) in complex128: the gradient is [[complex(-0.15269247959741075,
# 0.6670529225777615), complex(-0.3669651873065269, -0.15229518780314172)],
# [complex(0.47264480458209845, 0.3289576056547863), complex(-0.07138009237034199,
# 0.5824297703984502)]], expected [[complex(-0.008850603901674137, 0.6999792046260412),
# complex(-0.3998057981959648, -0.07316359408607088)], [...]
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


a = np.array([[complex(0.75, 2.125), complex(1.5, -1.625)], [complex(-1.25, 0.875), complex(1.125, 2.375)]], "complex128")
cotangent0 = np.array(complex(1.0, 0.0), "complex128")
cotangent1 = np.array(1.0, "float64")
result = program(tf, a, cotangent0, cotangent1)
found = result[1][0]
expected = np.array([[complex(-0.008850603901674137, 0.6999792046260412), complex(-0.3998057981959648, -0.07316359408607088)], [complex(0.543580524103284, 0.2270374836857405), complex(0.0542138264920463, 0.5978220219370652)]], "complex128")
allowed = np.array([[2.5e-08, 2.6e-08], [3.2e-08, 2.3e-08]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
