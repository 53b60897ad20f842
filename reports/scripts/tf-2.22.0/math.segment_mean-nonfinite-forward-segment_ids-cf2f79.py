# math.segment_mean(x=[0.75, 1.5, -1.25], segment_ids=np.array([1, 1, 3], "int32")) in float64: the
# forward-mode derivative is [nan, 1.0, nan, 1.0], expected [0.0, 1.0, 0.0, 1.0]. Seen on
# tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.segment_mean(x, segment_ids=np.array([1, 1, 3], 'int32'))]


def tangents(accumulator, targets):
    found = [y if y is None else accumulator.jvp(y) for y in targets]
    return [t if t is None else tf.convert_to_tensor(t) for t in found]


def differentiate(x, d_x):
    sources = [x]
    with tf.autodiff.ForwardAccumulator(sources, [d_x]) as accumulator:
        outputs = op(x)
    return outputs, tangents(accumulator, outputs)


def program(tf, x, d_x):
    return differentiate(*map(tf.constant, [x, d_x]))


x = np.array([0.75, 1.5, -1.25], "float64")
d_x = np.array([1.0, 1.0, 1.0], "float64")
result = program(tf, x, d_x)
found = result[1][0]
expected = np.array([0.0, 1.0, 0.0, 1.0], "float64")
allowed = np.array([4.8e-08, 4.8e-08, 4.8e-08, 4.8e-08], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
