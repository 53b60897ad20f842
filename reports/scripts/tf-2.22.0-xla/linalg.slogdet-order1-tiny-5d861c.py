# linalg.slogdet(a=[[7e-21, 1e-20], [-1e-20, 1e-20]]) in float64: the gradient is
# [[1.4285714285714285e+20, 0.0], [0.0, 1e+20]], expected [[5.882352941176471e+19,
# 5.882352941176471e+19], [-5.882352941176471e+19, 4.11764705882353e+19]]. Seen on
# tf==2.22.0,mode=xla 2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    return list(tuple(tf.linalg.slogdet(a)))


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


@tf.function(autograph=False, jit_compile=True)
def differentiate(a, cotangent0, cotangent1):
    sources = [a]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a)
    return outputs, gradient(tape, outputs, sources, [cotangent0, cotangent1])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array([[7e-21, 1e-20], [-1e-20, 1e-20]], "float64")
x1 = np.array(1.0, "float64")
x2 = np.array(1.0, "float64")
result = program(tf, x0, x1, x2)
found = result[1][0]
expected = np.array([[5.882352941176471e+19, 5.882352941176471e+19], [-5.882352941176471e+19, 4.11764705882353e+19]], "float64")
allowed = np.array([[830000000000.0, 830000000000.0], [830000000000.0, 830000000000.0]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
