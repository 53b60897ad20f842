# The jvp raises AttributeError (Tensor.graph is undefined when eager execution is enabled.). Seen
# on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def program(tf, v0, x0, x1, x2):
    @tf.function(autograph=False)
    def traced0(x0, v0):
        a0 = tf.cond(x0 > 0, lambda: tf.multiply(v0, x0), lambda: tf.tanh(x0))
        return a0
    v0 = tf.Variable(v0)
    x0 = tf.constant(x0)
    x1 = tf.constant(x1)
    x2 = tf.constant(x2)
    with tf.autodiff.ForwardAccumulator(v0, x1) as t0:
        with tf.autodiff.ForwardAccumulator(x0, x2) as t1:
            a0 = traced0(x0, v0)
        g0 = t1.jvp(x0)
    return [g0]


v0 = np.array(2.0, "float32")
x0 = np.array(1.0, "float32")
x1 = np.array(0.0, "float32")
x2 = np.array(0.0, "float32")
result = program(tf, v0, x0, x1, x2)
