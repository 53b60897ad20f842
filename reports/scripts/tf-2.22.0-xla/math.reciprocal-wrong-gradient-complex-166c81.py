# math.reciprocal(x=complex(0.75, 1.5)) in complex128: the gradient is complex(0.21333333333333335,
# 0.28444444444444444), expected complex(0.21333333333333335, -0.28444444444444444). Seen on
# tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.reciprocal(x)]


@tf.function(autograph=False, jit_compile=True)
def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array(complex(0.75, 1.5), "complex128")
cotangent0 = np.array(complex(1.0, 0.0), "complex128")
result = program(tf, x, cotangent0)
found = result[1][0]
expected = np.array(complex(0.21333333333333335, -0.28444444444444444), "complex128")
allowed = np.array(7.3e-09, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
