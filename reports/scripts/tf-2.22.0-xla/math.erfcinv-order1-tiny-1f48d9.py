# math.erfcinv(x=1e-09) in float64: the gradient is -112860637.05488548, expected
# -112860633.99741864. Seen on tf==2.22.0,mode=xla 2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.erfcinv(x)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


@tf.function(autograph=False, jit_compile=True)
def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array(1e-09, "float64")
x1 = np.array(1.0, "float64")
result = program(tf, x0, x1)
found = result[1][0]
expected = np.array(-112860633.99741864, "float64")
allowed = np.array(1.6, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
