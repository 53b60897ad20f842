# sqrt(x=complex(0.75, 1.5)) in complex128: the gradient is complex(0.32843406124110563,
# -0.20298341291016775), expected complex(0.32843406124110563, 0.20298341291016775). Seen on
# tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.sqrt(x)]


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
expected = np.array(complex(0.32843406124110563, 0.20298341291016775), "complex128")
allowed = np.array(1.5e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
