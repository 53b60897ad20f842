# linalg.sqrtm(a=[[complex(0.75, 2.125), complex(1.5, -1.625)], [complex(-1.25, 0.875),
# complex(1.125, 2.375)]]) in complex128: the gradient is [[complex(0.2946886706071455,
# -0.3011273409074132), complex(0.1424137308962831, -0.269138109201337)],
# [complex(0.4689970748851404, -0.15477737932917116), complex(0.29083985956303343,
# -0.25934222014777814)]], expected [[complex(0.29468867060714543, 0.30112734090741333),
# complex(0.14241373089628306, 0.269138109201337)], [complex(0.46899707488514053, [...]
import numpy as np
import tensorflow as tf


def op(a):
    return [tf.linalg.sqrtm(a)]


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
cotangent0 = np.array([[complex(1.0, 0.0), complex(1.0, 0.0)], [complex(1.0, 0.0), complex(1.0, 0.0)]], "complex128")
result = program(tf, a, cotangent0)
found = result[1][0]
expected = np.array([[complex(0.29468867060714543, 0.30112734090741333), complex(0.14241373089628306, 0.269138109201337)], [complex(0.46899707488514053, 0.15477737932917118), complex(0.2908398595630335, 0.25934222014777814)]], "complex128")
allowed = np.array([[2.4e-08, 2.5e-08], [3.2e-08, 2.2e-08]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
