# linalg.eigh(a=[[7.500000000000001e-10, -1.25e-09], [-1.25e-09, 1.1250000000000001e-09]]) in
# float64: the gradient with the script's weights is [[162955776.63128227, -24443365.747774422],
# [-24443365.747774422, -162955774.25628227]], expected [[163210768.55360675, -24481614.53612309],
# [-24481614.53612309, -163210766.17860675]]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    a = (a + tf.linalg.adjoint(a)) / 2
    return list((lambda w, v: (tf.math.real(w), tf.matmul(v * (np.arange(v.shape[-1]) + 1.0), v, adjoint_b=True)))(*tf.linalg.eigh(a)))


def differentiate(a, cotangent0, cotangent1):
    sources = [a]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0, cotangent1])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, a, cotangent0, cotangent1):
    return differentiate(*map(tf.constant, [a, cotangent0, cotangent1]))


a = np.array([[7.500000000000001e-10, -1.25e-09], [-1.25e-09, 1.1250000000000001e-09]], "float64")
cotangent0 = np.array([1.75, 0.625], "float64")
cotangent1 = np.array([[0.875, -1.125], [-2.0, 0.5]], "float64")
result = program(tf, a, cotangent0, cotangent1)
found = result[1][0]
expected = np.array([[163210768.55360675, -24481614.53612309], [-24481614.53612309, -163210766.17860675]], "float64")
allowed = np.array([[5.1, 5.1], [5.1, 5.1]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
