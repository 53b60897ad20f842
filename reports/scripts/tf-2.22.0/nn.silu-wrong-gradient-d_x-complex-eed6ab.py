# nn.silu(x=complex(0.75, 1.5), beta=[]) in complex128: the gradient for x is
# complex(1.350655921568519, 0.6394055137673231), expected complex(1.3506559215685192,
# -0.639405513767323). Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, beta):
    return [tf.nn.silu(x)]


def differentiate(x, beta, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, beta)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, beta, cotangent0):
    return differentiate(*map(tf.constant, [x, beta, cotangent0]))


x = np.array(complex(0.75, 1.5), "complex128")
beta = np.zeros((0,), "complex128")
cotangent0 = np.array(complex(1.0, 0.0), "complex128")
result = program(tf, x, beta, cotangent0)
found = result[1][0]
expected = np.array(complex(1.3506559215685192, -0.639405513767323), "complex128")
allowed = np.array(2.2e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
