# The jvp of a jvp is wrong. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def program(tf, x0, x1, x2):
    x0 = tf.constant(x0)
    x1 = tf.constant(x1)
    x2 = tf.constant(x2)
    with tf.autodiff.ForwardAccumulator(x0, x1) as t0:
        with tf.autodiff.ForwardAccumulator(x0, x2) as t1:
            a0 = x0 * x0
            a1 = a0
            for _ in range(3):
                a1 = a1 * a0
        g0 = t1.jvp(a1, unconnected_gradients="zero")
    g1 = t0.jvp(g0)
    return [g0, g1]


x0 = np.array(2.0, "float32")
x1 = np.array(2.0, "float32")
x2 = np.array(2.0, "float32")
result = program(tf, x0, x1, x2)
found = result[1]
assert abs(float(np.asarray(found)) - 14336.0) <= 0.038330101800975014, found
