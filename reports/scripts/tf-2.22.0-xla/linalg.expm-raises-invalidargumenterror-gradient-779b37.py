# linalg.expm(a=[[0.75, 1.5], [-1.25, 1.125]]) in float64: the gradient raises InvalidArgumentError
# after a good forward pass: XLA compilation requires a fixed tensor list size. Set the max number
# of elements. This could also happen if you're using a TensorArray in a while loop that does not
# have its maximum_iteration set, yo. Seen on tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


def op(a):
    return [tf.linalg.expm(a)]


@tf.function(autograph=False, jit_compile=True)
def differentiate(a, cotangent0):
    sources = [a]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(a)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, a, cotangent0):
    return differentiate(*map(tf.constant, [a, cotangent0]))


a = np.array([[0.75, 1.5], [-1.25, 1.125]], "float64")
cotangent0 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(tf, a, cotangent0)
