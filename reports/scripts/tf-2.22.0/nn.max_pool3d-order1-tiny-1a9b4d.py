# nn.max_pool3d(x=[[[[[7.99387343971246e-21], [2.0011153378882846e-20]]],
# [[[-1.0005576689441423e-20], [1.0005576689441423e-20]]]]], ksize=[2, 1, 2], strides=1,
# padding='VALID') in bfloat16: the gradient is [[[[[1.0], [1.0]]], [[[1.0], [1.0]]]]], expected
# [[[[[0.0], [1.0]]], [[[0.0], [0.0]]]]]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf
bfloat16 = tf.bfloat16.as_numpy_dtype


def op(x):
    return [tf.nn.max_pool3d(x, ksize=[2, 1, 2], strides=1, padding='VALID')]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([[[[[7.99387343971246e-21], [2.0011153378882846e-20]]], [[[-1.0005576689441423e-20], [1.0005576689441423e-20]]]]], bfloat16)
cotangent0 = np.array([[[[[1.0]]]]], "float32")
result = program(tf, x, cotangent0)


def asarray(tensor):
    return np.asarray(tensor.numpy() if hasattr(tensor, "numpy") else tensor)


found = result[1][0]
expected = np.array([[[[[0.0], [1.0]]], [[[0.0], [0.0]]]]], "float64")
allowed = np.array([[[[[0.084], [0.2]]], [[[0.084], [0.084]]]]], "float64")
error = abs(asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
