# linalg.expm(a=[[0.75, 1.5], [-1.25, 1.125]]) in float64: the gradient raises InvalidArgumentError
# after a good forward pass: XLA compilation requires a fixed tensor list size. Set the max number
# of elements. This could also happen if you're using a TensorArray in a while loop that does not
# have its maximum_iteration set, yo. Seen on tf==2.22.0,mode=xla 2.22.0.
import numpy as np
import tensorflow as tf


def op(a):
    return [tf.linalg.expm(a)]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


@tf.function(autograph=False, jit_compile=True)
def differentiate(a, cotangent0):
    sources = [a]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array([[0.75, 1.5], [-1.25, 1.125]], "float64")
x1 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(tf, x0, x1)
