# image.rot90(x=[[[0.0], [0.0], [-1.25]], [[1.125], [2.125], [-1.625]]], k=1) in float32: the
# gradient with the script's weights raises ValueError after a good forward pass: Incompatible
# shapes between op input and calculated input gradient. Forward operation:
# rot90/cond/cond/Identity. Input index: 0. Original input shape: (2, 3, 1). Calculated input
# gradient shape: (3, 2. Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.image.rot90(x, k=1)]


@tf.function(autograph=False)
def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([[[0.0], [0.0], [-1.25]], [[1.125], [2.125], [-1.625]]], "float32")
cotangent0 = np.array([[[1.875], [1.25]], [[-1.375], [0.5]], [[-1.5], [-0.75]]], "float32")
result = program(tf, x, cotangent0)
