# The jvp raises IndexError (list index out of range). Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def program(tf, x0, x1, x2, x3):
    x0 = tf.constant(x0)
    x1 = tf.constant(x1)
    x2 = tf.constant(x2)
    x3 = tf.constant(x3)
    with tf.GradientTape() as t0:
        t0.watch(x0)
        with tf.autodiff.ForwardAccumulator(x0, x1) as t1:
            with tf.autodiff.ForwardAccumulator(x0, x2) as t2:
                with tf.autodiff.ForwardAccumulator(x0, x3) as t3:
                    a0 = x0 * x0
                g0 = t3.jvp(a0)
    return [g0]


x0 = np.array(2.0, "float32")
x1 = np.array(2.0, "float32")
x2 = np.array(2.0, "float32")
x3 = np.array(2.0, "float32")
result = program(tf, x0, x1, x2, x3)
