# nn.weighted_cross_entropy_with_logits(labels=0.75, logits=0.0, pos_weight=1.25) in float64: the
# gradient for logits is 0.25, expected -0.34375. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(labels, logits, pos_weight):
    return [tf.nn.weighted_cross_entropy_with_logits(labels, logits, pos_weight)]


def differentiate(labels, logits, pos_weight, cotangent0):
    sources = [logits]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(labels, logits, pos_weight)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, labels, logits, pos_weight, cotangent0):
    return differentiate(*map(tf.constant, [labels, logits, pos_weight, cotangent0]))


labels = np.array(0.75, "float64")
logits = np.array(0.0, "float64")
pos_weight = np.array(1.25, "float64")
cotangent0 = np.array(1.0, "float64")
result = program(tf, labels, logits, pos_weight, cotangent0)
found = result[1][0]
expected = np.array(-0.34375, "float64")
allowed = np.array(1.7e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
