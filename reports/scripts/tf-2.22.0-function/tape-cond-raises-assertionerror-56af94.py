# The gradient raises AssertionError (). Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


@tf.function()
def traced0(x0):
    a0 = tf.tanh(x0) if x0 > 0 else tf.tanh(x0)
    return a0


def program(tf, x0):
    x0 = tf.constant(x0)
    with tf.GradientTape() as t0:
        t0.watch(x0)
        a0 = traced0(x0)
    g0 = t0.gradient(a0, x0)
    return [g0]


x0 = np.array(2.0, "float64")
result = program(tf, x0)
