# math.cumprod(x=[complex(0.75, 1.125), complex(1.5, 2.125), complex(-1.25, -1.625)],
# exclusive=False, reverse=False) in complex128: the gradient is [complex(4.078125, -2.96875),
# complex(1.6406250000000002, -1.5), complex(-1.2656250000000002, 3.2812499999999996)], expected
# [complex(4.078125, 2.96875), complex(1.640625, 1.5), complex(-1.265625, -3.28125)]. Seen on
# tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.cumprod(x, exclusive=False, reverse=False)]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([complex(0.75, 1.125), complex(1.5, 2.125), complex(-1.25, -1.625)], "complex128")
cotangent0 = np.array([complex(1.0, 0.0), complex(1.0, 0.0), complex(1.0, 0.0)], "complex128")
result = program(tf, x, cotangent0)
found = result[1][0]
expected = np.array([complex(4.078125, 2.96875), complex(1.640625, 1.5), complex(-1.265625, -3.28125)], "complex128")
allowed = np.array([2.1e-07, 1.7e-07, 1.8e-07], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
