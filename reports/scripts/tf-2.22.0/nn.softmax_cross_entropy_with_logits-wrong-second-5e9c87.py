# nn.softmax_cross_entropy_with_logits(labels=[0.75, 0.875], logits=[-1.5, 1.25]) in float64: the
# second derivative with the script's weights for labels is [-1.445721438324989,
# 1.4832726445152482], expected [-0.9797451069640418, 1.0838643604915794]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(labels, logits):
    labels = labels / tf.reduce_sum(labels, -1, keepdims=True)
    return [tf.nn.softmax_cross_entropy_with_logits(labels, logits)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(labels, logits, cotangent0, d_labels, d_logits):
    sources = [labels, logits]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(labels, logits)
        first = gradient(tape, outputs, sources, [cotangent0])
    return outputs, first, gradient(outer, first, sources, [d_labels, d_logits])


def program(tf, labels, logits, cotangent0, d_labels, d_logits):
    return differentiate(*map(tf.constant, [labels, logits, cotangent0, d_labels, d_logits]))


labels = np.array([0.75, 0.875], "float64")
logits = np.array([-1.5, 1.25], "float64")
cotangent0 = np.array(1.875, "float64")
d_labels = np.array([0.625, 0.875], "float64")
d_logits = np.array([0.75, 1.5], "float64")
result = program(tf, labels, logits, cotangent0, d_labels, d_logits)
found = result[2][0]
expected = np.array([-0.9797451069640418, 1.0838643604915794], "float64")
allowed = np.array([7.5e-08, 7.5e-08], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
