# linalg.slogdet(a=[[7e-21, 1e-20], [-1e-20, 1e-20]]) in float64: the gradient is
# [[1.4285714285714285e+20, 0.0], [0.0, 1e+20]], expected [[5.882352941176471e+19,
# 5.882352941176471e+19], [-5.882352941176471e+19, 4.11764705882353e+19]]. Seen on
# tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


def op(a):
    return list(tuple(tf.linalg.slogdet(a)))


@tf.function(autograph=False, jit_compile=True)
def differentiate(a, cotangent0, cotangent1):
    sources = [a]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0, cotangent1])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, a, cotangent0, cotangent1):
    return differentiate(*map(tf.constant, [a, cotangent0, cotangent1]))


a = np.array([[7e-21, 1e-20], [-1e-20, 1e-20]], "float64")
cotangent0 = np.array(1.0, "float64")
cotangent1 = np.array(1.0, "float64")
result = program(tf, a, cotangent0, cotangent1)
found = result[1][0]
expected = np.array([[5.882352941176471e+19, 5.882352941176471e+19], [-5.882352941176471e+19, 4.11764705882353e+19]], "float64")
allowed = np.array([[830000000000.0, 830000000000.0], [830000000000.0, 830000000000.0]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
