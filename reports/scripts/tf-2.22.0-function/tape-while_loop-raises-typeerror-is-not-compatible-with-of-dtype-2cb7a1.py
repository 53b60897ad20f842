# The jvp raises TypeError (`dtype` <dtype: 'variant'> is not compatible with 1 of dtype int64.).
# Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


@tf.function(autograph=False)
def traced0(x0):
    a0 = tf.while_loop(lambda _: True, lambda a0: [tf.multiply(a0, x0)], [x0], maximum_iterations=3)[0]
    return a0


def program(tf, x0, x1, x2):
    x0 = tf.constant(x0)
    x1 = tf.constant(x1)
    x2 = tf.constant(x2)
    with tf.autodiff.ForwardAccumulator(x0, x1) as t0:
        with tf.autodiff.ForwardAccumulator(x0, x2) as t1:
            a0 = traced0(x0)
        g0 = t1.jvp(a0)
    return [g0]


x0 = np.array(2.0, "float32")
x1 = np.array(2.0, "float32")
x2 = np.array(2.0, "float32")
result = program(tf, x0, x1, x2)
