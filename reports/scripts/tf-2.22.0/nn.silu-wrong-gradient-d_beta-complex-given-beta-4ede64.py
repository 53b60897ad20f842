# nn.silu(x=complex(0.75, 1.5), beta=complex(-1.25, 1.125), given='beta') in complex128: the
# gradient for beta is complex(0.04997850578828052, 0.1819624430522967), expected
# complex(0.049978505788280524, -0.18196244305229672). Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, beta):
    return [tf.nn.silu(x, beta)]


def differentiate(x, beta, cotangent0):
    sources = [beta]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, beta)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, beta, cotangent0):
    return differentiate(*map(tf.constant, [x, beta, cotangent0]))


x = np.array(complex(0.75, 1.5), "complex128")
beta = np.array(complex(-1.25, 1.125), "complex128")
cotangent0 = np.array(complex(1.0, 0.0), "complex128")
result = program(tf, x, beta, cotangent0)
found = result[1][0]
expected = np.array(complex(0.049978505788280524, -0.18196244305229672), "complex128")
allowed = np.array(3.7e-09, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
