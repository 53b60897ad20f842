# The jvp raises TypeError (`dtype` <dtype: 'variant'> is not compatible with 1 of dtype int64.).
# Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def program(tf, x0, x1, v0):
    @tf.function()
    def traced0(x0, v0):
        a0 = tf.multiply(x0, x0) if x0 > 0 else tf.multiply(x0, v0)
        return a0
    x0 = tf.constant(x0)
    x1 = tf.constant(x1)
    v0 = tf.Variable(v0)
    with tf.GradientTape() as t0:
        with tf.autodiff.ForwardAccumulator(x0, x1) as t1:
            a0 = traced0(x0, v0)
        g0 = t1.jvp(x0)
    return [g0]


x0 = np.array(2.0, "float32")
x1 = np.array(2.0, "float32")
v0 = np.array(2.0, "float32")
result = program(tf, x0, x1, v0)
