# nn.weighted_cross_entropy_with_logits(labels=1.0, logits=0.0, pos_weight=0.0) in float64: the
# second derivative for labels is -0.3068528194400547, expected 0.19314718055994531. Seen on
# tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(labels, logits, pos_weight):
    return [tf.nn.weighted_cross_entropy_with_logits(labels, logits, pos_weight)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


def differentiate(labels, logits, pos_weight, cotangent0, d_labels, d_logits, d_pos_weight):
    sources = [labels, logits, pos_weight]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(labels, logits, pos_weight)
        first = gradient(tape, outputs, sources, [cotangent0])
    return outputs, first, gradient(outer, first, sources, [d_labels, d_logits, d_pos_weight])


def program(tf, labels, logits, pos_weight, cotangent0, d_labels, d_logits, d_pos_weight):
    return differentiate(*map(tf.constant, [labels, logits, pos_weight, cotangent0, d_labels, d_logits, d_pos_weight]))


labels = np.array(1.0, "float64")
logits = np.array(0.0, "float64")
pos_weight = np.array(0.0, "float64")
cotangent0 = np.array(1.0, "float64")
d_labels = np.array(1.0, "float64")
d_logits = np.array(1.0, "float64")
d_pos_weight = np.array(1.0, "float64")
result = program(tf, labels, logits, pos_weight, cotangent0, d_labels, d_logits, d_pos_weight)
found = result[2][0]
expected = np.array(0.19314718055994531, "float64")
allowed = np.array(1.3e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
