# linalg.diag_part(x=[[0.75, 1.5], [-1.25, 1.125]], padding_value=2.125, k=(0, 1),
# given='padding_value') in float64: the gradient for padding_value is None, expected 1.0. Seen on
# tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x, padding_value):
    return [tf.linalg.diag_part(x, padding_value=padding_value, k=(0, 1))]


def differentiate(x, padding_value, cotangent0):
    sources = [padding_value]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x, padding_value)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, padding_value, cotangent0):
    return differentiate(*map(tf.constant, [x, padding_value, cotangent0]))


x = np.array([[0.75, 1.5], [-1.25, 1.125]], "float64")
padding_value = np.array(2.125, "float64")
cotangent0 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(tf, x, padding_value, cotangent0)
found = result[1][0]
expected = np.array(1.0, "float64")
allowed = np.array(5.1e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
