# math.log(x=complex(0.75, 1.5)) in complex128: the second derivative is
# complex(0.21333333333333335, 0.28444444444444444), expected complex(0.21333333333333335,
# -0.28444444444444444). Seen on tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.log(x)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


@tf.function(autograph=False, jit_compile=True)
def differentiate(x, cotangent0, d_x):
    sources = [x]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(x)
        first = gradient(tape, outputs, sources, [cotangent0])
    return outputs, first, gradient(outer, first, sources, [d_x])


def program(tf, x, cotangent0, d_x):
    return differentiate(*map(tf.constant, [x, cotangent0, d_x]))


x = np.array(complex(0.75, 1.5), "complex128")
cotangent0 = np.array(complex(1.0, 0.0), "complex128")
d_x = np.array(complex(1.0, 0.0), "complex128")
result = program(tf, x, cotangent0, d_x)
found = result[2][0]
expected = np.array(complex(0.21333333333333335, -0.28444444444444444), "complex128")
allowed = np.array(1.3e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
