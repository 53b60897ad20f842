# linalg.det(a=[[-7.500000000000001e-10, -1.5000000000000002e-09], [1.25e-09,
# -1.1250000000000001e-09]]) in float64: the gradient with the script's weights is
# [[-2.1093750000000096e-09, -2.3437500000000102e-09], [2.8125000000000124e-09,
# -1.4062500000000062e-09]], expected [[-2.1093750000000005e-09, -2.34375e-09],
# [2.8125000000000004e-09, -1.4062500000000002e-09]]. Seen on tf==2.20.0.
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


a = np.array([[-7.500000000000001e-10, -1.5000000000000002e-09], [1.25e-09, -1.1250000000000001e-09]], "float64")
cotangent0 = np.array(1.875, "float64")
result = program(tf, a, cotangent0)
found = result[1][0]
expected = np.array([[-2.1093750000000005e-09, -2.34375e-09], [2.8125000000000004e-09, -1.4062500000000002e-09]], "float64")
allowed = np.array([[8.7e-24, 9.5e-24], [1.1e-23, 6.3e-24]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
