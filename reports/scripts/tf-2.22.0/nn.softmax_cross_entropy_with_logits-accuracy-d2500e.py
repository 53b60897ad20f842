# nn.softmax_cross_entropy_with_logits(labels=[0.75, 0.875], logits=[1.4999999999999998e-20,
# -1.25e-20]) in float64: the gradient with the script's weights for labels is [0.0, 0.0], expected
# [-1.7085798816568047e-20, 1.4644970414201183e-20]. Seen on tf==2.22.0 2.22.0.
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


def differentiate(labels, logits, cotangent0):
    sources = [labels, logits]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(labels, logits)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array([0.75, 0.875], "float64")
x1 = np.array([1.4999999999999998e-20, -1.25e-20], "float64")
x2 = np.array(1.875, "float64")
result = program(tf, x0, x1, x2)
found = result[1][0]
expected = np.array([-1.7085798816568047e-20, 1.4644970414201183e-20], "float64")
allowed = np.array([9.2e-35, 6.1e-35], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
