# nn.softmax_cross_entropy_with_logits(labels=[0.75, 0.875], logits=[1.4999999999999998e-20,
# -1.25e-20]) in float64: the gradient with the script's weights for labels is [0.0, 0.0], expected
# [-1.7085798816568047e-20, 1.4644970414201183e-20]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(labels, logits):
    labels = labels / tf.reduce_sum(labels, -1, keepdims=True)
    return [tf.nn.softmax_cross_entropy_with_logits(labels, logits)]


def differentiate(labels, logits, cotangent0):
    sources = [labels, logits]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(labels, logits)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, labels, logits, cotangent0):
    return differentiate(*map(tf.constant, [labels, logits, cotangent0]))


labels = np.array([0.75, 0.875], "float64")
logits = np.array([1.4999999999999998e-20, -1.25e-20], "float64")
cotangent0 = np.array(1.875, "float64")
result = program(tf, labels, logits, cotangent0)
found = result[1][0]
expected = np.array([-1.7085798816568047e-20, 1.4644970414201183e-20], "float64")
allowed = np.array([9.2e-35, 6.1e-35], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
