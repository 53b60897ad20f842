# nn.gelu(x=0.75, approximate=False) in float64: the gradient with the script's weights is
# 0.6245160726142818, expected 0.6245160760870219. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.nn.gelu(x, approximate=False)]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array(0.75, "float64")
cotangent0 = np.array(0.625, "float64")
result = program(tf, x, cotangent0)
found = result[1][0]
expected = np.array(0.6245160760870219, "float64")
allowed = np.array(2.5e-15, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
