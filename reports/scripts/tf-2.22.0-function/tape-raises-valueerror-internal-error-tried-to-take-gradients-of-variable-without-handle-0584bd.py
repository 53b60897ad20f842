# The jvp raises ValueError (Internal error: Tried to take gradients (or similar) of a variable
# without handle data: Tensor("Placeholder:0", shape=(), dtype=resource)). Seen on
# tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def program(tf, v0, x0):
    @tf.function(autograph=False)
    def traced0(v0):
        a0 = v0 * v0
        return a0
    v0 = tf.Variable(v0)
    x0 = tf.constant(x0)
    with tf.autodiff.ForwardAccumulator(v0, x0) as t0:
        a0 = traced0(v0)
    g0 = t0.jvp(a0)
    return [g0]


v0 = np.array(2.0, "float32")
x0 = np.array(2.0, "float32")
result = program(tf, v0, x0)
