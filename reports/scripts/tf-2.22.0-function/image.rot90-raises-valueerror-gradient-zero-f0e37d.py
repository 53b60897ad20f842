# image.rot90(x=[[[0.0], [0.0], [-1.25]], [[1.125], [2.125], [-1.625]]], k=1) in float32: the
# gradient with the script's weights raises ValueError after a good forward pass: Incompatible
# shapes between op input and calculated input gradient. Forward operation:
# rot90/cond/cond/Identity. Input index: 0. Original input shape: (2, 3, 1). Calculated input
# gradient shape: (3, 2. Seen on tf==2.22.0,mode=function 2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.image.rot90(x, k=1)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


@tf.function(autograph=False)
def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array([[[0.0], [0.0], [-1.25]], [[1.125], [2.125], [-1.625]]], "float32")
x1 = np.array([[[1.875], [1.25]], [[-1.375], [0.5]], [[-1.5], [-0.75]]], "float32")
result = program(tf, x0, x1)
