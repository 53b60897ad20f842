# The jvp raises StagingError (in user code: File "<script 0>", line 5, in traced * a0 =
# tf.multiply(x0, x0) if x0 > 0 else tf.multiply(x0, x0) IndexError: list index out of range). Seen
# on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


@tf.function()
def traced(x0, x1, x2, x3):
    with tf.autodiff.ForwardAccumulator(x0, x1) as t0:
        with tf.autodiff.ForwardAccumulator(x0, x2) as t1:
            a0 = tf.multiply(x0, x0) if x0 > 0 else tf.multiply(x0, x0)
            with tf.autodiff.ForwardAccumulator(x0, x3) as t2:
                pass
            g0 = t2.jvp(x0)
    return [g0]


def program(tf, x0, x1, x2, x3):
    x0 = tf.constant(x0)
    x1 = tf.constant(x1)
    x2 = tf.constant(x2)
    x3 = tf.constant(x3)
    return traced(x0, x1, x2, x3)


x0 = np.array(2.0, "float32")
x1 = np.array(2.0, "float32")
x2 = np.array(2.0, "float32")
x3 = np.array(2.0, "float32")
result = program(tf, x0, x1, x2, x3)
