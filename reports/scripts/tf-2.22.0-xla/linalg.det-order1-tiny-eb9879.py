# linalg.det(a=[[-7.500000000000001e-10, -1.5000000000000002e-09], [1.25e-09,
# -1.1250000000000001e-09]]) in float64: the gradient with the script's weights is
# [[-2.1093750000000005e-09, 0.0], [0.0, -1.4062500000000002e-09]], expected
# [[-2.1093750000000005e-09, -2.34375e-09], [2.8125000000000004e-09, -1.4062500000000002e-09]]. Seen
# on tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


def op(a):
    return [tf.linalg.det(a)]


@tf.function(autograph=False, jit_compile=True)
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
allowed = np.array([[4e-17, 4e-17], [4e-17, 4e-17]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
