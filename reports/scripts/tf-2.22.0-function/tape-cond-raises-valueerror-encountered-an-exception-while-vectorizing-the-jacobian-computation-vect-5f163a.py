# The jacobian raises ValueError (Encountered an exception while vectorizing the jacobian
# computation. Vectorization can be disabled by setting experimental_use_pfor to False.). Seen on
# tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def program(tf, x0, v0):
    @tf.function(autograph=False)
    def traced0(v0, x0):
        a0 = tf.reshape(v0, [-1, 1])
        a1 = tf.cond(x0 > 0, lambda: tf.nn.softmax(a0), lambda: tf.nn.softmax(a0))
        return a1
    x0 = tf.constant(x0)
    v0 = tf.Variable(v0)
    with tf.GradientTape() as t0:
        with tf.GradientTape() as t1:
            a1 = traced0(v0, x0)
    g0 = t0.jacobian(a1, v0)
    return [g0]


x0 = np.array(2.0, "float32")
v0 = np.array(2.0, "float32")
result = program(tf, x0, v0)
