# nn.log_poisson_loss(targets=0.0, log_input=1.5, compute_full_loss=True) in float64: the gradient
# for targets is nan, expected -1.5. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(targets, log_input):
    return [tf.nn.log_poisson_loss(targets, log_input, compute_full_loss=True)]


def differentiate(targets, log_input, cotangent0):
    sources = [targets]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(targets, log_input)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, targets, log_input, cotangent0):
    return differentiate(*map(tf.constant, [targets, log_input, cotangent0]))


targets = np.array(0.0, "float64")
log_input = np.array(1.5, "float64")
cotangent0 = np.array(1.0, "float64")
result = program(tf, targets, log_input, cotangent0)
found = result[1][0]
expected = np.array(-1.5, "float64")
allowed = np.array(8.5e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
