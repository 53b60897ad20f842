# math.xdivy(x=complex(0.75, 1.5), y=complex(-1.25, 1.125)) in complex128: the gradient for y is
# complex(0.49961844876530015, -0.31940416959189294), expected complex(0.4996184487653002,
# 0.3194041695918928). Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, y):
    return [tf.math.xdivy(x, y)]


def differentiate(x, y, cotangent0):
    sources = [y]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, y)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, y, cotangent0):
    return differentiate(*map(tf.constant, [x, y, cotangent0]))


x = np.array(complex(0.75, 1.5), "complex128")
y = np.array(complex(-1.25, 1.125), "complex128")
cotangent0 = np.array(complex(1.0, 0.0), "complex128")
result = program(tf, x, y, cotangent0)
found = result[1][0]
expected = np.array(complex(0.4996184487653002, 0.3194041695918928), "complex128")
allowed = np.array(1.1e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
